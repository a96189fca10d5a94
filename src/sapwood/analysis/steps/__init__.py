"""Worked steps: the arithmetic behind each node of a fitted tree."""
