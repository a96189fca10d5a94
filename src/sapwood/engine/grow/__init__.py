"""Grow a tree: take its settings, give each thread a workspace, and loop over the nodes.

`interface.py` is the way in. `problem.py` turns the ranks, the targets and the `Limits` of `limits.py` into the struct
that all trees share, and picks the stages that make the algorithm. `workspace.py` allocates a thread's scratch space.
`driver.py` then runs the loop of `loop.py`, which starts with `root.py` and ends with `finishing.py`, and copies the
tree out. `c45.py` adds C4.5's last steps, and `candidates.py` reports every column's best test at one node.
"""
