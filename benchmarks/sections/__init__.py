"""Each module is a section of the benchmark, and its docstring is the method that heads its results.

It has ``WORKLOADS`` by name, and ``run(options)``, which yields tables and targets. One that can run without some of
its peers also has ``missing()``, which lists those that are not installed.
"""

from benchmarks.sections import (
    analysts,
    categories,
    cluster,
    command_line,
    costs,
    forests,
    inner_loops,
    large_jobs,
    latency,
    levels,
    memory,
    model_files,
    oblique,
    optimal,
    pictures,
    pruning,
    rare_classes,
    reports,
    scaling,
    startup,
    textbook,
    threads,
    tuning,
    variants,
)

SECTIONS = {
    "forests": forests,
    "threads": threads,
    "inner-loops": inner_loops,
    "latency": latency,
    "memory": memory,
    "scaling": scaling,
    "large-jobs": large_jobs,
    "rare-classes": rare_classes,
    "costs": costs,
    "analysts": analysts,
    "startup": startup,
    "levels": levels,
    "variants": variants,
    "tuning": tuning,
    "textbook": textbook,
    "pruning": pruning,
    "pictures": pictures,
    "model-files": model_files,
    "optimal": optimal,
    "oblique": oblique,
    "cluster": cluster,
    "reports": reports,
    "categories": categories,
    "command-line": command_line,
}
