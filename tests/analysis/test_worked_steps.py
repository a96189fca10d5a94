import math
import pickle
import re

import numpy as np
import pytest
from scipy import stats

from sapwood import (
    C45Classifier,
    CHAIDClassifier,
    CHAIDRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ID3Classifier,
    export_text,
)
from sapwood.analysis.steps.worked_steps import worked_steps
from sapwood.datasets import load_planets, load_tennis


def steps_of(model, X, y, sample_weight=None, max_nodes=None):
    return worked_steps(model.fit(X, y, sample_weight), X, y, sample_weight, max_nodes=max_nodes)


def root_gains(steps):
    return dict(re.findall(r"^    (\w+) +(\d\.\d+)", steps.split("\n\n")[0], re.MULTILINE))


def calculate(formula):
    python = re.sub(r"log₂", "log2", formula).replace("²", "**2").replace("−", "-").replace("×", "*")
    return eval(python, {"log2": math.log2})


def test_tennis():
    steps = steps_of(ID3Classifier(), *load_tennis(return_X_y=True))
    assert root_gains(steps) == {"outlook": "0.247", "temperature": "0.029", "humidity": "0.152", "windy": "0.048"}
    assert steps.count("Growth stops: the node is pure.") == 5
    assert r"$= -\frac{5}{14} \times \log_2\left(\frac{5}{14}\right) - " in steps.markdown()
    assert pickle.loads(pickle.dumps(steps))._repr_markdown_() == steps.markdown()


def test_planets_as_rows_and_as_counts():
    counted = {"size": ["Big"] * 4 + ["Small"] * 4, "orbit": ["Near", "Near", "Far", "Far"] * 2}
    for data in load_planets(return_X_y=True), (counted, [1, 0] * 4, [20, 130, 170, 30, 139, 11, 45, 255]):
        steps = steps_of(ID3Classifier(), *data)
        assert steps.splitlines()[2].endswith("= 0.99695")
        assert root_gains(steps) == {"size": "0.01282", "orbit": "0.00679"}
        assert re.findall(r"Split on (\w+)", steps) == ["size", "orbit", "orbit"]


def test_every_formula_gives_its_result_and_every_node_has_a_verdict(fitted):
    model, X, y = fitted
    steps = worked_steps(model, X, y, max_nodes=40)
    formulas = re.findall(r" = ([^=\n]+) = (\S+)$", steps, re.MULTILINE)
    assert formulas
    for formula, result in [] if isinstance(model, CHAIDClassifier | CHAIDRegressor) else formulas:
        assert calculate(formula) == pytest.approx(calculate(result), abs=5e-3, rel=2e-2), formula
    for section in steps.split("\n\n")[:40]:
        assert len(re.findall("Split on|Growth stops|Pruned:|No split is kept", section)) == 1
    assert "keeps no split here" not in steps
    assert model.tree_.divides_rows or "although" not in steps


def test_c45_shows_the_known_share_the_penalty_and_the_average(mixed):
    steps = steps_of(C45Classifier(), mixed[0], mixed[1]["class"])
    for words in "times the known share, less the penalty for", "Average gain = (", "below the average gain":
        assert words in steps
    pairs = re.findall(r"at confidence 0.25 = (\S+)\n.* = (\S+)", steps)
    assert pairs
    assert all(float(leaf) <= float(subtree) + 0.101 for leaf, subtree in pairs)


def test_c45_counts_its_thresholds():
    assert "log₂(17) / 20" in steps_of(C45Classifier(), np.arange(20)[:, None], np.arange(20) < 10)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"max_depth": 2}, "at max_depth=2"),
        ({"min_samples_split": 90}, "min_samples_split asks for 90 rows"),
        ({"min_samples_leaf": 0.2}, "min_samples_leaf asks for 60 rows"),
        ({"min_weight_fraction_leaf": 0.2}, "a weight of 60 in each child"),
        ({"min_impurity_decrease": 0.03}, "less than min_impurity_decrease=0.03"),
        ({"max_leaf_nodes": 3}, "max_leaf_nodes=3 leaves no room"),
        ({"ccp_alpha": 0.03}, "not above ccp_alpha"),
        ({"pruning": "chi2"}, "chi-square test of its split gives p = "),
        ({"pruning": "pessimistic"}, "estimated errors of a leaf"),
        ({"pruning": "cv", "cv": 3}, "cross-validation kept"),
        ({"pruning": "reduced_error"}, "on the validation rows"),
        ({"early_stopping": True}, "early stopping"),
        ({"max_features": 1, "max_depth": 3}, "max_features lets"),
        ({"class_weight": "balanced", "max_depth": 1}, "rows of weight 300"),
    ],
)
def test_the_reason_names_the_setting(mixed, settings, reason):
    steps = steps_of(DecisionTreeClassifier(random_state=0, **settings), mixed[0], mixed[1]["class"])
    assert reason in steps
    assert "rearranged" not in steps


