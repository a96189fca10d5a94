"""The parts of the estimators' docstrings that they share."""

_PARTS = {
    "class_criterion": """\
criterion : {"gini", "entropy", "log_loss", "error", "gain_ratio"}, default="gini"
    The impurity that splits reduce. "log_loss" is entropy, and under "error" Gini breaks ties. "gain_ratio" divides
    the gain in entropy by the split information.""",
    "split_information": """\
split_information : {"entropy", "log_branches"}, default="entropy"
    The divisor of the gain ratio: the entropy of the branches' shares, or log₂ of their number.""",
    "branching": """\
branching : {"binary", "multiway"}, default="binary"
    "multiway" gives each category a branch, and cuts an ordered column into intervals.""",
    "oblique": """\
oblique : bool, default=False
    Also try weighted sums of continuous columns as tests, and take one where it is worth its extra terms.""",
    "number_criterion": """\
criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
    The impurity that splits reduce. Leaves predict their mean, or under absolute error their median.""",
    "splitter": """\
splitter : {"best", "random"}, default="best" ("random" in an extra tree)
    Search every cut of a column, or draw one evenly between its lowest and highest value in the node.""",
    "monotonic_cst": """\
monotonic_cst : array-like of shape (columns,), default=None
    1 or −1 where the prediction (the second class's probability) may only rise or only fall with a column; else 0.""",
    "growth": """\
max_depth : int, default=None
    The most tests on a path.
min_samples_split : int or float, default=2
    The fewest rows in a node that is split. A float is a share of all rows.
min_samples_leaf : int or float, default=1
    The fewest rows in a leaf. A float is a share of all rows.
min_weight_fraction_leaf : float, default=0.0
    The least share of the total weight in a leaf.
max_features : int, float, {"sqrt", "log2"} or None
    How many columns each node draws: a count, a share, a function of their number, or all. The draw goes on
    until one of them varies in the node.
max_leaf_nodes : int, default=None
    Make the split with the highest gain first, and stop at this many leaves. A test with too many branches is skipped.
min_impurity_decrease : float, default=0.0
    The least gain of a split, times its node's share of the total weight.
max_branches : int, default=8
    The most branches of a multiway test on an ordered column.
{ccp_alpha}
{categorical_features}
category_penalty : "auto" or bool, default="auto"
    Discount a nominal column's gain by the part that chance explains, so that an identifier cannot win.
    "auto" is on in forests and under `pruning` and `early_stopping`; in any other CART tree, only for columns of
    many categories.
random_state : int, RandomState or None, default=None
    Seeds what is drawn, and the order in which tied columns win. A single tree with no seed and nothing to draw
    is the same on every run: the first column wins a tie.
n_jobs : int, default=None
    Threads. None uses the cores that the process may use. The results do not depend on it.""",
    "class_pruning": """\
pruning : {"cv", "reduced_error", "chi2", "pessimistic"} or None, default=None
    Prune by cross-validation, on a validation set, by a chi-square test, or by an upper bound on each leaf's errors.
    `pruning_table_` then shows the sizes.
{pruning_loss}
confidence : float, default=0.25
    Of "pessimistic", at most 0.5. A lower value prunes more.""",
    "number_pruning": """\
pruning : {"cv", "reduced_error", "chi2"} or None, default=None
    Prune by cross-validation, on a validation set, or by an F test. `pruning_table_` then shows the sizes.""",
    "pruning_loss": """\
pruning_loss : {"auto", "error", "brier"}, default="auto"
    What held-out rows are scored by. The Brier score keeps splits that change the odds but not the answer.
    Under `costs` or `decision_threshold` an error counts for its cost, and "auto" is "error". Otherwise "auto" is
    the Brier score if a class has under 70% of an even share of the weight, except in "reduced_error".""",
    "pruning": """\
cv : int, splitter or list of folds, default=10
    A number gives shuffled, stratified folds.
se_rule : float, default=1.0
    "cv" keeps the smallest tree within this many standard errors of the best. Under the Brier score that is half as
    many errors of the gap between the two.
significance : float, default=0.05
    The highest p of a split that "chi2" keeps.
adjust_p : bool, default=True
    Correct that p for the cuts, columns and nodes that were tested, and for the weights. CHAID's tests take the last.
validation_fraction : float, default=0.25
    The share of rows that is split off when a validation set is needed and `fit` is given none.""",
    "early_stopping": """\
early_stopping : bool, default=False
    Make the best splits first, and stop when the validation score stops improving.
n_iter_no_change : int, default=10
    How many splits in a row may bring no improvement. The tree then goes back to its best size.
tol : float, default=1e-4
    The least improvement: in `pruning_loss`, or as a share of the squared error of a single leaf.""",
    "ccp_alpha": """\
ccp_alpha : float, default=0.0
    Cut off the subtrees that remove no more impurity than this for each leaf that they add.""",
    "categorical_features": """\
categorical_features : "from_dtype", None, or a mask, positions or names, default="from_dtype"
    Text and categorical columns need no setting. List numeric columns that hold category codes.""",
    "class_weight": """\
class_weight : dict, list of dicts or "balanced", default=None
    A weight for each class (a dict for each output), multiplied with `sample_weight`. "balanced" gives all
    classes the same total weight.""",
    "decision": """\
costs : dict, default=None
    The cost of each `(true class, predicted class)`; other errors cost 1. `predict` gives the class of least expected
    cost, and pruning and tuning minimise the cost. Probabilities stay true.
decision_threshold : float, default=None
    Predict `pos_label` from this probability up, and never below it, whatever the `costs`.
pos_label : label, default=None
    The class of interest, of which words, pictures and `shap_values` then speak. Of two classes, the rarer stands in.
class_prior : dict or list, default=None
    The classes' true shares, if the table was sampled by class. Probabilities and scores then refer to those.""",
    "edits": """\
edits : list, default=None
    The changes that `split`, `collapse` and the like have made. `fit` makes them again, so a clone is cross-validated
    with them.""",
    "chaid": """\
alpha_merge : float, default=0.05
    Two groups of categories merge while the p of their difference exceeds this.
alpha_split : float, default=0.05
    The highest p of a split, after Bonferroni's correction for the ways to merge.
max_depth : int or None, default=3
    The most tests on a path.
min_samples_split : int or float, default=100
    The fewest rows in a node that is split. A float is a share of all rows.
min_samples_leaf : int or float, default=50
    The fewest rows in a leaf. A smaller group merges with the one most like it.
max_bins : int, default=10
    A continuous column is first cut into at most so many bins of about equal weight, once, on all rows.
random_state : int, RandomState or None, default=None
    Seeds the folds and the validation set of `pruning`.
n_jobs : int, default=None
    Threads. None uses the cores that the process may use. The results do not depend on it.""",
    "optimal": """\
max_depth : int, default=3
    The most tests on a path. Each further level takes tens or hundreds of times as long.
leaf_penalty : float, default=0.0
    What each leaf adds to the loss, which is the error rate or the mean squared error. At 0.01, a leaf must put
    right 1% of the rows. Of equally good trees, the one with the fewest leaves wins.
time_limit : float, default=None
    Seconds after which the best tree so far is kept, as it is on Ctrl-C. It is never worse than CART's.
min_samples_leaf : int or float, default=1
    The fewest rows in a leaf. A float is a share of all rows.
cache_size : float, default=500
    Megabytes for the subtrees that have been solved.
n_jobs : int, default=None
    Threads. None uses the cores that the process may use. A finished search does not depend on it.
random_state : int, RandomState or None, default=None
    Seeds the folds and the validation set of `pruning`.""",
    "optimal_attributes": """\
is_optimal_ : bool
    Whether the search finished, and nothing has been pruned since.
training_loss_ : float
    The tree's error rate or mean squared error on its training rows.
lower_bound_ : float
    No tree within the limits has less than this as its loss plus `leaf_penalty` for each leaf.""",
    "forest": """\
n_estimators : int, default=100
    The number of trees.
bootstrap : bool, default=True (False in extra trees)
    Grow each tree on rows drawn with replacement. A row's weight is multiplied by its draws.
max_samples : int or float, default=None
    How many rows each tree draws: a count, a share, or as many as there are.
oob_score : bool or callable, default=False
    Score each row by the trees that did not draw it, by accuracy or R², or by `oob_score(y, predictions)`.
    The score uses `sample_weight`, which a function gets if it has that parameter.
tune : "oob" or None, default=None
    Choose `max_features` and `min_samples_split` by out-of-bag loss. See `best_params_` and `tuning_table_`.
warm_start : bool, default=False
    Keep the fitted trees, and grow only as many more as `n_estimators` asks for.
verbose : int, default=0
    Report to standard error when the trees are grown (1), or after each (2).""",
    "forest_attributes": """\
oob_curve_ : ndarray of shape (trees,)
    With `oob_score`: the out-of-bag error rate or squared error as trees are added.
best_params_, tuning_table_
    With `tune`: the chosen parameters, and the loss of each choice that was tried.""",
    "tree_attributes": """\
tree_ : TreeView
    The nodes, from `tree_.root` and as scikit-learn's arrays.
pruning_table_ : Table
    After `pruning` or `early_stopping`: the leaves and losses of the trees that this one was chosen from.
max_features_ : int
    The number of columns that each node draws.""",
    "classes": """\
classes_, n_classes_
    The sorted labels and their number; lists of them for several outputs.""",
    "attributes": """\
feature_importances_ : ndarray of shape (columns,)
    Each column's share of the impurity that the splits remove.
n_features_in_, n_outputs_ : int
    The number of columns of `X`, and of `y`.
feature_names_in_ : ndarray of shape (columns,)
    The columns' names, if `X` had them.
is_categorical_ : ndarray of shape (columns,), or None
    Which columns are categorical; None if none is.""",
}


def fill_docstring[Documented](cls: Documented) -> Documented:
    """Replace each `{name}` line of a class's docstring by that shared part."""
    if cls.__doc__:
        for name, part in _PARTS.items():
            cls.__doc__ = cls.__doc__.replace(f"{{{name}}}", part)
    return cls
