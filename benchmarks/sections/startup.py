"""This section times a whole script that imports a library, fits a tiny tree and predicts.

Sapwood's very first run compiles its kernels; an empty `NUMBA_CACHE_DIR` forces that.
"""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.report import ratio, table, target
from benchmarks.timing import MOST_RUNS, best_time

MODULES = {"sapwood": "sapwood", "sklearn": "sklearn.tree"}
SCRIPT = """
from {module} import DecisionTreeClassifier
X = [[row % 7, row * 0.37 % 1] for row in range(40)]
DecisionTreeClassifier().fit(X, [row % 3 for row in range(40)]).predict(X)
"""
WORKLOADS = {"tiny-tree": SCRIPT}


def run_script(library, bytecode, kernels):
    # Where Python keeps no bytecode, parsing the imports takes seconds and would flatter both ratios.
    caches = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode, "NUMBA_CACHE_DIR": kernels}
    subprocess.run([sys.executable, "-c", SCRIPT.format(module=MODULES[library])], env=os.environ | caches, check=True)


def first_and_warm(library, repeats):
    """Seconds for a run with no kernel compiled, and for the runs after it."""
    with TemporaryDirectory() as bytecode, TemporaryDirectory() as kernels:
        run_script(library, bytecode, kernels=bytecode)  # Fills the bytecode cache, and leaves `kernels` empty.
        script = partial(run_script, library, bytecode, kernels)
        return best_time(script, 1)[0], best_time(script, repeats or MOST_RUNS)[0]


def run(options):
    (first, warm), (_, peer) = (
        first_and_warm(library, options.repeats) if library in options.libraries else (None, None)
        for library in MODULES
    )
    # scikit-learn compiles nothing, so its warm time is the yardstick for both.
    runs = {"warm": (warm, 1.7), "first run": (first, 20)}
    rows = {name: {"sapwood": own, "sklearn": peer, "Ratio": ratio(own, peer)} for name, (own, _) in runs.items()}
    yield table("Seconds for the script", rows)
    for name, (_, bound) in runs.items():
        yield target("ratio to scikit-learn's time", {name: rows[name]["Ratio"]}, at_most=bound)
