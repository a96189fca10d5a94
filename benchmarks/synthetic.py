"""Generated tables. Each function takes a number of training rows and returns those and a batch to hold out."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1

from benchmarks.workload import BATCH

COLUMNS = 10


def friedman(rows, columns):
    return make_friedman1(rows + BATCH, columns, noise=1.0, random_state=0)


def clusters(rows, columns, classes):
    return make_classification(rows + BATCH, columns, n_informative=12, n_classes=classes, random_state=0)


def bits(rows, columns, classes):
    """0/1 columns, each class with its own chance of a 1 in each."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows + BATCH)
    return rng.random((len(y), columns)) < rng.uniform(0.15, 0.4, (classes, columns))[y], y


def normal(rows):
    """Independent normal columns, and as much noise for the target."""
    values = np.random.default_rng(0).normal(size=(rows + BATCH, COLUMNS + 1))
    return values[:, 1:], values[:, 0]


def heavy_tails(rows):
    X, noise = normal(rows)
    return np.exp(3 * X), np.exp(X[:, :3].sum(axis=1) + noise)


def rare_class(rows):
    X, noise = normal(rows)
    signal = X[:, :3].sum(axis=1) + noise
    return X, signal > np.quantile(signal, 0.995)


def zeros(rows, share):
    X, noise = normal(rows)
    X = np.abs(X) * (np.random.default_rng(1).random(X.shape) >= share)
    return X, X[:, :3].sum(axis=1) + noise


def many_levels(rows, levels=5_000):
    """Three classes that depend on a text column of many levels and on a number."""
    X, noise = normal(rows)
    rng = np.random.default_rng(1)
    level = rng.integers(levels, size=len(X))
    signal = rng.normal(size=levels)[level] + X[:, 0] + noise
    frame = pd.DataFrame({"level": [f"L{code}" for code in level], "a": X[:, 0], "b": X[:, 1], "c": X[:, 2]})
    return frame, np.digitize(signal, [-0.75, 0.75])


def documents(rows, words, length, regression=False):
    """Counts of words with Zipf's frequencies, and a target that a few hundred of them tell of."""
    random = np.random.default_rng(0)
    chances = 1 / np.arange(10, words + 10)
    chosen = random.choice(words, rows * length, p=chances / chances.sum())
    X = sparse.csr_array(
        (
            np.ones(len(chosen), np.float32),
            chosen.astype(np.int32),
            np.arange(0, len(chosen) + 1, length, dtype=np.int32),
        ),
        (rows, words),
    )
    X.sum_duplicates()
    signal = X[:, :500] @ random.normal(size=500) + random.normal(size=rows)
    return X, signal if regression else signal > np.median(signal)


def blanks(rows, generate, share):
    X, y = generate(rows)
    return np.where(np.random.default_rng(2).random(X.shape) < share, np.nan, X), y


def blobs(rows, columns, classes):
    """Each class is a normal cloud about a centre of its own."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows + BATCH)
    return rng.normal(size=(classes, columns))[y] * 2 + rng.normal(size=(len(y), columns)), y


def waves(rows, columns):
    """Two classes, parted by a wavy line in the first three columns."""
    rng = np.random.default_rng(0)
    X = rng.random((rows + BATCH, columns), np.float32)
    return X, np.sin(6 * X[:, 0]) + 2 * X[:, 1] * X[:, 2] + rng.normal(0, 0.1, len(X)) > 0.5


def two_classes(rows, generate):
    """A regression table, with its target cut at the median."""
    X, y = generate(rows)
    return X, y > np.median(y)
