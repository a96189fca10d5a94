"""How each database spells names and constants, and reads a column as the model does."""

import math
import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from sapwood.data.schema import Holds
from sapwood.export.values import DATES, SPANS

# Editors change line breaks, and a setting of PostgreSQL changes what a backslash means.
_SPELLED_BY_NUMBER = re.compile(r"([\x00-\x1f\\])")
_LARGEST_SHIFT = 62  # of a 64-bit integer


class Dialect:
    """Standard SQL, as far as the databases share it."""

    title: str
    double, quote, character, greatest = "DOUBLE PRECISION", '"', "chr", "GREATEST"
    fence = ""  # ends a subquery, so that its expressions are not copied into each place that uses them
    advice = ""  # a comment for a large expression
    max_columns = math.inf
    hides_constants_from = math.inf  # these many nodes
    reads_briefly = True  # a column's value is short enough to repeat in every test
    unwritable = re.compile(r"[\ud800-\udfff]")

    def name(self, name: str) -> str:
        if not name or "\0" in name or self.unwritable.search(name):
            raise ValueError(f"{self.title} cannot name a column {name!r}. Give its name in the table with columns=.")
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def identity(self, name: str) -> bytes:
        """Names with the same identity are one column."""
        return name.encode(errors="replace").lower()

    def text(self, text: str) -> str:
        if self.unwritable.search(text):
            raise ValueError(f"{self.title} cannot hold the text {text!r}. Replace it in the table, and fit again.")
        parts = [
            f"{self.character}({ord(part)})" if i % 2 else "'" + part.replace("'", "''") + "'"
            for i, part in enumerate(_SPELLED_BY_NUMBER.split(text))
        ]
        return parts[0] if len(parts) == 1 else f"({' || '.join(parts)})"

    def number(self, number: float) -> str:
        """Exactly this float64."""
        raise NotImplementedError

    def label(self, label: Any) -> str:
        if isinstance(label, str):
            return self.text(label)
        if isinstance(label, datetime):
            return f"TIMESTAMP '{label}'"
        if isinstance(label, float):
            return self.number(label)
        if isinstance(label, int):
            return str(label).upper()
        raise ValueError(f"{self.title} cannot give {label!r} as a class. Convert the classes to text, and fit again.")

    def largest(self, items: list[str]) -> str:
        if len(items) > 100:  # the most arguments that every SQLite takes
            items = [self.largest(items[start : start + 100]) for start in range(0, len(items), 100)]
        return items[0] if len(items) == 1 else f"{self.greatest}({', '.join(items)})"

    def read_text(self, column: str) -> str:
        return f'(CAST({column} AS TEXT) COLLATE "C")'

    def read_integer(self, column: str, holds: Holds) -> str:
        return self._microseconds(column, holds) if holds in DATES else column

    def read_float(self, column: str, holds: Holds) -> str:
        """NULL where the value is missing."""
        if holds not in DATES + SPANS:
            return self._read_number(column, holds)
        microseconds = f"CAST({self._microseconds(column, holds)} AS {self.double})"
        return microseconds if holds in DATES else f"({microseconds} / 1000000)"

    def read_sum(self, terms: str) -> str:
        """Infinities of both signs add up to NaN, which is missing."""
        return f"NULLIF({terms}, 'NaN')"

    def _read_number(self, column: str, holds: Holds) -> str:
        # Without the cast a limit would be narrowed to the column's type. NaN would compare above every number.
        return f"NULLIF(CAST({column} AS {self.double}), 'NaN')"

    def _microseconds(self, column: str, holds: Holds) -> str:
        raise NotImplementedError


class DuckDB(Dialect):
    title, double = "DuckDB", "DOUBLE"

    def number(self, number: float) -> str:
        text = repr(number)  # with no exponent it would be a DECIMAL
        if math.isinf(number):
            return f"'{text}'::DOUBLE"
        return text if "e" in text else f"{text}e0"

    def _microseconds(self, column: str, holds: Holds) -> str:
        return f"epoch_us({column})"


