import math
import re
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sapwood import DecisionTreeClassifier
from sapwood.data.schema import Column, Holds, Kind
from sapwood.explain.text.numerals import word_mean, word_number, word_share
from sapwood.explain.text.wording import Style, word_condition, word_text, word_value
from sapwood.model.condition import Condition

NUMBERS = Column("x", Kind.CONTINUOUS)
# The first example may have to compile the engine.
generated = settings(deadline=None, derandomize=True, database=None)


def branches(values, y=(0, 1), **parameters):
    tree = DecisionTreeClassifier(**parameters).fit({"x": values}, list(y))
    return [word_condition(node.condition) for node in tree.tree_.root.children]


def printed_limit(low, high):
    left, right = branches([low, high])
    assert right == left.replace("≤", ">")
    return left.removeprefix("x ≤ ")


def on_levels(levels, codes, kind=Kind.NOMINAL, holds=Holds.TEXT, missing=False):
    column, codes = Column("x", kind, tuple(levels), holds), frozenset(codes)
    return Condition(0, column, missing, missing, codes=codes, reaching=frozenset(range(len(levels))))


def distinct_pairs(values):
    return st.lists(values, min_size=2, max_size=2, unique=True).map(sorted)


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"high": 9.5}, "x ≤ 9.5"),
        ({"low": 9.5}, "x > 9.5"),
        ({"low": 9.5, "high": 30.0}, "9.5 < x ≤ 30"),
        ({"low": 9.5, "high": math.inf}, "x > 9.5"),
        ({"high": -math.inf}, "x ≤ -inf"),
        ({"high": math.inf}, "x is not missing"),
    ],
)
def test_intervals(limits, words):
    assert word_condition(Condition(0, NUMBERS, False, True, **limits)) == words


def test_missing_is_mentioned_only_where_its_route_was_learned():
    assert branches([1, 2, 2], [0, 1, 1]) == ["x ≤ 1.5", "x > 1.5"]
    assert branches([1, 2, None], [0, 1, 0]) == ["x ≤ 1.5 or missing", "x > 1.5"]
    assert branches(["a", "b", "b"], [0, 1, 1]) == ["x is a", "x is b"]
    assert set(branches(["a", "b", None], [0, 1, 1])) == {"x is a", "x is b or missing"}


@pytest.mark.parametrize("known", [0, "a", True, date(2024, 5, 6)])
def test_only_missingness_informs(known):
    assert set(branches([known] * 3 + [None] * 2, [0, 0, 0, 1, 1])) == {"x is not missing", "x is missing"}


def test_booleans():
    assert branches([False, True]) == ["x is false", "x is true"]
    assert set(branches([False, True], categorical_features=["x"])) == {"x is false", "x is true"}


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (9, 10, "9.5"),
        (0.1, 0.2, "0.15"),
        (1.0001, 9.0002, "5"),
        (-1.2, 1, "-0.1"),
        (49.1, 50.684, "49.89"),
        (1.9, 3, "2.45"),
        (1e-6, 2e-6, "1.5e-06"),
        (1_700_000_009, 1_700_000_010, "1700000009.5"),
        (1.6e308, 1.7e308, "1.65e+308"),
        (-math.inf, 3, "-inf"),
        (3, math.inf, "3"),
        (date(2024, 5, 6), date(2024, 5, 7), "2024-05-06"),
        (date(1912, 4, 14), date(1912, 4, 15), "1912-04-14"),
        (datetime(2024, 5, 6), datetime(2024, 5, 10), "2024-05-08"),
        (datetime(2024, 5, 6, 9), datetime(2024, 5, 10, 9), "2024-05-08 00:00"),
        (datetime(2024, 5, 6, 9), datetime(2024, 5, 6, 10), "2024-05-06 09:30"),
        (datetime(2024, 5, 6, 9), datetime(2024, 5, 6, 9, 0, 1), "2024-05-06 09:00:00.5"),
        (datetime(2024, 5, 6, 9, tzinfo=UTC), datetime(2024, 5, 6, 11, tzinfo=UTC), "2024-05-06 10:00 UTC"),
        (timedelta(days=1), timedelta(days=2), "1d 12h"),
        (timedelta(seconds=60), timedelta(seconds=61), "1min 0.5s"),
        (timedelta(hours=-2), timedelta(hours=-1), "-1h 30min"),
        (timedelta(hours=-1), timedelta(hours=1), "0s"),
        (time(9), time(10), "09:30"),
        (time(23, 59, 1), time(23, 59, 2), "23:59:01.5"),
    ],
)
def test_limits_are_short(low, high, words):
    assert printed_limit(low, high) == words


@generated
@given(distinct_pairs(st.floats(allow_nan=False)))
@example([1.0, math.nextafter(1, 2)])
@example([0.0, 5e-324])
@example([-math.inf, math.inf])
def test_printed_numbers_part_the_training_values(pair):
    assert pair[0] <= float(printed_limit(*pair)) < pair[1]


