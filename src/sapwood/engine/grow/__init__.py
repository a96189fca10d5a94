"""Grow a tree: its settings, a thread's workspace, and the loop over nodes."""
