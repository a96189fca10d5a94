"""Draw the speed-ups that benchmarks/results holds for forests and trees, into docs/images."""

import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib import pyplot

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks import records
from benchmarks.workloads import UNCONTESTED

DOCS = Path(__file__).parents[1] / "docs"
JOBS = {
    "Fit": "Forest fit",
    "Fit 8": "Forest fit, depth 8",
    "Tree": "Tree fit",
    "Tree 6": "Tree fit, depth 6",
    "Predict": "Prediction",
    "Predict 8": "Prediction, depth 8",
}
GROUPS = ("tuned on", False, "#0072B2", -0.17), ("kept out of tuning", True, "#D55E00", 0.17)


def read_speedups(unseen):
    """Return the speed-ups as workloads × jobs."""
    rows = records.read("forests", unseen)["Speed-up over the fastest peer"]
    return np.array(
        [[row[job] for job in JOBS] for name, row in rows.items() if "mean" not in name and name not in UNCONTESTED]
    )


figure, ax = pyplot.subplots(figsize=(7.6, 3.8), layout="constrained")
for name, unseen, colour, offset in GROUPS:
    speedups = read_speedups(unseen)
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
ax.set_yticks(range(len(JOBS)), JOBS.values())
ax.minorticks_off()
ax.invert_yaxis()
ax.grid(axis="x", color="0.9")
ax.set_axisbelow(True)
figure.legend(loc="outside upper center", ncols=3, frameon=False)
figure.savefig(DOCS / "images" / "speed.png", dpi=100)
