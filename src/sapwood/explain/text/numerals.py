"""Numbers, shares and counts in words, with no more digits than they need."""

import math

_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-4, 1e16  # as in `repr`, numbers outside these take an exponent
_INEXACT_SHARES = {"0%": "<1%", "100%": ">99%", "nan%": "an unknown share"}


def word_number(number: float, margin: float = 0.0, decimals: int = 0) -> str:
    """The number with the fewest decimals, from `decimals` up, that move it by less than `margin` or not at all.

    >>> word_number(1 / 3, margin=0.001), word_number(1.5e-6, margin=4e-7), word_number(7, decimals=2)
    ('0.333', '1.5e-06', '7.00')
    """
    if not math.isfinite(number):
        return str(number)
    text = f"{number:z.{decimals}f}"
    if abs(number) < _LARGEST_PLAIN and is_near(float(text), number, margin):
        return text
    form, digits = ("f", decimals + 1) if _SMALLEST_PLAIN <= abs(number) < _LARGEST_PLAIN else ("e", 0)
    while not is_near(float(text := f"{number:.{digits}{form}}"), number, margin):
        digits += 1
    return text


def word_fixed(number: float, decimals: int) -> str:
    """The number with exactly these decimals, before an exponent if it is huge.

    >>> word_fixed(2 / 3, 2), word_fixed(1.7e308, 2)
    ('0.67', '1.70e+308')
    """
    return f"{number:.{decimals}{'f' if abs(number) < _LARGEST_PLAIN else 'e'}}"


def word_mean(mean: float, spread: float = math.inf) -> str:
    """A predicted number to about four digits, and more if the target's `spread` is small beside it.

    >>> word_mean(49 / 48), word_mean(1e9 + 0.25, spread=0.1)
    ('1.021', '1000000000.25')
    """
    return word_number(mean, margin=min(abs(mean), spread) / 2000)


def word_alike(numbers: list[float]) -> list[str]:
    """Numbers that are read together, all with the same decimals: about four digits, and more if they differ little.

    >>> word_alike([1.0, 0.5, 49 / 54]), word_alike([11.0, 30.0])
    (['1.000', '0.500', '0.907'], ['11', '30'])
    """
    finite = [number for number in numbers if math.isfinite(number)] or [0.0]
    largest, extent = max(map(abs, finite)), (max(finite) - min(finite)) or math.inf
    if not _SMALLEST_PLAIN <= largest < _LARGEST_PLAIN:
        return [word_mean(number, extent) for number in numbers]
    first = math.floor(math.log10(max(min(largest, 10 * extent), largest / 1e9)))
    decimals = 3 - first
    # The smallest keeps two digits, unless it is only a rounding error beside the rest.
    smallest = min(abs(number) for number in finite if abs(number) > largest / 1e7)
    decimals = max(decimals, 1 - math.floor(math.log10(smallest)), 0)
    decimals = needed_decimals(finite, decimals)
    return [f"{number:z.{decimals}f}" for number in numbers]


def needed_decimals(numbers: list[float], decimals: int) -> int:
    """These decimals, less the last ones if they would be zeros in every number."""
    while decimals and all(round(number, decimals - 1) == round(number, decimals) for number in numbers):
        decimals -= 1
    return decimals


def word_share(share: float) -> str:
    """A whole percentage, which is 0% or 100% only when that is exact.

    >>> word_share(49 / 54), word_share(0.999)
    ('91%', '>99%')
    """
    text = f"{share:.0%}"
    return text if share in (0, 1) else _INEXACT_SHARES.get(text, text)


def word_error(error: float) -> str:
    """Four digits, with their zeros, so that a column of errors lines up."""
    if not math.isfinite(error):
        return "n/a"
    return f"{error:,.0f}" if 999.9 < error < 1e9 or not error else f"{error:#.4g}"


def word_score(measure: str, score: float) -> str:
    """A score as the terminal and the report both show it. One that the rows cannot give is blank.

    >>> word_score("accuracy", 0.99999), word_score("auc", 0.5), word_score("rmse", 12.5)
    ('99.9%', '0.500', '12.50')
    """
    if math.isnan(score):
        return ""
    if measure == "accuracy":
        return f"{min(score, 0.999) if score < 1 else score:.1%}"
    return word_error(score) if measure in ("rmse", "mae") or abs(score) > 1e6 else f"{score:z.3f}"


def word_count(count: int, one: str, many: str | None = None) -> str:
    """A number of things.

    >>> word_count(1, "tree"), word_count(1200, "leaf", "leaves")
    ('1 tree', '1,200 leaves')
    """
    return f"1 {one}" if count == 1 else f"{count:,} {many or one + 's'}"


def word_rows(n_rows: int) -> str:
    """A number of rows.

    >>> word_rows(1), word_rows(1309)
    ('1 row', '1,309 rows')
    """
    return word_count(n_rows, "row")


def is_near(rounded: float, number: float, margin: float) -> bool:
    return rounded == number or abs(rounded - number) < margin  # strictly: a training value may lie on the margin


def word_rate(rate: float) -> str:
    """A percentage with two digits or more, so that the rates of a rare class can be told apart.

    >>> word_rate(0.254), word_rate(0.0231), word_rate(0.00042)
    ('25%', '2.3%', '0.042%')
    """
    return f"{rate:.{-math.floor(math.log10(rate)) - 1}%}" if 1e-8 < rate < 0.0995 else word_share(rate)


def word_points(move: float) -> str:
    """A change in a probability, with its sign."""
    return f"{'−' if move < 0 else '+'}{100 * abs(move):.1f} points"


def word_p(log_p: float) -> str:
    """A p-value from its logarithm, however small.

    >>> word_p(math.log(0.0312)), word_p(-1000)
    ('0.0312', '5.1e-435')
    """
    if log_p >= math.log(_SMALLEST_PLAIN):
        return f"{math.exp(log_p):.3g}"
    power = math.floor(log_p / math.log(10))
    digits, carried = f"{math.exp(log_p - power * math.log(10)):.1e}".split("e")
    return f"{digits}e{power + int(carried)}"
