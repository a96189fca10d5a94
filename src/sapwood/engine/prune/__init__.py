"""Make the passes of pruning that NumPy cannot make.

`subtrees.py` finds the weakest links of cost-complexity pruning, and the subtrees that do no better than a leaf.
`held_out.py` sums each node's loss on held-out rows. `pessimistic.py` is C4.5's pruning, which needs the training rows.
The methods that are built from these passes are in `sapwood.learn.pruning`.
"""
