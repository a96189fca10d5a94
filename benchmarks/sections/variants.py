"""This section times forests with other splitters, constraints and targets, and SHAP values.

The forests' peer is the faster of scikit-learn and oneDAL, which has only the extra trees among these. The sparse
workload is counts of words: 20,000 rows × 50,000 columns. SHAP values stand beside those of the `shap` package, on the
very same forest. It uses one thread, and Sapwood all.
"""

from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks import synthetic
from benchmarks.libraries import forest, timed_fit
from benchmarks.report import column, table, target, with_speedup
from benchmarks.timing import best_time
from benchmarks.workload import Workload
from benchmarks.workloads import DIAMONDS, FLIGHTS, MOVIES, THIRD


def several_outputs(rows=30_000, outputs=5):
    X, y = synthetic.friedman(rows, 12)
    return X, np.column_stack([y, *(np.sin(3 * X[:, i] + X[:, i + 1]) * 5 for i in range(outputs - 1))])


WORKLOADS = {
    "extra-diamonds": Workload(DIAMONDS, 50, family="ExtraTrees"),
    "extra-flights": Workload(FLIGHTS, 10, "float32", family="ExtraTrees"),
    "extra-clusters": Workload(partial(synthetic.clusters, 60_000, 25, 4), 30, "float32", family="ExtraTrees"),
    "monotonic": Workload(MOVIES, 20, parameters={"monotonic_cst": [0, 0, 0, 1, *[0] * 8]}),
    "five-outputs": Workload(several_outputs, 20, "float32", THIRD),
    "sparse-extra": Workload(partial(synthetic.documents, 40_000, 50_000, 60), 10, None, family="ExtraTrees"),
    "shap-diamonds": Workload(DIAMONDS, 10),
    "shap-clusters": Workload(partial(synthetic.clusters, 20_000, 25, 3), 20),
}
EXPLAINED_ROWS = 64


def fits(workload, options):
    data, settings, seconds, scores = workload.load(), workload.settings(options.trees, options.threads), {}, {}
    for library in options.alike:
        seconds[library], model = timed_fit(library, settings, data, options.repeats)
        if library != "onedal":
            scores[f"{library} score"] = model.score(data.X_test, data.y_test)
    return with_speedup(seconds) | scores


def explanations(workload, options):
    import shap

    data = workload.load()
    model, rows = (
        forest("sapwood", workload.settings(options.trees, options.threads), data).fit(data.X, data.y),
        data.X_test[:EXPLAINED_ROWS],
    )
    names = {
        "children_left": "children_left",
        "children_right": "children_right",
        "features": "feature",
        "thresholds": "threshold",
    }
    trees = [
        {theirs: np.array(getattr(tree.tree_, ours)) for theirs, ours in names.items()}
        | {
            "children_default": np.array(tree.tree_.children_left),
            "values": tree.tree_.value[:, 0] / len(model),
            "node_sample_weight": np.array(tree.tree_.weighted_n_node_samples),
        }
        for tree in model
    ]
    explainer = shap.TreeExplainer({"trees": trees})
    ours, found = best_time(partial(model.shap_values, rows), options.repeats)
    theirs, expected = best_time(partial(explainer.shap_values, rows, check_additivity=False), options.repeats)
    gap = abs(found - expected).max() / abs(expected).max()
    return {"sapwood": ours, "shap": theirs, "Speed-up": theirs / ours, "Largest relative difference": gap}


def missing():
    return [] if find_spec("shap") else ["shap"]


def run(options):
    chosen = options.select(WORKLOADS)
    if rows := {name: fits(each, options) for name, each in chosen.items() if not name.startswith("shap")}:
        yield table("Seconds to fit other forests", rows)
        yield target("speed-up over the faster peer on every workload", column(rows, "Speed-up"), at_least=2)
    if not find_spec("shap"):
        yield "SHAP was not run: the `shap` package is not installed."
    elif rows := {name: explanations(each, options) for name, each in chosen.items() if name.startswith("shap")}:
        yield table(f"Seconds to explain {EXPLAINED_ROWS} rows", rows)
        yield target("speed-up over shap on every workload", column(rows, "Speed-up"), at_least=2)
