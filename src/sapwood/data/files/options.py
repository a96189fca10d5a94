"""What a user may settle about a file, and the limits on any file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

MOST_COLUMNS = 100_000
MOST_CELL_BYTES = 2**20
MOST_LINE_BYTES = 2**26
MOST_SHEET_CELLS = 2 * 10**8
MOST_WORKBOOK_BYTES = 2**32
# A file may unpack to any size, so long as its first UNPACKED_BYTES take more than PACKED_BYTES.
PACKED_BYTES, UNPACKED_BYTES = 2**19, 2**28

_FORMULA_ERRORS = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #NV #WERT! #ZAHL! #VALEUR! #¡DIV/0!"
MISSING = "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", *_FORMULA_ERRORS.split()
NO_VALUE = "None", "none", "-", "--", "—", ".", "na", "NAN", "NaT", "Null", "\\N"  # among text, these are categories


@dataclass(frozen=True)
class ReadOptions:
    """See `read_table`."""

    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    header: bool = True
    missing: Sequence[str] = ()
    text: Sequence[str] = ()
    keep_missing: Sequence[str] = ()
    last_year: int | None = None

    def missing_words(self, among_text: bool = False) -> list[str]:
        usual = [word for word in MISSING if word not in self.keep_missing] if among_text else [*MISSING, *NO_VALUE]
        return list(dict.fromkeys(["", *usual, *(word.strip() for word in self.missing)]))

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",". Got {self.decimal!r}.')
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise ValueError(f'date_order must be "dmy", "mdy" or "ymd". Got {self.date_order!r}.')
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise ValueError(f'separator must be one ASCII character, such as ";". Got {self.separator!r}.')
        if self.last_year is not None and self.last_year not in range(1100, 10_000):
            raise ValueError(f"last_year must be a year of four digits, such as 2030. Got {self.last_year!r}.")
        for name in "missing", "text", "keep_missing":
            if isinstance(words := getattr(self, name), str) or not all(isinstance(word, str) for word in words):
                raise ValueError(f"{name} must be a list of texts. Got {words!r}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"There is no encoding {self.encoding!r}. Try utf-8, utf-16 or cp1252.") from None
