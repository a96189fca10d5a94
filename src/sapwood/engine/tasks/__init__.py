"""Support the tasks that Gini, entropy and squared error do not cover.

These are absolute error, Poisson deviance and monotonic constraints, which need the value that each side of a cut would
predict. They plug two optional stages into the usual search of `split/best.py`, and leave the drawing of columns, the
choice among them and the partition as they are.

- `own_values.py` has both stages. `relabel` runs after the node statistics, and sets the node's values and loss.
  `score_columns` replaces the inner scans.
- `medians.py` finds the weighted median and the absolute error of both sides of every cut.
"""
