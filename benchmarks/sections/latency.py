"""This section times small jobs, in microseconds.

One row goes through 100 trees by `predict_proba`, and through the same trees as ONNX Runtime's
`TreeEnsembleClassifier`, on one thread or several, whichever is faster. Each call takes another row. About two
microseconds of Sapwood's are Python's. The fits are of iris's 150 rows, beside scikit-learn's. The libraries take
turns, and each figure is the best of 15 rounds.
"""

from functools import partial
from timeit import timeit

import numpy as np
from sklearn import ensemble, tree
from sklearn.datasets import load_iris

import sapwood
from benchmarks import workloads
from benchmarks.report import column, mean_ratio, table, target

ROW_TABLES = "caravan", "clusters-2", "rodents", "loans"
WORKLOADS = dict.fromkeys([*ROW_TABLES, "iris"])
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
