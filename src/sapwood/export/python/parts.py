"""The fixed parts of a generated Python module."""

from sapwood.data.schema import Holds

HEAD = '''\
"""A {name}, exported by Sapwood. It needs only the standard library.

A row is a dict by column name, or a sequence in the order of COLUMNS. None and NaN are missing values.
"""

import datetime
{imports}from math import inf, isnan, nan

COLUMNS = {columns}
'''

PREDICT = '''
def predict(row):
    """The prediction for one row; a list for several outputs."""
    return _decide(row){pick}
'''

PREDICT_PROBA = '''
def predict_proba(row):
    """The probability of each of CLASSES; a list of those for several outputs."""
    return _decide(row)[1]
'''

READ = """
def _read(row, index, convert):
    name = COLUMNS[index]
    if not hasattr(row, "keys") and len(row) != len(COLUMNS):
        raise ValueError(f"A row needs {{len(COLUMNS)}} values, not {{len(row)}}.")
    value = {cell}
    if type(value).__name__ in ("datetime64", "timedelta64"):
        value = value.astype(value.dtype.kind + "8[us]").item()
    if value is None or type(value).__name__ == "NAType" or value != value:
        return nan
    try:
        return convert(value)
    except (TypeError, AttributeError):
        raise ValueError(f"Column {{name!r}} cannot be {{value!r}}. Pass a value as in the fit, or None.") from None
"""

CELL = 'row[name] if hasattr(row, "keys") else row[index]'
FILE_CELL = '_clean(_find(row, name) if hasattr(row, "keys") else row[index], convert, *_HABITS[index])'

CLEAN = r"""
def _find(row, name):
    if name in row:
        return row[name]
    alike = [key for key in row.keys() if str(key).lower().split() == name.lower().split()]
    return row[alike[0] if len(alike) == 1 else name]


def _clean(value, convert, spellings, words, codes):
    # Read a cell as Sapwood read the model's file. Text that it cannot read is left for `convert` to refuse.
    if isinstance(value, str):
        value = unicodedata.normalize("NFC", value.strip())
        if value in words:
            return None
        if spellings is not None:
            key = re.sub(r"([^.])\.$", r"\1", " ".join(unicodedata.normalize("NFKC", value).split()))
            return spellings[0].get(key) or spellings[1].get(key.lower(), value)
        try:
            if convert.__name__ == "_number":
                value = float({"true": 1, "false": 0}.get(value.lower(), value))
            elif convert.__name__ != "_duration":
                value = (datetime.time if convert.__name__ == "_time" else datetime.datetime).fromisoformat(value)
        except ValueError:
            pass
    return None if type(value).__name__ != "NAType" and value in codes else value
"""

_NUMBER = """
def _number(value):
    if isinstance(value, (str, bytes)):
        raise TypeError
    return int(value) if hasattr(value, "__index__") else float(value)
"""
_TEXT = """
def _text(value):
    return str.__str__(value)
"""
_MIXED = """
def _as_given(value):
    return value
"""
_DATE = """
def _date(value):
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    return (value - datetime.datetime(1970, 1, 1)) // datetime.timedelta(microseconds=1)
"""
_ZONED_DATE = """
def _zoned_date(value):
    return (value - datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)) // datetime.timedelta(microseconds=1)
"""
_DURATION = """
def _duration(value):
    return value // datetime.timedelta(microseconds=1) / 1e6
"""
_TIME = """
def _time(value):
    return (((value.hour * 60 + value.minute) * 60 + value.second) * 1000000 + value.microsecond) / 1e6
"""

# The name and the source of the function that reads each kind of cell.
CONVERTERS = {
    Holds.NUMBERS: ("_number", _NUMBER),
    Holds.BOOLEANS: ("_number", _NUMBER),
    Holds.TEXT: ("_text", _TEXT),
    Holds.MIXED: ("_as_given", _MIXED),
    Holds.DATES: ("_date", _DATE),
    Holds.ZONED_DATES: ("_zoned_date", _ZONED_DATE),
    Holds.DURATIONS: ("_duration", _DURATION),
    Holds.TIMES: ("_time", _TIME),
}

WALK = '''
def _means(values):
    """A leaf is the number of its answer. A test is [value, first child, missing, limits or branches by code, last].

    Where `value` is a list, it holds the terms of a weighted sum.
    Where `missing` is a list, it holds each branch's share of a row that lacks the value.
    """
    sums = [0.0] * len(_TREES[0][1][0])
    for nodes, answers in _TREES:
        pending = [(nodes[0], 1.0)]
        while pending:
            node, share = pending.pop()
            while type(node) is list:
                place, first, missing, test, last = node
                value = values[place] if type(place) is int else 0.0
                for term, weight in () if type(place) is int else place:
                    value += weight * values[term]
                if not isnan(value):
                    branch = bisect_left(test, value) if type(test) is list else test.get(str(value), last)
                    node = nodes[first + branch]
                elif type(missing) is int:
                    node = nodes[first + missing]
                else:
                    pending += [(nodes[first + i], share * part) for i, part in enumerate(missing) if part > 0]
                    break
            else:
                sums = [total + amount * share for total, amount in zip(sums, answers[node])]
    return [total / len(_TREES) for total in sums]
'''

CHOOSE = """\
    labels, shares = [], []
    for classes in {classes}:
        own, means = means[: len(classes)], means[len(classes) :]
        labels.append(classes[own.index(max(own))])
        shares.append(own)
    return labels{pick}, shares{pick}
"""
EXTRA = "    merits[{1}] -= means[{0}] * {2!r}  # what this answer costs above the usual\n"
FLAG = "    merits[{0}] = inf if means[{0}] >= {1!r} else -inf\n"
