"""Settle cells with two meanings, such as 1,234 and 01/02/2024, or refuse them. Never guess."""

import polars as pl

from sapwood.data.files.batches import Cells
from sapwood.data.files.spellings import Readings


class Conventions:
    """The choice between two ways to write numbers, or dates, through all the batches of a file."""

    def __init__(self, given: str | None, remedy: str) -> None:
        self._given, self._remedy = given, remedy
        self._shown: dict[str, set[str]] = {}  # by column, the conventions that some cell fits alone
        self._assumed: dict[str, tuple[str, ValueError]] = {}  # by column, with the error if that proves wrong

    def notice(self, name: str, readings: Readings) -> None:
        (one, first), (other, second) = readings.items()
        for convention, own, rival in (one, first, second), (other, second, first):
            if (own.is_not_null() & rival.is_null()).any():
                self._shown.setdefault(name, set()).add(convention)

    def choose(
        self, cells: Cells, readings: Readings, known: str | None, usual: str | None = None
    ) -> tuple[pl.Series, str | None]:
        """The values, and their convention if it is clear.

        What is `known` decides, and the file must not contradict it. Else the file decides, or else what is `usual`.
        """
        if self._given:
            return readings[self._given], self._given
        first, second = readings.values()
        shown = self._shown.get(cells.name) or set[str]().union(*self._shown.values())
        chosen = known or (next(iter(shown)) if len(shown) == 1 else usual)
        if (doubtful := first != second).any():
            meanings = " or ".join(
                str(values.filter(doubtful)[0]).removesuffix(" 00:00:00") for values in (first, second)
            )
            error = cells.error(doubtful, f"which could be {meanings}. {self._remedy}")
            if chosen is None:
                raise error
            self._assumed.setdefault(cells.name, (chosen, error))
        if cells.name in self._assumed and shown - {self._assumed[cells.name][0]}:
            raise self._assumed[cells.name][1]
        if readings.get(chosen or "") is second:
            first, second = second, first
        return first.fill_null(second), chosen
