"""This section gives the seconds to find the optimal tree, its training errors and its held-out loss.

Sapwood has one thread unless more are named. ConTree (`pycontree`) has one, and is stopped after 20 s. Where it did not
finish, the speed-up is a lower bound, and its errors are those of its best tree so far. STreeD (`pystreed`, installed
apart from the `benchmark` group) is given 50 thresholds a column and is optimal only among those, so its training loss
can be higher.

The held-out loss is the error rate or squared error over four folds. Its means are over all 22 tables.
"""

import warnings
from importlib.util import find_spec

import numpy as np

import sapwood
from benchmarks import mixed_tables
from benchmarks.numeric_tables import CLASSES, NUMBERS, UNSEEN, load, loss
from benchmarks.report import column, mean_ratio, ratio, table, target
from benchmarks.timing import best_time

WORKLOADS = CLASSES | NUMBERS | {name: UNSEEN[name] for name in ("biopsies", "attrition", "fishing", "spam")}
PEER_SECONDS = 20
AT_DEPTH_FOUR = ("olives", "colleges", "votes", "biopsies", "fishing")
BESIDE_STREED = ("boston", "concrete", "quakes", "computers")


def own(X, y, depth, options, n_jobs=1):
    kind = sapwood.OptimalTreeRegressor if y.dtype.kind == "f" else sapwood.OptimalTreeClassifier
    kind(max_depth=1).fit(X, y)
    return best_time(lambda: kind(max_depth=depth, n_jobs=n_jobs).fit(X, y), options.repeats)


def beside_contree(X, y, depth, options):
    with warnings.catch_warnings(action="ignore"):
        from pycontree import ConTree

    (seconds, tree), shared = own(X, y, depth, options), own(X, y, depth, options, options.threads)[0]
    peer_seconds, peer = best_time(lambda: ConTree(depth, time_limit=PEER_SECONDS).fit(X, y), options.repeats)
    errors = {"Errors": tree, "ConTree's": peer}
    return {
        "Rows × columns": f"{len(X):,} × {X.shape[1]}",
        "sapwood": seconds,
        f"{options.threads} threads": shared,
        "ConTree": peer_seconds,
        "Speed-up": ratio(peer_seconds, seconds),
        "It finished": "no" if peer_seconds >= PEER_SECONDS else "yes",
    } | {name: int((model.predict(X) != y).sum()) for name, model in errors.items()}


def beside_streed(X, y, options):
    from pystreed import STreeDRegressor

    seconds, tree = own(X, y, 3, options)
    peer = STreeDRegressor(max_depth=3, cost_complexity=0, n_thresholds=50, time_limit=PEER_SECONDS)
    peer_seconds = best_time(lambda: peer.fit(X, y), options.repeats)[0]
    losses = loss(tree, X, y), loss(peer, X, y)
    return {
        "sapwood": seconds,
        "STreeD": peer_seconds,
        "Speed-up": peer_seconds / seconds,
        "Loss / its": ratio(*losses),
    }


def held_out(X, y):
    task, losses = "Regressor" if y.dtype.kind == "f" else "Classifier", []
    for train, test in mixed_tables.folds(y):
        optimal = getattr(sapwood, f"OptimalTree{task}")().fit(X[train], y[train])
        greedy = getattr(sapwood, f"DecisionTree{task}")
        rivals = greedy(max_depth=3), greedy(max_leaf_nodes=max(optimal.get_n_leaves(), 2))
        losses.append(
            [loss(each, X[test], y[test]) for each in (optimal, *(r.fit(X[train], y[train]) for r in rivals))]
        )
    optimal, same_depth, same_leaves = np.mean(losses, axis=0)
    return {
        "Optimal": optimal,
        "/ CART, same depth": optimal / same_depth,
        "/ CART, same leaves": optimal / same_leaves,
    }


def missing():
    return [name for name in ("pycontree", "pystreed") if not find_spec(name)]


def run(options):
    tables = {name: load(source) for name, source in options.select(WORKLOADS).items()}
    for depth in (2, 3, 4) if find_spec("pycontree") else ():
        chosen = [
            name for name, (_, y) in tables.items() if y.dtype.kind != "f" and (depth < 4 or name in AT_DEPTH_FOUR)
        ]
        if rows := {name: beside_contree(*tables[name], depth, options) for name in chosen}:
            yield table(f"Depth {depth}", rows)
            speed_up = {"geometric mean": mean_ratio(column(rows, "Speed-up").values())}
            yield target(f"speed-up at depth {depth}", speed_up, at_least=2)
            extra = {name: row["Errors"] - row["ConTree's"] for name, row in rows.items()}
            yield target("errors beyond ConTree's", extra, at_most=0)
    chosen = [name for name in BESIDE_STREED if name in tables and find_spec("pystreed")]
    if chosen:
        yield table("Regression at depth 3", {name: beside_streed(*tables[name], options) for name in chosen})
    rows = {name: held_out(*each) for name, each in tables.items()}
    means = {heading: mean_ratio(column(rows, heading).values()) for heading in next(iter(rows.values()))}
    yield table("Held-out loss at depth 3", rows | {"geometric mean": means | {"Optimal": ""}})
