"""This section fits forests of two classes on Dask, with worker processes of one thread each.

The workers share the machine's cores with the client and the scheduler. Tables have 20 columns unless said. *Whole* is
a table that fits on each worker, and *by levels* the same one on workers that are told they have 1.2 GB. Spark MLlib
runs in local mode on as many cores, with its 32 bins; both draw its default of 5 columns a node. Trees have depth 12
unless said, and the sorted table has a million rows.

Every table is in the cluster's memory before the timing starts, but for the one of 3 GB (18.75 million rows). That is
made in blocks of 100 MB as it is read, and each pass reads its partitions back from disk.

Each worker receives and ranks a whole table once, so few trees gain little from a second worker. By levels, passes
follow the depth at which nodes come to fit on a worker, and not the number of workers. Most bytes move at the end, when
each row travels once for each tree that drew it.
"""

import logging
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

import sapwood
from benchmarks.report import column, table, target
from benchmarks.timing import best_time

WORKLOADS = dict.fromkeys(["spark", "workers", "sorted", "traffic", "3-gb"])
ROWS, TREES, DEPTH = 2_000_000, 20, 12
BLOCK_BYTES, LARGE_BYTES, SMALL_MEMORY = 10**8, 3 * 10**9, "1.2GB"


def generate(seed, n_rows, n_columns=20):
    """Friedman's first function of five columns, with noise, cut at its middle. The class is the last column."""
    random = np.random.default_rng(seed)
    block = random.random((n_rows, n_columns + 1))
    a, b, c, d, e = block.T[:5]
    block[:, -1] = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + random.normal(size=n_rows) > 14.4
    return block


