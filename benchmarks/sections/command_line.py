"""This section times `sapwood fit --algorithm forest` and `sapwood predict` as whole processes.

They read a CSV file of a million rows × 14 columns, and the trees are full. The peers are the pandas and scikit-learn
scripts that do the same: fit with an out-of-bag score and save; load, predict and write.
"""

import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

import numpy as np
import polars as pl
import psutil

from benchmarks import synthetic
from benchmarks.report import column, ratio, table, target
from benchmarks.timing import best_time

TREES, LARGER = 100, 4
WORKLOADS = {"csv-1m": 1_000_000}
PEER_FIT = """
import pickle, sys
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
X = pd.read_csv("data.csv")
y = X.pop("y")
encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
forest = RandomForestClassifier(int(sys.argv[1]), n_jobs=int(sys.argv[2]), oob_score=True, random_state=0)
model = make_pipeline(make_column_transformer((encoder, ["region", "plan"]), remainder="passthrough"), forest)
print(model.fit(X, y)[-1].oob_score_)
with open("model.pickle", "wb") as file:
    pickle.dump(model, file)
"""
PEER_PREDICT = """
import pickle
import pandas as pd
with open("model.pickle", "rb") as file:
    model = pickle.load(file)
pd.DataFrame({"prediction": model.predict(pd.read_csv("data.csv"))}).to_csv("peer.csv", index=False)
"""


def make_table(rows):
    """Twelve columns of numbers and two of text, all of which bear on the class."""
    X, y = (part[:rows] for part in synthetic.friedman(rows, 12))
    region, plan = np.random.default_rng(0).integers([[12], [3]], size=(2, rows))
    y = y + region % 4 + plan
    columns = {f"x{number}": values.round(5) for number, values in enumerate(X.T)}
    columns |= {"region": "region " + pl.Series(region).cast(str), "plan": np.array(["basic", "plus", "pro"])[plan]}
    return pl.DataFrame(columns | {"y": np.where(y > np.median(y), "high", "low")})


def run_python(folder, *arguments, watch_memory=False):
    """With `watch_memory`, the process's peak in MiB."""
    caches = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode"))}
    command, peak = [sys.executable, "-W", "ignore", *map(str, arguments)], 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with psutil.Popen(command, cwd=folder, env=os.environ | caches, **quiet) as process:
        while watch_memory and process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            sleep(0.005)
        errors = process.communicate()[1]
    if process.returncode:
        raise RuntimeError(errors.decode())
    return peak / 2**20


def measure(rows, folder, options):
    trees, jobs, data = options.trees or TREES, options.threads, make_table(rows)
    fit = "-m", "sapwood", "fit", "data.csv", "--target", "y", "--algorithm", "forest", "--out", "model.sapwood"
    predict = "-m", "sapwood", "predict", "model.sapwood", "data.csv", "--out", "own.csv", "--jobs", jobs
    scripts = {
        "sapwood": {"fit": (*fit, "--trees", trees, "--jobs", jobs), "predict": predict},
        "sklearn": {"fit": ("-c", PEER_FIT, trees, jobs), "predict": ("-c", PEER_PREDICT)},
    }
    times, peaks = {job: dict.fromkeys(scripts) for job in ("fit", "predict")}, [None, None]
    for size, repeats in (2000, 1), (rows, options.repeats):  # the first fills the caches of kernels and bytecode
        data.head(size).write_csv(Path(folder, "data.csv"))
        for library in filter(options.libraries.__contains__, scripts):
            for job, arguments in scripts[library].items():
                times[job][library] = best_time(partial(run_python, folder, *arguments), repeats)[0]
    if "sapwood" in options.libraries:
        peaks[0] = run_python(folder, *predict, watch_memory=True)
        pl.concat([data] * LARGER).write_csv(Path(folder, "data.csv"))
        peaks[1] = run_python(folder, *predict, watch_memory=True)
    return times, peaks


def run(options):
    seconds, memory = {}, {}
    for name, rows in options.select(WORKLOADS).items():
        with TemporaryDirectory() as folder:
            times, (peak, larger_peak) = measure(rows, folder, options)
        for job, row in times.items():
            seconds[f"{name}, {job}"] = row | {"Speed-up": ratio(row["sklearn"], row["sapwood"])}
        memory[name] = {"The file": peak, f"{LARGER} times the rows": larger_peak, "Ratio": ratio(larger_peak, peak)}
    yield table(f"Seconds for the whole process, with {options.trees or TREES} trees", seconds)
    yield target("speed-up over pandas and scikit-learn", column(seconds, "Speed-up"), at_least=3)
    yield table("Peak MiB of `sapwood predict`", memory)
    yield target(f"growth of memory with {LARGER} times the rows", column(memory, "Ratio"), at_most=1.2)
