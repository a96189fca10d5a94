"""This section times `report` on a fit of 100,000 rows, pruned by ten folds or left whole.

Its allowance is the time of that pruned fit and two seconds more.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import sapwood
from benchmarks import synthetic
from benchmarks.report import column, table, target
from benchmarks.timing import best_time
from sapwood.analysis.report.page import report

ROWS = 100_000
WORKLOADS = {
    "friedman-100k": partial(synthetic.friedman, ROWS, 10),
    "clusters-100k": partial(synthetic.clusters, ROWS, 15, 3),
    "levels-100k": partial(synthetic.many_levels, ROWS),
}


def measure(source, path, options):
    X, y = (part[:ROWS] for part in source())
    kind = sapwood.DecisionTreeRegressor if y.dtype.kind == "f" else sapwood.DecisionTreeClassifier
    pruned, whole = kind(pruning="cv", n_jobs=options.threads), kind(n_jobs=options.threads).fit(X, y)
    report(pruned.fit(X[:500], y[:500]), X[:500], y[:500], path)  # compiles what is timed
    pruning = best_time(partial(pruned.fit, X, y), options.repeats)[0]
    for name, model in ("pruned", pruned), ("whole", whole):
        seconds = best_time(partial(report, model, X, y, path), options.repeats)[0]
        row = {"Leaves": model.get_n_leaves(), "Pruning": pruning, "Report": seconds}
        yield name, row | {"Share of allowance": seconds / (pruning + 2), "MB": path.stat().st_size / 1e6}


def run(options):
    with TemporaryDirectory() as folder:
        rows = {
            f"{workload}, {name}": row
            for workload, source in options.select(WORKLOADS).items()
            for name, row in measure(source, Path(folder) / "report.html", options)
        }
    yield table("Seconds and size of a report", rows)
    yield target("time over that of 10-fold pruning plus two seconds", column(rows, "Share of allowance"), at_most=1)
    yield target("megabytes", column(rows, "MB"), at_most=2)
