"""tl2cgen, a peer for prediction alone: it turns scikit-learn's forest into C, and compiles that."""

from importlib.util import find_spec
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from benchmarks.timing import best_time

MOST_NODES = 25_000  # of a forest of numbers or two classes. Compiling takes a second for each few thousand


def is_installed():
    return bool(find_spec("tl2cgen") and which("gcc"))


def time_compiled(model, data, threads, repeats):
    """Return the seconds to predict the held-out rows, without those to compile; or None if it cannot."""
    import tl2cgen
    import treelite

    encode, forest = (model[:-1].transform, model[-1]) if isinstance(model, Pipeline) else (lambda X: X, model)
    size = sum(tree.tree_.node_count for tree in forest) * max(data.classes / 2, 1)  # a leaf has a line for each class
    # It would take a sparse matrix's zeros for missing values.
    if sparse.issparse(data.X) or size > MOST_NODES:
        return None
    with TemporaryDirectory() as folder:
        path = Path(folder, "forest.so")
        tl2cgen.export_lib(treelite.sklearn.import_model(forest), "gcc", path, params={"parallel_comp": threads})
        predictor = tl2cgen.Predictor(path, nthread=threads)

        def predict():
            return predictor.predict(tl2cgen.DMatrix(np.ascontiguousarray(encode(data.X_test), np.float64)))

        return best_time(predict, repeats)[0]
