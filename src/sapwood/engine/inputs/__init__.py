"""Prepare what a tree grows on: the matrix, its ranks, the targets, and random numbers.

`matrix.py` lets kernels read an encoded table. `ranking.py` replaces its values by their ranks, which `ranks.py`
defines, so that the search for splits compares small integers. It does so through `sparse_ranks.py`, or through
`dense_ranks.py`, which gives each column to `counted_ranks.py` or `sorted_ranks.py`. From the ranks, `column_lists.py`
lists each column's uncommon values, and `equal_rows.py` finds rows that can be merged. `targets.py` turns the targets
into entries. `sorting.py` and `random.py` serve the whole engine, and `hashing.py` gives each row a hash by which it is
known again.
"""
