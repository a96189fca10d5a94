"""Pose the search for an optimal tree, wait for it, and turn its result into a tree."""
