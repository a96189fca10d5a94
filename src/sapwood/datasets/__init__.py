"""Small tables to try Sapwood on."""

import csv
from importlib.resources import files
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from sapwood.data.table import Table

__all__ = ["load_credit", "load_planets", "load_tennis", "load_titanic"]

_PLANETS = {
    "size": ["Big"] * 4 + ["Small"] * 4,
    "orbit": ["Near", "Near", "Far", "Far"] * 2,
    "habitable": ["yes", "no"] * 4,
    "count": [20, 130, 170, 30, 139, 11, 45, 255],
}


@overload
def load_titanic(*, return_X_y: Literal[False] = False) -> Table: ...
@overload
def load_titanic(*, return_X_y: Literal[True]) -> tuple[Table, NDArray[np.str_]]: ...
def load_titanic(*, return_X_y: bool = False) -> Table | tuple[Table, NDArray[np.str_]]:
    """The 1,309 passengers of the Titanic, with text columns and blanks as published.

    The column `survived` is 0 or 1. With `return_X_y`, it is taken out and returned as "died" or "survived".
    The data is by Frank E. Harrell Jr. and Thomas Cason, from the Encyclopedia Titanica.

    >>> X, y = load_titanic(return_X_y=True)
    >>> X.shape, y[:3].tolist()
    ((1309, 11), ['survived', 'survived', 'died'])
    """
    table = _read("titanic.csv", pclass=int, survived=int, age=float, sibsp=int, parch=int, fare=float)
    return (table.drop("survived"), np.where(table["survived"], "survived", "died")) if return_X_y else table


def load_credit(*, return_X_y: bool = False) -> Any:
    """The 4,454 applications for credit of R's `modeldata`, with text and blanks, and their `Status`: good or bad.

    The data is by Lluís A. Belanche Muñoz, by way of Gaston Sanchez.

    >>> X, y = load_credit(return_X_y=True)
    >>> X.shape, int((y == "bad").sum())
    ((4454, 13), 1254)
    """
    numbers = "Seniority Time Age Expenses Income Assets Debt Amount Price"
    table = _read("credit.csv", **dict.fromkeys(numbers.split(), int))
    return (table.drop("Status"), table["Status"]) if return_X_y else table


def load_tennis(*, return_X_y: bool = False) -> Any:
    """The 14 days of J. R. Quinlan's "Induction of Decision Trees" (1986), and whether to `play` on each.

    >>> load_tennis()[:2]
    outlook  temperature  humidity  windy  play
    sunny    hot          high      False  no
    sunny    hot          high      True   no
    """
    table = _read("tennis.csv", windy=lambda cell: cell == "true")
    return (table.drop("play"), table["play"]) if return_X_y else table


def load_planets(*, return_X_y: bool = False, counts: bool = False) -> Any:
    """A teaching table of 800 made-up planets: their `size`, their `orbit`, and whether they are `habitable`.

    With `counts` it has 8 rows and a column `count`, which `return_X_y` returns third, for `sample_weight`.

    >>> load_planets(counts=True)[:2]
    size  orbit  habitable  count
    Big   Near   yes           20
    Big   Near   no           130
    """
    table = Table(_PLANETS)
    if not counts:
        table = table.drop("count")[np.arange(len(table)).repeat(table["count"])]
    if not return_X_y:
        return table
    X, y = table[["size", "orbit"]], table["habitable"]
    return (X, y, table["count"]) if counts else (X, y)


def _read(file: str, **types: Any) -> Table:
    """Read a shipped CSV file, whose columns are text unless `types` says otherwise."""
    rows = csv.reader(files(__name__).joinpath(file).read_text(encoding="utf-8").splitlines())
    columns = zip(*rows, strict=True)
    return Table({name: [types.get(name, str)(cell) if cell else None for cell in cells] for name, *cells in columns})
