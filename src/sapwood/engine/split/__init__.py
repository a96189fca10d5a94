"""Find a node's best split, for every kind of column and test.

For each node, `grow/loop.py` computes the node statistics and calls the stage `problem.search`, which writes the best
split into the node's `pending` record, or a gain of −inf. If the gain suffices, the stage `problem.divide` makes the
split. `node/state.py` defines entries, slots, segments and stages, and `grow/problem.py` chooses a fit's stages.

The searches work on *ranks*, which `inputs/ranking.py` makes once for all trees. A node's columns are drawn in
*groups* of up to eight, one in each *lane* of a vector. A *key* is a rank as a lane sees it, with missing values moved
to one end and categories put in an order. A *cut* sends left the keys at or below it.

The usual search finds the binary split of highest gain, as in CART (Breiman et al., 1984). Start with `best.py`.

- `best.py` loops over the groups, chooses a scan for each, and keeps the winner.
- `columns.py` draws columns into lanes, and makes their keys from the ranks that `fetching.py` copies.
- `pairwise.py`, `histogram.py` and `sorted_scan.py` are the three inner scans. `places.py` serves the second.
- `categorical.py` orders a nominal column's categories, from the sums and the penalty in `category_histogram.py`.
- `random.py` draws one cut for each column, for extremely randomised trees.

Four other searches can stand in for it.

- `per_column.py` takes one column at a time, for multiway tests, classification error, gain ratio, and algorithms that
  stop at a gain of zero. It tests ordered columns by `intervals.py` and `discretisation.py`, and gives categories their
  own branches by `multiway.py`. Its scratch is in `per_column_scratch.py`.
- `c45.py` builds a candidate for each column from the same parts, and chooses as C4.5 does. `dividing.py` makes the
  splits of both searches, whereas `node/partition.py` makes the usual ones.
- `sparse.py` visits only the stored values of a sparse matrix: by its rows, or through `by_columns.py`.
- `oblique.py` runs the usual search, and then tries the weighted sums of columns that `projections.py` proposes.

In a table that is mostly zeros, dense or sparse, `chains.py` both searches and divides the large nodes, through
`by_columns.py` and `listed_categories.py`, and moves only the rows that leave.

A tuned constant's comment says what it trades off. Unless the comment also gives a source, no measurement of that value
is on record.
"""
