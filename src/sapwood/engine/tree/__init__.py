"""Lay out a tree in memory, and make passes over its nodes."""
