"""Lay out a tree in memory, and make passes over its nodes.

`nodes.py` defines the 16-byte node and the branch that a value takes at it, for kernels. `arrays.py` holds a grown tree
as NumPy arrays, for Python. `passes.py` sums up and down a tree, and `thresholds.py` puts a threshold between two
values.
"""
