"""Prepare what a tree grows on: the matrix, its ranks, the targets, and random numbers.

`matrix.py` lets kernels read an encoded table. `ranking.py` replaces its values by their ranks, through `ranks.py` if
it is dense and `sparse_ranks.py` if not, so that the search for splits compares small integers. From the ranks,
`column_lists.py` lists each column's uncommon values, and `equal_rows.py` finds rows that can be merged. `targets.py`
turns the targets into entries. `sorting.py` and `random.py` serve the whole engine, and `hashing.py` gives each row a
hash by which it is known again.
"""
