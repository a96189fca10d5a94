"""This section fits full trees to ten times the rows, on tables that make trees deep or values crowd.

Work is rows × mean leaf depth: the rows that pass through the inner nodes of Sapwood's trees. A ratio is Sapwood's time
over scikit-learn's.
"""

from functools import partial

from benchmarks import synthetic
from benchmarks.libraries import timed_fit
from benchmarks.report import column, ratio, table, target
from benchmarks.workload import Workload

SIZES = {"20k": 20_000, "200k": 200_000}
TREES = 2
REGRESSIONS = {
    "noise": synthetic.normal,
    "heavy-tails": synthetic.heavy_tails,
    **{f"zeros-{percent}": partial(synthetic.zeros, share=percent / 100) for percent in (50, 90, 99)},
}
WORKLOADS = {
    **REGRESSIONS,
    **{f"{name}-classes": partial(synthetic.two_classes, generate=each) for name, each in REGRESSIONS.items()},
    "rare-class": synthetic.rare_class,
    "many-levels": synthetic.many_levels,
}


def work(model):
    trees = (estimator.tree_ for estimator in model.estimators_)
    return sum(int(tree.n_node_samples[tree.children_left >= 0].sum()) for tree in trees)


def measure(generate, rows, options):
    """Sapwood's seconds and work, and scikit-learn's seconds."""
    nominal = generate is synthetic.many_levels  # scikit-learn would split codes, which is other work.
    workload = Workload(partial(generate, rows), TREES, None if nominal else "float64")
    arguments = workload.settings(options.trees, options.threads), workload.load(), options.repeats
    seconds, model = timed_fit("sapwood", *arguments) if "sapwood" in options.libraries else (None, None)
    peer = timed_fit("sklearn", *arguments)[0] if "sklearn" in options.libraries and not nominal else None
    return seconds, None if model is None else work(model), peer


def run(options):
    rows = {}
    for name, generate in options.select(WORKLOADS).items():
        seconds, works, peers = zip(*(measure(generate, size, options) for size in SIZES.values()), strict=True)
        by_size = {"sapwood": seconds, "sklearn": peers, "Ratio": map(ratio, seconds, peers, strict=True)}
        rows[name] = {
            f"{heading} {size}": value
            for heading, values in by_size.items()
            for size, value in zip(SIZES, values, strict=True)
        } | {"Time growth": ratio(seconds[1], seconds[0]), "Work growth": ratio(works[1], works[0])}
    yield table(f"Seconds to fit {options.trees or TREES} trees", rows)
    # The larger table outgrows the processor's caches, so a row costs somewhat more there.
    excess = {name: ratio(row["Time growth"], row["Work growth"]) for name, row in rows.items()}
    yield target("growth of time over growth of work", excess, at_most=1.5)
    for size in SIZES:
        yield target(f"ratio to scikit-learn's time at {size} rows", column(rows, f"Ratio {size}"), at_most=1)
