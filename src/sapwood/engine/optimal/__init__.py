"""Search for the tree of least loss, by dynamic programming with branch and bound.

`search.py` recurses over subsets of rows and caches their best trees, as DL8.5 does (Aglin, Nijssen and Schaus, 2020).
`subsets.py` holds a subset's rows in sorted order. `frontier.py` chooses which first cuts to try and rules out whole
intervals of them, as ConTree does (Briţa, van der Linden and Demirović, 2025). `stumps.py` solves the last level for
many cuts at once, so that depth two has a solver of its own, an idea from MurTree (Demirović et al., 2022). `pace.py`
guesses how much is done.
"""
