"""This section times whole processes, from start to exit, in a fresh environment that `pip install .` has made.

The environment is read-only, has no Numba, and the home folder does not exist, so every run is a first run. The forest
has 100 trees and was fitted on 1,797 rows; scikit-learn's is a pickle. *Everything else* fits each other estimator on
categories, prunes, and gives SHAP values. The libraries take turns, and each figure is the best of 15 rounds.

*The build* is what `pip wheel` takes beyond a build with no engine, which includes installing Numba for it.
"""

import os
import stat
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.report import column, ratio, table, target

ROOT, ROUNDS = Path(__file__).parents[2], 15
TINY_TREE = """
from {} import DecisionTreeClassifier
X = [[row % 7, row * 0.37 % 1] for row in range(40)]
DecisionTreeClassifier().fit(X, [row % 3 for row in range(40)]).predict(X)
"""
SAVE = """
import pickle, sapwood, sklearn.datasets, sklearn.ensemble
X, y = sklearn.datasets.load_digits(return_X_y=True)
sapwood.RandomForestClassifier(random_state=0).fit(X, y).save("forest.sapwood")
with open("forest.pickle", "wb") as file:
    pickle.dump(sklearn.ensemble.RandomForestClassifier(random_state=0).fit(X, y), file)
"""
EVERYTHING = """
import sapwood
X, y = sapwood.datasets.load_titanic(return_X_y=True)
X, y = X[["sex", "age", "pclass", "embarked"]], y == "survived"
for kind in (getattr(sapwood, name) for name in sapwood.__all__):
    if hasattr(kind, "fit"):
        model = kind(max_depth=2, **{"pruning": "cv"} if hasattr(kind, "prune") else {}).fit(X, y)
        model.shap_values(X[:5])
"""
# The arguments of Python, for each library.
WORKLOADS = {
    "tiny-tree": {"sapwood": ["-c", TINY_TREE.format("sapwood")], "sklearn": ["-c", TINY_TREE.format("sklearn.tree")]},
    "load-forest": {
        "sapwood": ["-c", "import sapwood; sapwood.load('forest.sapwood').predict([[1.0] * 64])"],
        "sklearn": ["-c", "import pickle; pickle.load(open('forest.pickle', 'rb')).predict([[1.0] * 64])"],
    },
    "demo": {"sapwood": ["-m", "sapwood", "demo"]},
    "everything-else": {"sapwood": ["-c", EVERYTHING]},
}


def seconds(command, **options):
    start = perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
    return perf_counter() - start


def install(folder):
    """Return the new environment's Python, and the seconds that compiling added to the build."""
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    build = [*pip, "wheel", "--no-deps", ROOT, "--wheel-dir"]
    plain = seconds([*build, folder / "plain"], env=os.environ | {"HATCH_BUILD_NO_HOOKS": "1"})
    added = seconds([*build, folder / "wheel"]) - plain
    venv.create(folder / "venv")
    python = folder / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    seconds([*pip, "--python", python, "install", *(folder / "wheel").iterdir()])
    for path in (folder / "venv").rglob("*"):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))
    return python, added


def run(options):
    with TemporaryDirectory() as name:
        python, added = install(folder := Path(name))
        megabytes = sum(path.lstat().st_size for path in (folder / "venv").rglob("*")) / 1e6
        bare = {"PATH": os.defpath, "HOME": "/no/such/folder", "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
        seconds([python, "-c", SAVE], cwd=folder, env=bare)
        rows = {}
        for workload, scripts in options.select(WORKLOADS).items():
            times = {library: [] for library in ("sapwood", "sklearn")}
            for _ in range(options.repeats or ROUNDS):
                for library in scripts.keys() & options.libraries:
                    times[library].append(seconds([python, *scripts[library]], cwd=folder, env=bare))
            row = {library: min(own, default=None) for library, own in times.items()}
            rows[workload] = row | {"Ratio": ratio(row["sapwood"], row["sklearn"])}
    yield table("Seconds for the process", rows)
    yield target("ratio to scikit-learn's time", column(rows, "Ratio"), at_most=1)
    yield target("seconds", {"demo": rows.get("demo", {}).get("sapwood")}, at_most=3)
    yield table("Installing", {"from source": {"Seconds of the build": added, "MB of the environment": megabytes}})
    yield target("seconds", {"the build": added}, at_most=40)
