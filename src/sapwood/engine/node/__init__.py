"""Hold the node that is being searched, and what every kind of search needs to know about it.

- `state.py` defines the shared structs, and the words *entry*, *slot* and *segment*. Read it first.
- `statistics.py` sums a node's entries before its search, and writes the node as a leaf if it is not split.
- `stopping.py` has the rules that make a leaf without a search.
- `criteria.py` scores cuts from their sides' sums, and bounds the gain inside a bin.
- `selection.py` compares tests by gain, classification error or gain ratio.
- `partition.py` moves a node's entries to its two children.
- `impurity.py` and `class_shares.py` apply the same criteria outside a fit, to class shares and to fitted trees.

The sizes of vectors and batches here are choices of speed. No measurement of their values is on record.
"""
