"""LIBSVM's rows of a label and `index:value` pairs, which stay sparse. Index k is the column `feature_k`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from sapwood.data.files.batches import Batch, Origin, from_columns
from sapwood.data.files.streams import damage
from sapwood.data.table import Table

LABEL, SUFFIXES = "label", (".libsvm", ".svm", ".svmlight")
START = re.compile(rb"(?:#.*\n)*+(?:[-+]?[\d.]+ *\r?\n)*+[-+]?[\d.e+-]+(?: qid:\d+)?(?:[ \t]+\d+:[-+.\deE]+){2}")


def read_libsvm(file: Any, origin: Origin) -> Iterator[Batch]:
    from sklearn.datasets import load_svmlight_file

    with damage(origin, "LIBSVM file"):  # guessing the first index would shift the columns of a file that lacks it
        matrix, labels = load_svmlight_file(file, zero_based=True)
    origin.unit, labels = (
        "row",
        labels.astype(int) if (labels == labels.round()).all() and abs(labels).sum() < 2**53 else labels,
    )
    yield replace(from_columns([LABEL], [pl.Series(labels)], 1, origin), matrix=matrix)


def fit_to_width(batch: Batch, width: int, is_from_libsvm: bool) -> Any:
    """The matrix with a model's columns. A column past them was zero in all its training rows, and so is left out."""
    matrix = batch.matrix.copy()
    if not (is_from_libsvm or matrix[:, 0].nnz or not matrix.nnz):
        if matrix.shape[1] != width + 1:
            raise ValueError(
                f"{batch.origin.name} may count its columns from 0 or from 1, and the model does not tell. Read it "
                "with scikit-learn's load_svmlight_file and zero_based=, as for the fit."
            )
        matrix = matrix[:, 1:]
    matrix.resize(matrix.shape[0], width)
    return matrix


class SparseTable(Table):
    """The column `label`, beside the SciPy matrix `inputs`, which is also what `drop("label")` gives."""

    def __init__(self, labels: Any, inputs: Any) -> None:
        super().__init__({LABEL: labels})
        self.inputs = inputs

    def drop(self, *names: str) -> Any:
        return self.inputs if not super().drop(*names) else self

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        is_rows = isinstance(found, Table) and not (isinstance(key, list) and key == [LABEL])
        return SparseTable(found[LABEL], self.inputs[key]) if is_rows else found

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseTable, (self[LABEL], self.inputs)
