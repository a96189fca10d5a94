"""Send rows down fitted trees, for answers, SHAP values and importances.

`predictor.py` chooses a kernel and shares the rows among threads, with the structs of `state.py`. `dense.py` moves a
block of rows down a tree together, after `perfect_tops.py` has crossed the first levels if the job is large enough.
`tables.py` takes the steps that need more than a node, and `chains.py` those of long chains. `sparse.py` moves sets of
sparse rows. `tree_shap.py` and `permutation.py` attribute answers and losses to columns, and `node_sizes.py` gives the
answers that smaller trees would have given.
"""
