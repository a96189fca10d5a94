"""`sapwood rank`."""

from typing import Any

import sapwood
from sapwood.cli.support import flags
from sapwood.cli.support.output import as_records, say_json, say_table
from sapwood.cli.support.study import read_with_notes, to_digits


@flags.with_flags(columns=flags.COLUMNS, reading=flags.READING)
def rank(
    data: flags.Data,
    target: flags.Target,
    as_json: flags.Json = False,
    *,
    columns: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Rank the columns by information gain, with their gain ratios.

    For a regression, the gain is the squared error that a column's best test removes.

    Examples:
      sapwood rank data.csv --target y
      sapwood rank planets.csv --target habitable --counts count
    """
    cases = read_with_notes(data, target, columns, reading)
    criterion = "entropy" if cases.is_classes else "squared_error"
    table = sapwood.split_table(cases.X, cases.y, cases.total_weights, criterion=criterion)
    table = table[(-table["gain"]).argsort(kind="stable")]
    measures = ["gain", "gain_ratio", "split_information"] if cases.is_classes else ["gain"]
    if as_json:
        say_json(as_records(table[["column", *measures, "test"]]))
        return
    tests = [test if len(test) <= 60 else test[:59] + "…" for test in table["test"]]
    rounded = {name: [f"{to_digits(value, 5):.12g}" for value in table[name]] for name in measures}
    say_table({"column": table["column"], **rounded, "test": tests})
