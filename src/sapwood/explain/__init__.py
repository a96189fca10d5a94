"""Fitted trees in words and pictures. Everything here reads a model through its `Node` and `Condition` views."""
