"""Prepare what a tree grows on: the matrix, its ranks, the targets, and random numbers.

`matrix.py` lets kernels read an encoded table. `ranking.py` replaces its values by their ranks, through `ranks.py` if
it is dense and `sparse_ranks.py` if not, so that the search for splits compares small integers. `targets.py` turns the
targets into entries. `sorting.py` and `random.py` serve the whole engine, and `hashing.py` finds equal rows.
"""