@generated
@given(distinct_pairs(st.dates()))
def test_printed_days_part_the_training_values(pair):
    assert pair[0] <= date.fromisoformat(printed_limit(*pair)) < pair[1]


@generated
@given(st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)), st.integers(0, 14))
def test_printed_moments_part_the_training_values(low, power):
    high = low + timedelta(microseconds=10**power)
    assert low <= datetime.fromisoformat(printed_limit(low, high)) < high


@generated
@given(distinct_pairs(st.times()))
def test_printed_times_part_the_training_values(pair):
    assert pair[0] <= time.fromisoformat(printed_limit(*pair)) < pair[1]


@generated
@given(st.timedeltas(timedelta(0), timedelta(days=9999)), st.integers(1, 14))
def test_printed_durations_part_the_training_values(low, power):
    high, units = low + timedelta(microseconds=10**power), {"d": "days", "h": "hours", "min": "minutes", "s": "seconds"}
    parts = re.findall(r"([\d.]+)([a-z]+)", printed_limit(low, high))
    assert low <= timedelta(**{units[unit]: float(amount) for amount, unit in parts}) < high


@pytest.mark.parametrize(
    ("codes", "words"),
    [
        ([7], "x is 7"),
        ([2, 10], "x in {2, 10}"),
        (range(1, 5000), "x is not 0"),
        (range(2, 5000), "x not in {0, 1}"),
        (range(2000), "x in {0, 1, 2, 3, 4, 5 and 1,994 more}"),
        (range(2000, 5000), "x not in {0, 1, 2, 3, 4, 5 and 1,994 more}"),
    ],
)
def test_lists_of_categories(codes, words):
    assert word_condition(on_levels(range(5000), codes, holds=Holds.NUMBERS)) == words


def test_a_style_can_list_every_category():
    assert word_condition(on_levels("abcdefghi", range(8)), Style(max_levels=None)) == "x in {a, b, c, d, e, f, g, h}"


def test_a_long_ordinal_branch_gives_its_ends():
    assert word_condition(on_levels("abcdefghi", range(1, 9), Kind.ORDINAL, missing=True)) == "x from b to i or missing"


def test_ordinal_branches_name_only_the_levels_that_reach_them():
    pandas = pytest.importorskip("pandas")
    sizes = pandas.Categorical(["S", "S", "S", "M", "L", "XL"], ["S", "M", "L", "XL"], ordered=True)
    root = DecisionTreeClassifier().fit(pandas.DataFrame({"size": sizes}), [0, 0, 0, 1, 1, 2]).tree_.root
    words = [word_condition(node.condition) for node in root.walk() if node.condition]
    assert words == ["size is S", "size in {M, L, XL}", "size in {M, L}", "size is XL"]


@pytest.mark.parametrize(
    ("level", "words"),
    [
        ("", '""'),
        (" a", '" a"'),
        ("St Louis, MO", '"St Louis, MO"'),
        ("missing", '"missing"'),
        ("not sure", '"not sure"'),
        ('"a"', r'"\"a\""'),
        ('a"b', 'a"b'),
        ("a\nb", r"a\nb"),
    ],
)
def test_a_category_cannot_pass_for_part_of_the_sentence(level, words):
    assert word_condition(on_levels([level, "other"], [0])) == f"x is {words}"


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([1, "1"], {"1", '"1"'}),
        ([date(2024, 5, 6), datetime(2024, 5, 6, 10, 20)], {"2024-05-06", "2024-05-06 10:20"}),
        ([time(9), time(14, 30)], {"09:00", "14:30"}),
        ([timedelta(days=2), timedelta(seconds=0.25)], {"2d", "0.25s"}),
    ],
)
def test_categories_that_are_not_text(values, words):
    assert {branch.removeprefix("x is ") for branch in branches(values, categorical_features=["x"])} == words


@pytest.mark.parametrize("text", ['a"b', "x & y", "<b>", "it's", "$5 to $9", "東京\u3000都", "=1+1", "می\u200cرود"])
def test_text_stays_as_given(text):
    assert word_text(text) == word_value(text) == text


def test_control_characters_are_escaped():
    assert word_text("\r\n\t\x1b[2J\x9b\x85\u2028\u202e\ud800") == r"\r\n\t\x1b[2J\x9b\x85\u2028\u202e\ud800"


def test_numbers():
    assert [word_number(number) for number in (0.1, -0.0, 1.7e308, math.inf)] == ["0.1", "0", "1.7e+308", "inf"]
    assert [word_mean(mean) for mean in (0.0, 2 / 3, 123456.789, 1e-9)] == ["0", "0.6667", "123457", "1e-09"]
    assert [word_share(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [word_value(label) for label in (np.True_, np.int64(3), np.float64(2), np.str_("a"))] == ["true", *"32a"]