@pytest.mark.parametrize("branching", ["binary", "multiway"])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "error", "squared_error"])
def test_the_winner_has_the_most_after_the_category_penalty(mixed, criterion, branching):
    X, is_number = mixed[0].assign(name=[f"n{row % 120}" for row in range(300)]), criterion == "squared_error"
    kind = DecisionTreeRegressor if is_number else DecisionTreeClassifier
    model = kind(criterion=criterion, branching=branching, category_penalty=True)
    steps = steps_of(model, X, mixed[1]["number" if is_number else "class"], max_nodes=20)
    assert "although" not in steps
    sections = [section for section in steps.split("\n\n") if "after the penalty" in section and "Split on" in section]
    assert sections
    for section in sections:
        merits = dict(re.findall(r"^    (\w+)  .* (\d[\d.e-]*)$", section, re.MULTILINE))
        assert float(merits[re.search(r"Split on (\w+)", section)[1]]) == max(map(float, merits.values()))


def test_reduced_error_shows_the_validation_errors_at_the_node(mixed):
    X, y = mixed[0], mixed[1]["class"]
    given = {"X_val": X[200:], "y_val": y[200:]}
    model = DecisionTreeClassifier(pruning="reduced_error").fit(X[:200], y[:200], **given)
    steps = worked_steps(model, X[:200], y[:200], max_nodes=None, **given)
    wrong = np.bincount(model.apply(X[200:]), model.predict(X[200:]) != y[200:], model.tree_.node_count)
    sections = [section for section in steps.split("\n\n") if "Pruned:" in section]
    assert sections
    for section in sections:
        leaf, subtree = map(int, re.findall(r"validation error rate from .* = (\d+)/100", section))
        assert wrong[int(re.match(r"Node (\d+)", section)[1])] == leaf <= subtree
    assert "pass X_val and y_val" in worked_steps(model, X[:200], y[:200], max_nodes=None)
    with pytest.raises(ValueError, match="validation rows that pruned"):
        worked_steps(model, X[:200], y[:200], max_nodes=None, X_val=X[:50], y_val=y[:50])


@pytest.mark.parametrize(("kind", "target"), [(DecisionTreeClassifier, "class"), (DecisionTreeRegressor, "number")])
def test_cross_validation_shows_the_alpha_and_losses_of_its_table(mixed, kind, target):
    steps = steps_of(model := kind(pruning="cv", cv=3), mixed[0], mixed[1][target])
    table = model.pruning_table_
    found = re.findall(r"that it adds = .* = (\S+)\n.*\((\d+) leaves\) = (\S+)", steps)
    assert len(found) == steps.count("Pruned:") > 0
    for alpha, leaves, loss in found:
        row = table["leaves"].tolist().index(int(leaves))
        assert int(leaves) > model.get_n_leaves()
        expected = table["alpha"][row - 1], table["validation_loss"][row]
        assert (float(alpha), float(loss)) == pytest.approx(expected, rel=1e-3)


def test_a_copy_that_was_pruned_later(mixed):
    X, y = mixed[0], mixed[1]["number"]
    steps = worked_steps(DecisionTreeRegressor().fit(X, y).prune("chi2"), X, y, max_nodes=None)
    assert "F test" in steps
    assert "although" not in steps
    assert "rearranged" not in steps


def test_random_cuts_and_constraints_are_named(mixed):
    X, y = mixed[0], mixed[1]["class"] == "high"
    assert "at random" in steps_of(ExtraTreeClassifier(random_state=0, max_depth=3), X, y)
    assert "Try x" not in steps_of(DecisionTreeClassifier(monotonic_cst=[-1], max_depth=1), {"x": [1, 2]}, [0, 1])


def test_one_leaf_and_rows_that_cannot_be_parted():
    assert steps_of(DecisionTreeClassifier(), [[0]], [1]).endswith("This leaf answers 1 (100% of 1 row).")
    assert "the same value in every column" in steps_of(DecisionTreeClassifier(), [[0, None], [0, None]], [0, 1])
    assert "no test has any gain" in steps_of(ID3Classifier(), [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])


def test_large_trees_and_wide_tables_are_cut_short(very_deep):
    assert worked_steps(*very_deep).endswith("Shown: 15 of 5,999 nodes. Raise max_nodes for more.")
    X = np.random.default_rng(0).random((40, 30))
    steps = steps_of(DecisionTreeClassifier(), X, X[:, 29] > 0.5)
    assert (steps.count("Try "), "The best 10 of 30 columns" in steps, "Try feature_29" in steps) == (10, True, True)


def test_awkward_text_stays_text_in_markdown(awkward):
    markdown = worked_steps(*awkward).markdown()
    words = re.sub(r"\$= [^$\n]*\$|</?span>|\\[*_`|#~]", "", markdown)
    assert not set(words) & set("$<>*_`[]\\")
    assert "東京" in words
    assert all(formula.isascii() for formula in re.findall(r"\$(.*?)\$", markdown))


def test_bad_calls():
    X, y = load_tennis(return_X_y=True)
    for model in ID3Classifier().fit(X, y), C45Classifier().fit(X, y):
        for data in (X[:9], y[:9]), (X, ["yes"] * 14), (X, y, [2] * 14):
            with pytest.raises(ValueError, match="Pass the same X, y and sample_weight"):
                worked_steps(model, *data)
        with pytest.raises(ValueError, match="max_nodes must be"):
            worked_steps(model, X, y, max_nodes=0)


