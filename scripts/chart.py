"""Draw the speed-ups that docs/performance.md lists for forests and trees, into docs/images."""

from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib import pyplot

DOCS = Path(__file__).parents[1] / "docs"
JOBS = "Forest fit", "Forest fit, depth 8", "Tree fit", "Tree fit, depth 6", "Prediction", "Prediction, depth 8"
GROUPS = ("tuned on", "#0072B2", -0.17), ("kept out of tuning", "#D55E00", 0.17)


def read_speedups():
    """For each of the page's tables of them, workloads × jobs."""
    for block in (DOCS / "performance.md").read_text(encoding="utf-8").split("\n\n"):
        if "| Tree 6 |" in block:
            heading, _, *rows, _ = ([cell.strip() for cell in line.split("|")] for line in block.splitlines())
            first = heading.index("Fit")
            yield np.array([row[first : first + len(JOBS)] for row in rows], float)


figure, ax = pyplot.subplots(figsize=(7.6, 3.8), layout="constrained")
for (name, colour, offset), speedups in zip(GROUPS, read_speedups(), strict=True):
    heights = np.arange(len(JOBS)) + offset
    ax.scatter(
        speedups, np.tile(heights, len(speedups)), 18, colour, alpha=0.5, linewidths=0, label=f"a workload {name}"
    )
    means = [geometric_mean(column) for column in speedups.T]
    ax.scatter(means, heights, 170, "black", marker="|", label="geometric mean" if offset > 0 else None)
ticks = [0.5, 1, 2, 4, 8, 16, 32]
ax.axvline(1, color="0.3", linewidth=1)
ax.set(xscale="log", xlabel="Sapwood's speed over the fastest peer's")
ax.set_xticks(ticks, [f"{tick}×" for tick in ticks])
ax.set_yticks(range(len(JOBS)), JOBS)
ax.minorticks_off()
ax.invert_yaxis()
ax.grid(axis="x", color="0.9")
ax.set_axisbelow(True)
figure.legend(loc="outside upper center", ncols=3, frameon=False)
figure.savefig(DOCS / "images" / "speed.png", dpi=100)
