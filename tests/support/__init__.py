"""Oracles, cases and helpers that several tests share."""
