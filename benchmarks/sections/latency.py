"""This section times small jobs, in microseconds.

One row goes through 100 trees by `predict_proba`, and through the same trees as ONNX Runtime's
`TreeEnsembleClassifier`, on one thread or several, whichever is faster. Each call takes another row. A row with text is
timed beside the same row as an array of codes. The fits are of iris's 150 rows, beside scikit-learn's. The libraries
take turns, and each figure is the best of 15 rounds.
"""

from functools import partial
from timeit import timeit

import numpy as np
import pandas as pd
from sklearn import ensemble, tree
from sklearn.datasets import load_iris

import sapwood
from benchmarks import workloads
from benchmarks.report import column, mean_ratio, table, target

ROW_TABLES = "caravan", "clusters-2", "rodents", "loans"
WORKLOADS = dict.fromkeys([*ROW_TABLES, "iris", "text"])
ROWS, MOST_TRAINING_ROWS, ROUNDS = 1000, 20_000, 15


def onnx_session(forest, threads=1):
    import onnxruntime
    from onnx import TensorProto, helper

    parts = []
    for number, view in enumerate(each.tree_ for each in forest):
        is_leaf, shares = view.feature < 0, view.value[:, 0] / len(forest)
        leaves, classes = np.nonzero(shares * is_leaf[:, None])
        parts.append(
            {
                "nodes_treeids": np.full(view.node_count, number),
                "nodes_nodeids": np.arange(view.node_count),
                "nodes_featureids": view.feature.clip(0),
                "nodes_values": view.threshold,
                "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
                "nodes_truenodeids": view.children_left.clip(0),
                "nodes_falsenodeids": view.children_right.clip(0),
                "class_treeids": np.full(len(leaves), number),
                "class_nodeids": leaves,
                "class_ids": classes,
                "class_weights": shares[leaves, classes],
            }
        )
    lists = {name: np.concatenate([part[name] for part in parts]).tolist() for name in parts[0]}
    labels = list(range(forest.n_classes_))
    node = helper.make_node(
        "TreeEnsembleClassifier", ["X"], ["label", "shares"], domain="ai.onnx.ml", classlabels_int64s=labels, **lists
    )
    given, *outputs = (
        helper.make_tensor_value_info(name, kind, None)
        for name, kind in (("X", TensorProto.FLOAT), ("label", TensorProto.INT64), ("shares", TensorProto.FLOAT))
    )
    versions = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    model = helper.make_model(
        helper.make_graph([node], "forest", [given], outputs), opset_imports=versions, ir_version=10
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def contest(own, peers, options):
    """Each is a call and its inputs. They take turns, so that a busy moment on the machine slows them alike."""
    rounds = [
        [timeit(partial(list, map(call, inputs)), number=1) / len(inputs) for call, inputs in (own, *peers)]
        for _ in range(options.repeats or ROUNDS)
    ]
    own_time, *peer_times = 1e6 * np.min(rounds, axis=0)
    return {"sapwood": own_time, "peer": min(peer_times), "Speed-up": min(peer_times) / own_time}


def one_row(data, depth, options):
    X, y = data.X[:MOST_TRAINING_ROWS].astype(np.float32), data.y[:MOST_TRAINING_ROWS]
    forest = sapwood.RandomForestClassifier(max_depth=depth, random_state=0).fit(X, y)
    rows = list(data.X_test[:ROWS, None].astype(np.float32))
    feeds = [{"X": row} for row in rows]
    peers = [(partial(onnx_session(forest, threads).run, None), feeds) for threads in {1, options.threads}]
    return contest((forest.predict_proba, rows), peers, options)


def one_row_of_text(options):
    """Beside the same forest on the same rows as an array of codes."""
    random = np.random.default_rng(0)
    codes = np.c_[random.integers(8, size=(5000 + ROWS, 14)), random.normal(size=(5000 + ROWS, 5))]
    y = codes[:, :3].sum(axis=1) + 3 * codes[:, -1] + random.normal(size=len(codes)) > 10
    frame = pd.DataFrame(
        {f"c{i}": column if i >= 14 else [f"kind {code:.0f}" for code in column] for i, column in enumerate(codes.T)}
    )
    forest, of_array = (sapwood.RandomForestClassifier(random_state=0).fit(X[:5000], y[:5000]) for X in (frame, codes))
    forms = {
        "a dict": [[row] for row in frame[5000:].to_dict("records")],
        "a pandas frame": [frame[row : row + 1] for row in range(5000, len(frame))],
    }
    for name, rows in forms.items():
        found = contest((forest.predict_proba, rows), [(of_array.predict_proba, list(codes[5000:, None]))], options)
        yield name, {"sapwood": found["sapwood"], "as an array": found["peer"], "Ratio": 1 / found["Speed-up"]}


def fit_to_depth(kind, X, y, depth):
    return kind(max_depth=depth).fit(X, y)


def small_fits(options):
    X, y = load_iris(return_X_y=True, as_frame=True)
    cases = {
        "a tree": ("DecisionTreeClassifier", X.to_numpy(), y.to_numpy(), 100),
        "a regression tree": ("DecisionTreeRegressor", X.to_numpy()[:, 1:].copy(), X.to_numpy()[:, 0].copy(), 100),
        "a tree, from a frame": ("DecisionTreeClassifier", X, y, 100),
        "a forest": ("RandomForestClassifier", X.to_numpy(), y.to_numpy(), 2),
    }
    for name, (kind, rows, targets, count) in cases.items():
        own, peer = (
            (partial(fit_to_depth, getattr(library, kind), rows, targets), [3, None] * count)
            for library in (sapwood, ensemble if "Forest" in kind else tree)
        )
        yield name, contest(own, [peer], options)


def run(options):
    chosen, rows = options.select(WORKLOADS), {}
    for name in filter(chosen.__contains__, ROW_TABLES):
        data = workloads.WORKLOADS[name].load()
        rows |= {f"{name}, depth {depth or 'full'}": one_row(data, depth, options) for depth in (8, None)}
    for title, found in ("One row", rows), ("A fit of 150 rows", dict(small_fits(options)) if "iris" in chosen else {}):
        if found:
            yield table(title, found)
            yield target("speed-up", {"geometric mean": mean_ratio(column(found, "Speed-up").values())}, at_least=2)
            yield target("speed-up on every workload", column(found, "Speed-up"), at_least=1)
    if "text" in chosen:
        yield table("One row of 19 columns, 14 of them text", rows := dict(one_row_of_text(options)))
        for name, bound in ("a dict", 4), ("a pandas frame", 25):
            yield target("ratio to an array's time", {name: rows[name]["Ratio"]}, at_most=bound)
