"""Run R's rpart with `cp=0`, ten-fold cross-validation and its one-standard-error rule."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd


def is_installed():
    return shutil.which("Rscript") is not None


def run(X, y, folds, cost=0, **control):
    """For each fold above 0: the held-out loss, the leaves, and the seconds to fit and prune.

    The loss is the error rate or squared error; or with the `cost` of missing the rarer of two classes, the mean cost.
    """
    is_regression = y.dtype.kind == "f"
    frame = X.set_axis([f"x{i}" for i in range(X.shape[1])], axis=1).assign(y=y)
    for name in [*frame.select_dtypes(exclude="number"), *([] if is_regression else ["y"])]:
        frame[name] = pd.Categorical(frame[name])
        frame[name] = frame[name].cat.rename_categories([f"v{i}" for i in range(len(frame[name].cat.categories))])
    with TemporaryDirectory() as folder:
        table, results = Path(folder, "table.csv"), Path(folder, "results.csv")
        frame.assign(fold=folds).to_csv(table, index=False)
        script, method = Path(__file__).with_suffix(".R"), "anova" if is_regression else "class"
        settings = (f"{name}={value}" for name, value in control.items())
        subprocess.run(["Rscript", script, table, method, results, str(cost), *settings], check=True)
        return pd.read_csv(results)
