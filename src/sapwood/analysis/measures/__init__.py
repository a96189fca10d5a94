"""Impurities and gains, for people who want the figures themselves."""