class PostgreSQL(Dialect):
    title, fence, max_columns = "PostgreSQL", " OFFSET 0", 1664
    advice = "/* Run SET jit = off first: compiling an expression of this size takes longer than it saves. */\n"
    unwritable = re.compile(r"[\x00\ud800-\udfff]")

    def identity(self, name: str) -> bytes:
        return name.encode(errors="replace")[:63].decode(errors="ignore").encode()

    def number(self, number: float) -> str:
        return f"'{number!r}'::float8"

    def _read_number(self, column: str, holds: Holds) -> str:
        return super()._read_number(f"CAST({column} AS INTEGER)" if holds is Holds.BOOLEANS else column, holds)

    def _microseconds(self, column: str, holds: Holds) -> str:
        return f"CAST(EXTRACT(EPOCH FROM {column}) * 1000000 AS BIGINT)"


class SQLite(Dialect):
    """Any column may hold anything, so each value is checked. Dates and times are ISO 8601 text."""

    title, double, character, greatest = "SQLite", "REAL", "char", "max"
    quote = "`"  # an absent column in double quotes would be read as text
    fence, max_columns, reads_briefly = " LIMIT -1 OFFSET 0", 2000, False
    hides_constants_from = 2000  # as it compiles, SQLite compares each constant operand with all those before it

    def number(self, number: float) -> str:
        """SQLite may misread a decimal by a few bits, so any but a short and exact one is written as arithmetic."""
        if math.isinf(number):
            return "9e999" if number > 0 else "-9e999"
        text = repr(number)
        if "e" not in text and len(text) <= 16:
            whole, fraction = text.split(".")
            return text if Decimal(text) == number else f"({int(whole + fraction)}/1e{len(fraction)})"
        mantissa, exponent = math.frexp(number)
        full, rest = divmod(abs(exponent - 53), _LARGEST_SHIFT)
        steps = [f"{int(mantissa * 2**53)}*1.0", *[str(1 << _LARGEST_SHIFT)] * full, str(1 << rest)]
        return f"({('/' if exponent < 53 else '*').join(steps)})"

    def label(self, label: Any) -> str:
        if isinstance(label, int) and not -(2**63) <= label < 2**63:
            raise ValueError(f"SQLite has no integer as large as the class {label}. Convert the classes to text.")
        if isinstance(label, datetime):
            return f"'{label}'"
        return super().label(int(label) if isinstance(label, bool) else label)

    def read_text(self, column: str) -> str:
        return f"(CAST({column} AS TEXT) COLLATE BINARY)"

    def read_integer(self, column: str, holds: Holds) -> str:
        if holds in DATES:
            return self._microseconds(column, holds)
        number = f"CAST({column} AS NUMERIC)"
        return self._checked(column, f"{column} = {number}", number, "a number")

    def read_sum(self, terms: str) -> str:
        return f"({terms})"  # SQLite makes a NaN NULL by itself

    def _read_number(self, column: str, holds: Holds) -> str:
        return f"CAST({self.read_integer(column, holds)} AS REAL)"

    def _microseconds(self, column: str, holds: Holds) -> str:
        if holds is Holds.DURATIONS:
            raise ValueError(f"SQLite has no type for the durations of column {column}. Fit on their seconds instead.")
        text = f"('1970-01-01 ' || {column})" if holds is Holds.TIMES else column
        # SQLite rounds to milliseconds, so the fraction of a second is read apart.
        seconds = f"strftime('%s', substr({text}, 1, 19) || ltrim(substr({text}, 20), '.0123456789'))"
        digits = f"CAST(round(substr({text}, 20, 7) * 1000000) AS INTEGER)"
        total = f"{seconds} * 1000000 + CASE substr({text}, 20, 1) WHEN '.' THEN {digits} ELSE 0 END"
        return self._checked(column, f"{text} GLOB '????-??-??*' AND {seconds} IS NOT NULL", total, "ISO 8601 text")

    def _checked(self, column: str, is_valid: str, value: str, expected: str) -> str:
        """An imported CSV has '' for a blank. A query can raise an error with words of its own only as a JSON path."""
        error = f"json_extract('{{}}', {self.text(f'Column {column} must be {expected}, not ')} || {column})"
        return f"CASE WHEN {is_valid} THEN {value} WHEN {column} <> '' THEN {error} END"


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}
