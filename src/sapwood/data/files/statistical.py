"""The files of SPSS, Stata and SAS, with their value labels. Values that they declare missing come as such."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from sapwood.data.files.batches import Batch, Origin, from_columns
from sapwood.data.files.headers import tidy_names
from sapwood.data.files.streams import damage

READERS = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
STARTS = {b"$FL2": ".sav", b"$FL3": ".sav", b"<stata_dta>": ".dta", b"HEADER RECORD*******LIB": ".xpt"}


def read_statistical(path: str, suffix: str, origin: Origin) -> Iterator[Batch]:
    try:
        import pyreadstat
    except ImportError:
        raise ImportError(
            f"{origin.name} is from SPSS, Stata or SAS, which needs pyreadstat: pip install 'sapwood[readstat]'."
        ) from None
    encoding = {"encoding": origin.options.encoding} if origin.options.encoding and suffix != ".por" else {}
    with damage(origin, "SPSS, Stata or SAS file"):
        frame, facts = getattr(pyreadstat, f"read_{READERS[suffix]}")(path, output_format="polars", **encoding)
        sets = facts.value_labels
        catalogs = Path(path).with_suffix(".sas7bcat"), Path(path).with_name("formats.sas7bcat")
        if suffix == ".sas7bdat" and (catalog := next(filter(Path.is_file, catalogs), None)):  # SAS keeps labels apart
            sets = pyreadstat.read_sas7bcat(catalog, output_format="polars", **encoding)[1].value_labels
    names = tidy_names(frame.columns, origin)
    origin.unit, origin.declared_text = "row", set(names)
    for name, own in zip(names, frame.columns, strict=True):
        labels = sets.get(facts.variable_to_label.get(own), {})
        is_text = frame.schema[own] == pl.String
        if labels := {
            code: label for code, label in labels.items() if isinstance(code, str) == is_text and code == code
        }:
            origin.labels[name], origin.levels[name] = (
                labels,
                list(dict.fromkeys(labels[code] for code in sorted(labels))),
            )
            origin.ordered |= {name} if facts.variable_measure.get(own) == "ordinal" else set()
    columns = (values.cast(pl.String) if values.dtype == pl.Null else values for values in frame)
    yield from_columns(names, columns, 1, origin)
