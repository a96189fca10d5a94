"""This section measures the file of a forest of 30 full trees.

Sizes are in megabytes, and times in milliseconds. Each library grows its own forest on the same settings, and loads it
from the system's cache. scikit-learn's file is its pickle, and YDF's is its folder. Sapwood's is unpacked and checked,
which costs more than a small pickle does.
"""

import pickle
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import sapwood
from benchmarks import workloads
from benchmarks.libraries import forest
from benchmarks.report import column, ratio, table, target
from benchmarks.timing import best_time

TREES = 30
WORKLOADS = {name: workloads.WORKLOADS[name] for name in ("diamonds", "friedman-wide", "rodents", "clusters-2")}


def unpickle(path):
    with path.open("rb") as file:
        return pickle.load(file)


def measure(workload, options, folder):
    data, trees = workload.load(), options.trees or TREES
    own, peer = (
        forest(name, {"n_estimators": trees, "n_jobs": options.threads}, data) for name in ("sapwood", "sklearn")
    )
    saving = best_time(partial(own.fit(data.X, data.y).save, folder / "own"), options.repeats)[0]
    (folder / "peer").write_bytes(pickle.dumps(peer.fit(data.X, data.y), pickle.HIGHEST_PROTOCOL))
    forest("ydf", {"n_estimators": trees, "n_jobs": options.threads}, data).fit(data.X, data.y).model_.save(
        str(folder / "ydf")
    )
    sizes = [sum(path.stat().st_size for path in folder.glob(name)) / 1e6 for name in ("own", "peer", "ydf/*")]
    loads = [
        best_time(partial(load, folder / name), options.repeats)[0]
        for load, name in ((sapwood.load, "own"), (unpickle, "peer"))
    ]
    return {
        **dict(zip(["sapwood MB", "sklearn MB", "ydf MB"], sizes, strict=True)),
        "Size / ydf": ratio(sizes[0], sizes[2]),
        "sapwood save": 1e3 * saving,
        "sapwood load": 1e3 * loads[0],
        "sklearn load": 1e3 * loads[1],
        "Speed-up": ratio(loads[1], loads[0]),
    }


def run(options):
    rows = {}
    for name, workload in options.select(WORKLOADS).items():
        with TemporaryDirectory() as folder:
            rows[name] = measure(workload, options, Path(folder))
    yield table("Model files", rows)
    yield target("size over YDF's", column(rows, "Size / ydf"), at_most=0.5)
    yield target("loading speed-up over scikit-learn's pickle", column(rows, "Speed-up"), at_least=2)
