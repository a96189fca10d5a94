"""Each method of pruning against a slow version written from its definition, or against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import tree as sklearn_tree
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, TimeSeriesSplit
from support.tables import make_table

import sapwood
from sapwood import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, HuntClassifier, ID3Classifier

each_task = pytest.mark.parametrize("criterion", ["gini", "squared_error"])
each_branching = pytest.mark.parametrize("branching", ["binary", "multiway"])


def make_tree(criterion, module=sapwood, **parameters):
    kind = module.DecisionTreeRegressor if criterion == "squared_error" else module.DecisionTreeClassifier
    return kind(criterion=criterion, **parameters)


def row_losses(node, y, kind):
    """Rows × outputs of targets, against the node as a leaf."""
    if kind == "squared_error":
        return ((y - node.value[:, 0]) ** 2).mean(axis=1)
    if kind == "error":
        return (y != node.value.argmax(axis=1)).mean(axis=1)
    return (((y[..., None] == np.arange(node.value.shape[1])) - node.value) ** 2).sum(axis=2).mean(axis=1)


def best_leaves(node, cost):
    """The smallest subtree of least total cost."""
    below = [leaf for child in node.children for leaf in best_leaves(child, cost)]
    return below if below and sum(map(cost, below)) < cost(node) * (1 - 1e-10) else [node]


def leaf_weights(model):
    return [node.weight for node in model.tree_.root.walk() if node.is_leaf]


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_cost_complexity_equals_scikit_learns(criterion, n_outputs):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(400, 3)).astype(np.float32), random.lognormal(size=400)
    y = (X[:, :n_outputs] + random.normal(size=(400, n_outputs))).squeeze()
    y = y if criterion == "squared_error" else np.digitize(y, [-0.5, 0.5])
    ours, theirs = (make_tree(criterion, module, min_samples_leaf=6) for module in (sapwood, sklearn_tree))
    theirs.set_params(random_state=0)  # or the rounding of its alphas differs from one fit to the next
    path, expected = (model.cost_complexity_pruning_path(X, y, weights) for model in (ours, theirs))
    assert not hasattr(ours, "tree_")
    is_real = (expected.ccp_alphas == 0) | (abs(expected.ccp_alphas) > 1e-15)  # rounding makes it split pure nodes
    expected.update({name: values[is_real] for name, values in expected.items()})
    assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    assert_allclose(path.impurities, expected.impurities, atol=1e-12)
    whole = make_tree(criterion, min_samples_leaf=6).fit(X, y, weights)
    for alpha in expected.ccp_alphas[1::4]:
        theirs.set_params(ccp_alpha=alpha * (1 + 1e-12)).fit(X, y, weights)
        for model in ours.set_params(ccp_alpha=alpha).fit(X, y, weights), whole.prune("ccp_alpha", ccp_alpha=alpha):
            assert model.tree_.node_count == theirs.tree_.node_count
            assert_allclose(model.predict(X), theirs.predict(X), atol=1e-12)
            assert_allclose(np.sort(model.tree_.impurity), np.sort(theirs.tree_.impurity), atol=1e-9)


def test_ccp_alpha_in_a_forest():
    X, y = make_table(0, 400, 0.1, "gini")
    whole, pruned = (sapwood.RandomForestClassifier(3, random_state=0, ccp_alpha=a).fit(X, y) for a in (0, 0.01))
    assert [tree.prune("ccp_alpha", ccp_alpha=0.01).get_n_leaves() for tree in whole] == [
        t.get_n_leaves() for t in pruned
    ]
    assert pruned[0].get_n_leaves() < whole[0].get_n_leaves() / 3


@pytest.mark.parametrize("loss", ["error", "brier", "squared_error"])
@pytest.mark.parametrize(("branching", "n_outputs"), [("binary", 1), ("multiway", 1), ("binary", 2)])
def test_cross_validation_equals_refitting_each_fold(loss, branching, n_outputs):
    criterion, extra = ("squared_error", {}) if loss == "squared_error" else ("gini", {"pruning_loss": loss})
    (X, y), weights = make_table(1, 200, 0.1, criterion, n_outputs), np.random.default_rng(0).lognormal(0, 0.5, 200)
    settings, targets = {"branching": branching, "category_penalty": True, "max_depth": 4}, y.reshape(200, -1)
    model = make_tree(criterion, pruning="cv", cv=KFold(3), **settings, **extra).fit(X, y, weights)
    table = model.pruning_table_

    def pruner(own_weights):
        tree = make_tree(criterion, **settings).fit(X, y, own_weights)
        visits = tree.decision_path(X).toarray().T
        losses = {node.id: visits[node.id] * row_losses(node, targets, loss) for node in tree.tree_.root.walk()}

        def cost(node):
            if loss == "brier":  # whose weakest links are those of the entropy
                return node.weight * stats.entropy(node.value, base=2, axis=1).mean()
            return losses[node.id] @ own_weights

        def prune(alpha):
            leaves = best_leaves(tree.tree_.root, lambda n: cost(n) / own_weights.sum() + alpha * (n.weight > 0))
            return len(leaves), sum(losses[leaf.id] for leaf in leaves)

        return prune

    whole, folds = pruner(weights), [(pruner(weights * np.isin(range(200), a)), b) for a, b in KFold(3).split(X)]
    alphas, by_row = table["alpha"], {}
    for i, typical in enumerate([1e9, *np.sqrt(alphas[1:] * alphas[:-1])]):
        if i and alphas[i - 1] == 0:  # the whole tree, whose last splits gain nothing
            continue
        n_leaves, losses = whole(typical)
        assert (table["leaves"][i], table["training_loss"][i]) == pytest.approx(
            (n_leaves, losses @ weights / weights.sum())
        )
        losses = by_row[i] = np.concatenate([prune(typical)[1][test] for prune, test in folds])
        mean = np.average(losses, weights=weights)
        error = np.linalg.norm(weights * (losses - mean)) / weights.sum()
        assert (table["validation_loss"][i], table["standard_error"][i]) == pytest.approx((mean, error))
    best = table["validation_loss"].argmin()
    room, within = table["limit"] - table["validation_loss"][best], table["validation_loss"] <= table["limit"]
    for i, losses in by_row.items():
        gaps = losses - by_row[best]
        error = np.linalg.norm(weights * (gaps - np.average(gaps, weights=weights))) / weights.sum()
        if loss == "brier":  # from batches of rows, so not to the digit
            assert room[i] == pytest.approx((error / 2 if i else error) * (i < best), rel=0.3)
        else:
            assert room[i] == pytest.approx(table["standard_error"][best])
    assert model.get_n_leaves() == table["leaves"][within].min() == table["leaves"][table["chosen"]].item()
    later = make_tree(criterion, **settings).fit(X, y, weights).prune("cv", X, y, weights, cv=KFold(3), **extra)
    assert later.pruning_table_ == table


@each_task
@each_branching
def test_reduced_error(criterion, branching):
    (X, y), (X_val, y_val) = (make_table(seed, 300, 0.1, criterion) for seed in (0, 1))
    whole, weights = make_tree(criterion, branching=branching, category_penalty=True).fit(X, y), np.arange(300) % 3
    y_val[:5] = 7  # a label that training never saw
    visits, kind = whole.decision_path(X_val).toarray().T * weights, "error" if criterion == "gini" else criterion
    expected = best_leaves(whole.tree_.root, lambda node: visits[node.id] @ row_losses(node, y_val[:, None], kind))
    fitted = make_tree(criterion, branching=branching, pruning="reduced_error")
    for model in (
        fitted.fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights),
        whole.prune("reduced_error", X_val, y_val, weights),
    ):
        assert leaf_weights(model) == [leaf.weight for leaf in expected]
        losses = (model.predict(X_val) - y_val) ** 2 if kind != "error" else model.predict(X_val) != y_val
        table = model.pruning_table_
        assert table["validation_loss"][table["chosen"]].item() == pytest.approx(np.average(losses, weights=weights))
    assert whole.get_n_leaves() > len(expected) > 2
    assert fitted.fit(X, y).tree_.root.n_rows == 225


@each_task
@each_branching
def test_the_textbook_significance_rule(criterion, branching):
    X, y = make_table(2, 300, 0.1, criterion)
    whole = make_tree(criterion, branching=branching, min_samples_leaf=3).fit(X, y)
    visits = whole.decision_path(X).toarray().T > 0

    def leaves(node):
        below, parts = (
            [leaf for child in node.children for leaf in leaves(child)],
            [y[visits[c.id]] for c in node.children if c.weight],
        )
        if len(below) > len(node.children):
            return below
        if not below:
            return [node]
        counts = [[(part == label).sum() for label in set(y[visits[node.id]])] for part in parts]
        test = stats.chi2_contingency(counts, correction=False) if criterion == "gini" else stats.f_oneway(*parts)
        return below if test.pvalue <= 0.01 else [node]

    expected = [leaf.weight for leaf in leaves(whole.tree_.root)]
    assert leaf_weights(whole.prune("chi2", significance=0.01, adjust_p=False)) == expected
    assert 1 < whole.prune("chi2").get_n_leaves() < len(expected) < whole.get_n_leaves()


def test_pessimistic_pruning_with_and_without_rows():
    X, y = make_table(3, 1500, 0.1, "gini")
    whole = C45Classifier(pruning=None).fit(X, y)
    assert leaf_weights(whole.prune("pessimistic", X, y)) == pytest.approx(leaf_weights(C45Classifier().fit(X, y)))
    assert leaf_weights(whole.prune("pessimistic")) == pytest.approx(
        leaf_weights(C45Classifier(subtree_raising=False).fit(X, y))
    )
    cart = DecisionTreeClassifier(category_penalty=True).fit(X, y)
    assert leaf_weights(cart.prune("pessimistic")) == leaf_weights(
        DecisionTreeClassifier(pruning="pessimistic").fit(X, y)
    )
    assert cart.prune("pessimistic").get_n_leaves() < cart.get_n_leaves() / 2


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, HuntClassifier, ID3Classifier, C45Classifier])
@pytest.mark.parametrize("method", ["cv", "reduced_error", "chi2", "pessimistic"])
def test_a_pruned_tree_is_an_ordinary_tree(kind, method):
    X, y = make_table(4, 900, 0.1, "gini")
    one, two = (kind(pruning=method, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))
    assert one.score(*make_table(5, 900, 0.1, "gini")) > 0.55  # the commonest class has 0.38
    assert sapwood.export_text(one, max_depth=None).count("class:") == one.get_n_leaves()
    assert one.pruning_table_["leaves"][one.pruning_table_["chosen"]].tolist() == [one.get_n_leaves()]
    if method != "reduced_error":
        assert_array_equal(one.decision_path(X).sum(axis=0).A1, one.tree_.n_node_samples)
        assert_allclose(one.tree_.value[0, 0], np.bincount(y) / 900)
    assert not hasattr(one.set_params(pruning=None).fit(X, y), "pruning_table_")


NOISE = {
    "coin": lambda random: random.integers(0, 2, 500),
    "rare class": lambda random: random.choice(4, 500, p=[0.8, 0.17, 0.02, 0.01]),
    "normal": lambda random: random.normal(size=500),
    "heavy tail": lambda random: random.lognormal(0, 1.5, 500),
}


@pytest.mark.parametrize("method", ["cv", "chi2"])
@pytest.mark.parametrize("noise", NOISE)
def test_noise_gives_one_leaf_nine_times_in_ten(method, noise):
    sizes = []
    for seed in range(100):
        random = np.random.default_rng(seed)
        X, y = np.c_[random.normal(size=(500, 4)), random.integers(0, 20, 500)], NOISE[noise](random)
        criterion = "squared_error" if y.dtype.kind == "f" else "gini"
        sizes.append(make_tree(criterion, pruning=method, categorical_features=[4]).fit(X, y).get_n_leaves())
    assert sizes.count(1) >= 90


@each_task
@each_branching
@pytest.mark.parametrize("n_levels", [1000, 10**9])
def test_cv_looks_past_identifiers_and_noisy_categories(criterion, branching, n_levels):
    random = np.random.default_rng(0)
    X = {"id": random.integers(0, n_levels, 3000).astype(str), "x": random.normal(size=3000)}
    y = (X["x"] > 0) ^ (random.random(3000) < 0.2)
    model = make_tree(criterion, branching=branching, pruning="cv").fit(X, y)
    assert model.feature_importances_.tolist() == [0, 1]


def test_the_brier_score_keeps_splits_that_find_a_rare_class():
    random = np.random.default_rng(0)
    X = random.random((5000, 3))
    y = random.random(5000) < np.where(X[:, 0] > 0.85, 0.28, 0.01)
    assert DecisionTreeClassifier(pruning="cv", pruning_loss="error").fit(X, y).get_n_leaves() == 1
    assert DecisionTreeClassifier(early_stopping=True).fit(X, y).get_n_leaves() > 1
    model = DecisionTreeClassifier(pruning="cv").fit(X, y)
    assert model.predict_proba([[0.9, 0.5, 0.5], [0.1, 0.5, 0.5]])[:, 1] == pytest.approx([0.28, 0.01], abs=0.04)


@each_task
def test_a_sorted_table_with_a_lone_class_gives_a_sound_tree(criterion):
    y = np.r_[np.arange(300) // 100, 3]
    assert make_tree(criterion, pruning="cv", cv=3).fit(np.arange(301)[:, None], y).get_n_leaves() == 3


@pytest.mark.parametrize("cv", [5, GroupKFold(5)])
def test_groups_stay_together(cv):
    random = np.random.default_rng(0)
    X, y, groups = (
        each.repeat(8, axis=0) for each in (random.random((80, 2)), random.integers(0, 2, 80), np.arange(80))
    )
    model = DecisionTreeClassifier(pruning="cv", cv=cv)
    assert model.fit(X, y, groups=groups).pruning_table_["validation_loss"].min() > 0.3
    assert model.set_params(cv=5).fit(X, y, groups=range(640)).pruning_table_["validation_loss"].min() == 0


@pytest.mark.parametrize(
    "cv", [TimeSeriesSplit(4), RepeatedKFold(n_splits=3, random_state=0), [(range(200), range(200, 400))]]
)
def test_any_splitter(cv):
    X, y = make_table(0, 400, 0, "gini")
    table = DecisionTreeClassifier(pruning="cv", cv=cv).fit(X, y).pruning_table_
    assert 0.023 < table["standard_error"][0] < 0.036


@pytest.mark.parametrize(
    "settings", [{"pruning": "cv"}, {"pruning": "reduced_error"}, {"pruning": "chi2"}, {"early_stopping": True}]
)
def test_weightless_rows_and_units_change_nothing(settings):
    X, y = make_table(0, 400, 0.1, "squared_error")
    kept = np.arange(400) % 4 > 0
    expected = DecisionTreeRegressor(**settings).fit(X[kept], y[kept]).apply(X)
    for scale in 1e-9, 1e100:
        assert_array_equal(DecisionTreeRegressor(**settings).fit(X, y * scale, kept / 1000).apply(X), expected)
    assert expected.max() > 2


@each_task
@pytest.mark.parametrize("patience", [1, 4, 150])
def test_early_stopping_equals_trying_each_size(criterion, patience):
    (X, y), (X_val, y_val) = (make_table(seed, 600, 0.1, criterion) for seed in (0, 1))
    model = make_tree(criterion, early_stopping=True, n_iter_no_change=patience, tol=0).fit(
        X, y, X_val=X_val, y_val=y_val
    )
    table = model.pruning_table_
    for leaves in table["leaves"][1::7]:
        found = make_tree(criterion, max_leaf_nodes=leaves, category_penalty=True).fit(X, y).predict(X_val)
        losses = found != y_val if criterion == "gini" else (found - y_val) ** 2
        assert table["validation_loss"][leaves - 1] == pytest.approx(losses.mean())
    assert model.get_n_leaves() == table["validation_loss"].argmin() + 1
    assert len(table) == min(
        model.get_n_leaves() + patience, make_tree(criterion, category_penalty=True).fit(X, y).get_n_leaves()
    )


def test_a_very_deep_tree_prunes():
    x = np.arange(3000)[:, None]
    whole, y = DecisionTreeClassifier().fit(x, x[:, 0] % 2), x[:, 0] % 2
    assert whole.prune("reduced_error", x, y).get_depth() == 2999
    assert whole.prune("chi2").get_n_leaves() == whole.prune("ccp_alpha", ccp_alpha=0.01).get_n_leaves() == 1


FRAME, LABELS = pd.DataFrame({"a": range(8), "b": list("uvuvuvuv")}), [0, 0, 0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("settings", "arguments", "words"),
    [
        ({"pruning": "cv"}, {}, r"cv=10 asks for more folds than there are rows \(8\)"),
        ({"pruning": "cv", "cv": 3}, {"groups": LABELS}, r"more folds than there are groups \(2\)"),
        ({"pruning": "cv", "cv": 2}, {"groups": [1]}, "groups has 1"),
        ({"pruning": "cv", "cv": [([0], [99])]}, {}, "Fold 0 of cv"),
        ({"pruning": "cv", "cv": [([0, 1], [1])]}, {}, "rows that it trains on"),
        ({"pruning": "reduced_error"}, {"X_val": FRAME[:0], "y_val": []}, "validation set.*0 sample"),
        ({"pruning": "reduced_error"}, {"X_val": FRAME[["a"]], "y_val": LABELS}, "validation set.*lacks.*'b'"),
        ({"pruning": "reduced_error"}, {"X_val": FRAME, "y_val": list("abababab")}, "validation set.*only text"),
        ({"early_stopping": True}, {"X_val": FRAME}, "X_val and y_val go together"),
        ({"early_stopping": True, "validation_fraction": 0.01}, {}, "validation_fraction.*validation set empty"),
        ({"pruning": "chi2"}, {"X_val": FRAME, "y_val": LABELS}, "X_val and y_val would go unused"),
        ({"pruning": "best"}, {}, "pruning.*reduced_error"),
    ],
)
def test_bad_calls_leave_the_model_whole(settings, arguments, words):
    model = DecisionTreeClassifier().fit(FRAME, LABELS)
    with pytest.raises(ValueError, match=words):
        model.set_params(**settings).fit(FRAME, LABELS[::-1], **arguments)
    assert model.predict(FRAME).tolist() == LABELS


def test_bad_calls_of_prune():
    model = DecisionTreeRegressor().fit(FRAME, LABELS)
    for arguments, settings, words in [
        (["cv"], {}, "needs X and y"),
        (["cv", FRAME[["a"]], LABELS], {}, "lacks.*b"),
        (["pessimistic"], {}, "pruning.*chi2"),
        (["best"], {}, "method must be one of"),
        (["chi2"], {"se_rule": 2}, "no setting 'se_rule'"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.prune(*arguments, **settings)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 10, 1: 10}])
def test_class_weights_are_not_evidence(class_weight):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1000, 2)), random.random(1000) < 0.05
    model = DecisionTreeClassifier(pruning="chi2", class_weight=class_weight)
    assert model.fit(X, y).get_n_leaves() == 1
    assert model.fit(X, y ^ (X[:, 0] > 1.5)).get_n_leaves() > 1


def test_cv_later_needs_the_same_rows_in_any_order_of_columns():
    X, y = make_table(0, 400, 0.1, "gini")
    pruned, whole = (
        DecisionTreeClassifier(pruning="cv").fit(X, y),
        DecisionTreeClassifier(category_penalty=True).fit(X, y),
    )
    for model in pruned, whole:
        assert model.prune("cv", X.iloc[:, ::-1].assign(extra=1), y).pruning_table_ == pruned.pruning_table_
    for rows in (X[:100], y[:100]), (X, y[::-1]), (X, y, np.full(400, 2)):
        with pytest.raises(ValueError, match="Pass the same X, y"):
            whole.prune("cv", *rows)


def test_early_stopping_looks_past_an_identifier():
    x = np.random.default_rng(0).normal(size=400)
    model = DecisionTreeClassifier(early_stopping=True).fit({"id": np.arange(400).astype(str), "x": x}, x > 0)
    assert model.feature_importances_.tolist() == [0, 1]
