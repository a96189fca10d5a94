"""Tables and targets as Markdown. A figure that was not measured is None, and prints as n/a."""

import platform
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

import psutil

from benchmarks.libraries import LIBRARIES


def ratio(top, bottom):
    return top / bottom if top is not None and bottom else None


def with_speedup(seconds):
    peers = [value for library, value in seconds.items() if library != "sapwood" and value]
    return seconds | {"Speed-up": ratio(min(peers, default=None), seconds.get("sapwood"))}


def mean_ratio(ratios):
    measured = [value for value in ratios if value is not None]
    return geometric_mean(measured) if measured else None


def cell(value):
    if value is None:
        return "n/a"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:#.3g}"


def table(title, rows):
    """``rows`` maps each workload's name to its cells by heading."""
    headings = list(next(iter(rows.values())))
    lines = [["Workload", *headings], *([name, *(cell(row[h]) for h in headings)] for name, row in rows.items())]
    widths = [max(4, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:], strict=True)] for line in lines)
    return f"## {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in padded)


def target(measure, values, *, at_least=None, at_most=None):
    """The verdict on a bound that each of the named ``values`` must keep."""
    sign, bound, words = (1, at_least, "at least") if at_most is None else (-1, at_most, "at most")
    measured = sorted((sign * value, name) for name, value in values.items() if value is not None)
    missed = [name for value, name in measured if value < sign * bound]
    verdict = "MISSED" if missed else "met" if measured else "not measured"
    figures = ", ".join(f"{name} {cell(values[name])}" for name in missed or [name for _, name in measured[:1]])
    worst = "worst: " if len(measured) > 1 and not missed else ""
    return f"- **{verdict}**: {measure}, {words} {bound:.3g}" + (f" ({worst}{figures})" if figures else "")


def column(rows, heading):
    return {name: row[heading] for name, row in rows.items()}


def machine(options):
    cpuinfo = Path("/proc/cpuinfo")  # On Linux, platform.processor() gives only the architecture.
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    cpu = next((line.partition(":")[2].strip() for line in lines if "model name" in line), platform.processor())
    packages = [*(LIBRARIES[name].package for name in options.libraries), "numpy", "numba", "pandas"]
    return (
        f"{cpu}, {psutil.cpu_count()} logical cores, {options.threads} threads used, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()} {platform.machine()}.\n"
        f"Python {platform.python_version()}, {', '.join(f'{name} {version(name)}' for name in packages)}."
    )