def lazy_table(n_rows, n_columns=20, block_rows=250_000):
    import dask
    import dask.array as da

    shape, seeds = (block_rows, n_columns + 1), range(1, n_rows // block_rows + 1)
    return da.concatenate(
        [da.from_delayed(dask.delayed(generate)(seed, block_rows, n_columns), shape, float) for seed in seeds]
    )


def forest(trees=TREES, depth=DEPTH, **settings):
    return sapwood.RandomForestClassifier(trees, max_depth=depth, random_state=0, **settings)


def score(model):
    rows = generate(0, 200_000)
    return model.score(rows[:, :-1], rows[:, -1])


@contextmanager
def cluster(n_workers, **limits):
    """With the kernels of both ways loaded on every worker."""
    from distributed import Client

    with Client(
        n_workers=n_workers, threads_per_worker=1, dashboard_address=None, silence_logs=logging.ERROR, **limits
    ) as client:
        for memory in None, "2MB":
            fit(forest(2 * n_workers, 4), lazy_table(20_000, block_rows=2500), memory)
        yield client


def fit(model, rows, memory=None):
    import dask

    with dask.config.set({"sapwood.worker-memory": memory}):
        return model.fit(rows[:, :-1], rows[:, -1])


def in_memory(rows):
    from distributed import wait

    wait(rows := rows.persist())
    return rows


def both_ways(n_workers):
    with cluster(n_workers):
        rows = in_memory(lazy_table(ROWS))
        ways = {"whole": (TREES, None), "by levels": (TREES, SMALL_MEMORY), "whole, 100 trees": (100, None)}
        return {
            way: best_time(partial(fit, forest(trees, max_features=5), rows, memory), 1)
            for way, (trees, memory) in ways.items()
        }


def spark(threads):
    import pandas as pd
    from pyspark.ml.classification import RandomForestClassifier
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    settings = {"spark.driver.memory": "12g", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    settings |= dict.fromkeys(["spark.driver.host", "spark.driver.bindAddress"], "127.0.0.1")
    names = [f"x{index}" for index in range(20)]
    with (
        TemporaryDirectory() as folder,
        SparkSession.builder.master(f"local[{threads}]").config(map=settings).getOrCreate() as session,
    ):

        def load(name, rows):
            pd.DataFrame(rows, columns=[*names, "label"]).to_parquet(path := Path(folder, name), row_group_size=250_000)
            frame = VectorAssembler(inputCols=names, outputCol="features").transform(session.read.parquet(str(path)))
            (frame := frame.select("features", "label").repartition(2 * threads).cache()).count()
            return frame

        train, test = load("train", lazy_table(ROWS).compute()), load("test", generate(0, 200_000))
        RandomForestClassifier(numTrees=2, maxDepth=4).fit(test)  # lets the Java machine compile
        seconds, model = best_time(lambda: RandomForestClassifier(numTrees=TREES, maxDepth=DEPTH, seed=0).fit(train), 1)
        return seconds, model.transform(test).filter("label = prediction").count() / test.count()


def sorted_scores():
    import dask.array as da

    rows = generate(1, ROWS // 2)
    rows = rows[np.argsort(rows[:, -1], kind="stable")]
    with cluster(2):
        spread = score(fit(forest(10), da.from_array(rows, (len(rows) // 8, -1)), "600MB"))
    return spread, score(fit(forest(10), rows))


@contextmanager
def counting_passes():
    records, handler, log = [], logging.Handler(), logging.getLogger("sapwood.distributed")
    handler.emit = records.append
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    yield records
    log.removeHandler(handler)


def measured(client, work):
    """What a fit costs. Its result is the model."""

    def sent():
        return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

    with counting_passes() as records:
        before = sent()
        seconds, model = best_time(work, 1)
    summing, fetching = (sum(words in record.msg for record in records) for words in ("pass summed", "pass fetched"))
    return {
        "Seconds": seconds,
        "Passes to sum": summing,
        "Passes to fetch": fetching,
        "MB between workers": (sent() - before) / 1e6,
    }, model


def traffic():
    rows = {}
    for n_workers, shapes in (2, [(1, 20), (2, 20), (4, 20), (1, 80)]), (4, [(2, 20)]):
        with cluster(n_workers) as client:
            for millions, n_columns in shapes:
                data = in_memory(lazy_table(millions * 10**6, n_columns))
                costs = measured(client, lambda data=data: fit(forest(4), data, "600MB"))[0]
                rows[f"{millions} million × {n_columns}, {n_workers} workers"] = {"MB": data.nbytes / 1e6} | costs
    return rows


def too_large():
    """Runs in a process of its own, whose memory is the client's."""
    rows, peaks, is_done, block_rows = {}, [0, 0], threading.Event(), BLOCK_BYTES // (8 * 20)

    def watch(processes):
        while not is_done.wait(0.1):
            own, *workers = (process.memory_info().rss / 1e6 for process in processes)
            peaks[:] = max(peaks[0], own), max(peaks[1], *workers)

    with cluster(2, memory_limit=SMALL_MEMORY) as client:
        workers = client.run(lambda: psutil.Process().pid)
        threading.Thread(target=watch, args=[list(map(psutil.Process, [None, *workers.values()]))], daemon=True).start()
        data = lazy_table(LARGE_BYTES // (8 * 20), block_rows=block_rows)
        for name, model in {"a tree": sapwood.DecisionTreeClassifier(max_depth=16), "10 trees": forest(10, 16)}.items():
            costs, model = measured(client, lambda model=model: fit(model, data))
            rows[name] = costs | {"Accuracy": score(model), "Client's peak MB": peaks[0], "A worker's": peaks[1]}
            rows[name]["Workers lost"] = len({*workers.values()} - {*client.run(lambda: psutil.Process().pid).values()})
        is_done.set()
    return rows


def missing():
    return [] if find_spec("pyspark") else ["pyspark"]


def run(options):
    chosen = options.select(WORKLOADS)
    if chosen.keys() & {"spark", "workers"}:
        ways = both_ways(options.threads)
    if "spark" in chosen and find_spec("pyspark"):
        peer_seconds, peer_score = spark(options.threads)
        rows = {
            way: {"Seconds": own, "Speed-up": peer_seconds / own, "Accuracy": f"{score(model):.4f}"}
            for way, (own, model) in ways.items()
            if len(model) == TREES
        }
        yield table(
            f"{TREES} trees of depth {DEPTH} on {ROWS:,} rows",
            rows | {"Spark": {"Seconds": peer_seconds, "Speed-up": "", "Accuracy": f"{peer_score:.4f}"}},
        )
        yield target("speed-up over Spark", column(rows, "Speed-up"), at_least=3)
        yield target(
            "accuracy over Spark's", {way: float(row["Accuracy"]) - peer_score for way, row in rows.items()}, at_least=0
        )
    if "workers" in chosen:
        rows = {
            way: {"One": one, "Several": ways[way][0], "Speed-up": one / ways[way][0]}
            for way, (one, _) in both_ways(1).items()
        }
        yield table(f"Seconds on one worker and on {options.threads}", rows)
        yield target("speed-up", column(rows, "Speed-up"), at_least=1.6)
    if "sorted" in chosen:
        spread, local = sorted_scores()
        yield table(
            "Accuracy on rows sorted by their class",
            {"10 trees": {"By levels": f"{spread:.4f}", "Local": f"{local:.4f}"}},
        )
        yield target("shortfall", {"10 trees": local - spread}, at_most=0.005)
    if "traffic" in chosen:
        yield table("Four trees by levels, on workers that are told they have 600 MB", traffic())
    if "3-gb" in chosen:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows = pool.submit(too_large).result()
        yield table("3 GB on two workers of 1.2 GB, to depth 16", rows)
        yield target("the client's peak MB", column(rows, "Client's peak MB"), at_most=1000)