def test_chaid_shows_each_merge_with_its_test():
    counts = np.array([[60, 40], [58, 42], [20, 80], [0, 10]])
    X, y = {"town": np.repeat(list("aabbccdd"), counts.ravel())}, np.repeat([0, 1] * 4, counts.ravel())
    steps = steps_of(CHAIDClassifier(alpha_merge=0.2), X, y, max_nodes=1)
    alike, small, whole = (
        stats.chi2_contingency(table, correction=False) for table in (counts[:2], counts[2:], [[118, 82], [20, 90]])
    )
    assert [line.strip() for line in steps.splitlines()[2:8]] == [
        "Try town, with 4 categories:",
        f"merge {{a}} with {{b}}: χ² = {alike[0]:.3g}, df 1, p = {alike[1]:.3g}",
        f"merge {{c}} with {{d}}, as one is under min_samples_leaf: χ² = {small[0]:.3g}, df 1, p = {small[1]:.3g}",
        "2 groups are left: {a, b}; {c, d}",
        f"χ² = {whole[0]:.1f}, df 1, p = {whole[1]:.1e}",
        f"adjusted for the 7 ways to merge, p = {7 * whole[1]:.1e}",
    ]
    assert "Split on town: it has the least adjusted p." in steps


@pytest.mark.parametrize("weights", [None, np.linspace(0, 1e-3, 300), np.arange(300) % 3])
@pytest.mark.parametrize(("kind", "target"), [(CHAIDClassifier, "class"), (CHAIDRegressor, "number")])
def test_chaids_steps_end_in_the_figures_of_its_nodes(mixed, kind, target, weights):
    model = kind(min_samples_split=20, min_samples_leaf=8)
    steps = steps_of(model, mixed[0], mixed[1][target], weights)
    shown = re.findall(r"\[(.+), adjusted p = (\S+)]", export_text(model))
    assert len(shown) == steps.count("it has the least adjusted p") > 2
    for test, p in shown:
        assert re.search(rf"{test} +{p}\n", steps)


def test_chaid_words_infinite_bins_and_rounds_off_what_is_no_difference():
    X, y = {"x": np.repeat([-np.inf, 0, np.inf, np.nan], [70, 30, 110, 90])}, np.arange(300) % 10 < 3
    steps = steps_of(CHAIDClassifier(), X, y)
    assert "None" not in steps
    assert steps.count("χ² = 0, df 1, p = 1") == 3
    assert "Growth stops: no adjusted p is within alpha_split=0.05." in steps


def test_chaid_names_edits_and_pruning(mixed):
    X, y = mixed[0], mixed[1]["number"]
    tree = CHAIDRegressor().fit(X, y).split(0, X, y, "x", threshold=-1).split(1, X, y, "flag", threshold=0.5)
    root, small, *rest = worked_steps(tree, X, y).split("\n\n")
    assert root.endswith("Split on x: this test was set by hand.")
    assert small.endswith("would not search this node.\n  Split on flag: this test was set by hand.")
    assert sum("Try x" in section for section in rest) == 1
    shuffled = np.random.default_rng(0).permutation(y)
    assert "found on other rows" in worked_steps(CHAIDRegressor().fit(X, y).refit(X, shuffled), X, shuffled)
    assert "Pruned: a subtree" in steps_of(CHAIDRegressor(ccp_alpha=9), X, y)


@pytest.mark.parametrize(
    ("criterion", "headings"),
    [("gini", ["Gini", "gain"]), ("entropy", ["entropy", "gain"]), ("gain_ratio", ["entropy", "gain", "gain ratio"])],
)
def test_subsets_are_listed_with_only_the_criterions_measures(criterion, headings):
    X, y = load_tennis(return_X_y=True)
    model = DecisionTreeClassifier(criterion=criterion).fit(X, y)
    plain, listed = (worked_steps(model, X, y, max_nodes=1, subsets=subsets) for subsets in (False, True))
    assert "subset" not in plain
    assert ("gain ratio" in listed) == ("split information" in listed) == (criterion == "gain_ratio")
    outlook, temperature = re.findall(r"    (subset.*)\n((?:.* \| .*\n)+)", listed)
    assert re.split("  +", outlook[0]) == ["subset", *headings]
    assert outlook[1].count("\n") == temperature[1].count("\n") == 3
    assert max(re.split("  +", line)[3] for line in outlook[1].splitlines()) == root_gains(plain)["outlook"]


def test_subsets_are_left_out_where_they_are_too_many_or_no_choice(mixed):
    X, y = mixed[0], mixed[1]["class"]
    assert "subset" not in worked_steps(DecisionTreeClassifier().fit(X, y), X, y, max_nodes=1, subsets=True)
    X, y = load_tennis(return_X_y=True)
    assert "subset" not in worked_steps(ID3Classifier().fit(X, y), X, y, subsets=True)
