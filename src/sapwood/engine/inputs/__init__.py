"""Prepare what a tree grows on: the matrix, its ranks, and random numbers."""
