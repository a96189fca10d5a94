"""How an SQL expression reads a model's columns and tests them."""

from collections import Counter
from collections.abc import Mapping
from functools import cache

from sapwood.data.schema import Holds
from sapwood.export.chains import MAX_NAMED_LEVELS
from sapwood.export.file_habits import Habit
from sapwood.export.portable import Portable, Reading, Route
from sapwood.export.sql.dialects import Dialect
from sapwood.export.values import KeyType, Value, unused_prefix


class Conditions:
    """Each test reads its column where that is brief. Otherwise a `first_stage` reads and names each value once."""

    def __init__(self, model: Portable, dialect: Dialect, renamed: Mapping[str, str]) -> None:
        if unknown := [name for name in renamed if name not in model.schema.names]:
            raise ValueError(f"columns renames {unknown}, which the model does not have. Use its names as the keys.")
        self._model, self._dialect = model, dialect
        self._names = [renamed.get(name, name) for name in model.schema.names]
        self._identities = Counter(map(dialect.identity, self._names))
        self._levels: dict[Reading, list[str]] = {}  # of the values that tests compare by level and not by code
        self.prefix = unused_prefix("_", self._names)
        self.number = cache(dialect.number)
        self.steps_left = {each.column.name: _steps_left(each, dialect) for each in model.habits}
        self.values = [self._read(index, value) for index, value in enumerate(model.values)]
        self.first_stage: dict[str, str] = {}
        if model.values and not self._is_brief():
            self._stage_values()

    def _is_brief(self) -> bool:
        model = self._model
        has_codes = any(value.column.levels and index not in self._levels for index, value in enumerate(model.values))
        is_plain_tree = model.is_one_leaf_a_row and not model.trees[0].tree.is_oblique
        is_cleaned = any(each.is_text or each.words or each.codes for each in model.habits)
        return is_plain_tree and self._dialect.reads_briefly and not (has_codes or is_cleaned)

    def _stage_values(self) -> None:
        self.first_stage = {f"{self.prefix}v{index}": reading for index, reading in enumerate(self.values)}
        self.values = list(self.first_stage)
        if self._model.n_nodes >= self._dialect.hides_constants_from:
            null = f"{self.prefix}n"
            self.first_stage[null] = "NULL"
            self.number = cache(lambda number: f"nullif({self._dialect.number(number)},{null})")

    def _read(self, index: int, value: Value) -> str:
        """The value that a node tests."""
        dialect, column, name = self._dialect, value.column, self._names[value.index]
        if self._identities[dialect.identity(name)] > 1:
            twins = [other for other in self._names if dialect.identity(other) == dialect.identity(name)]
            raise ValueError(f"{dialect.title} takes {twins} for one column. Give them other names with columns=.")
        name, habit = dialect.name(name), self._model.habits[index] if self._model.habits else None
        if habit and (habit.words or habit.codes):
            words = ", ".join(map(dialect.text, ["", *habit.words]))
            name = f"(CASE WHEN trim(CAST({name} AS TEXT)) IN ({words}) THEN NULL ELSE {name} END)"
        if not column.levels:
            reading = dialect.read_float(name, column.holds)
            for code in habit.codes if habit else ():
                reading = f"NULLIF({reading}, {dialect.number(code)})"
            return reading
        match value.key_type(dialect.title):
            case KeyType.TEXT if habit:
                reading, keys = _by_spelling(habit, dialect, name)
            case KeyType.TEXT:
                reading, keys = dialect.read_text(name), list(map(dialect.text, value.keys))
            case KeyType.INTEGER:
                reading, keys = dialect.read_integer(name, column.holds), list(map(str, value.keys))
            case KeyType.FLOAT:
                reading, keys = dialect.read_float(name, column.holds), [dialect.number(float(x)) for x in value.keys]
        if self._model.is_one_leaf_a_row and len(keys) <= MAX_NAMED_LEVELS:
            self._levels[index] = keys
            return reading
        return f"CASE {reading} {' '.join(f'WHEN {key} THEN {code}' for code, key in enumerate(keys))} END"

    def value(self, reading: Reading) -> str:
        if isinstance(reading, int):
            return self.values[reading]
        return self._dialect.read_sum(
            " + ".join(f"{self.values[at]} * {self.number(weight)}" for at, weight in reading)
        )

    def write(self, reading: Reading, route: Route) -> str:
        value, parts = self.value(reading), []
        if levels := self._levels.get(reading):
            parts.append(_among(value, route.listed(levels), route.missing))
        elif route.codes is not None:
            parts.append(_among(value, list(map(str, route.codes)), route.negated))
        else:
            for sign, limit in (">", route.low), ("<=", route.high):
                if limit is not None:
                    parts.append(f"{value} {sign} {self.number(limit)}")
        return f"({' AND '.join(parts)} OR {value} IS NULL)" if route.missing else " AND ".join(parts)


def _by_spelling(habit: Habit, dialect: Dialect, name: str) -> tuple[str, list[str]]:
    """A column of text, and its categories, without what their spellings may differ in."""
    reading, keys = f"trim({dialect.read_text(name)})", list(habit.column.levels)
    if habit.is_exact:
        return reading, list(map(dialect.text, keys))
    reading, keys = (
        f"replace(replace({reading}, '  ', ' '), '  ', ' ')",
        [key.replace("  ", " ").replace("  ", " ") for key in keys],
    )
    if len({key.rstrip(".").lower() for key in keys}) == len({key.lower() for key in keys}) and all(
        key.strip(".") for key in keys
    ):
        reading, keys = f"rtrim({reading}, '.')", [key.rstrip(".") for key in keys]
    if not habit.folds_case:
        return reading, list(map(dialect.text, keys))
    # Databases differ on the case of letters beyond ASCII, so there each works out its own keys.
    lowered = (
        dialect.text(key.lower()) if key.isascii() else f"lower({dialect.read_text(dialect.text(key))})" for key in keys
    )
    return f"lower({reading})", list(lowered)


def _steps_left(habit: Habit, dialect: Dialect) -> list[str]:
    steps = list(habit.asks)
    if habit.has_odd_text:
        steps.append("spell each value that has letters beyond ASCII, tabs or line breaks exactly as its category")
    if habit.is_text and not (habit.folds_case or habit.is_exact) and habit.by_spelling(True):
        steps.append("write each value in the letter case of its category")
    if habit.column.holds is Holds.BOOLEANS and dialect.title == "SQLite":
        steps.append("write true as 1 and false as 0")
    return steps


def _among(value: str, listed: list[str], negated: bool) -> str:
    if not listed:
        return f"{value} IS NOT NULL" if negated else "1 = 0"
    if len(listed) == 1:
        return f"{value} {'<>' if negated else '='} {listed[0]}"
    return f"{value} {'NOT IN' if negated else 'IN'} ({', '.join(listed)})"
