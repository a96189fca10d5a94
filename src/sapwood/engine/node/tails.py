"""Find the logarithm of a p-value, which itself underflows in a table of a few thousand rows.

The series and continued fractions are those of Abramowitz and Stegun (6.5.29, 6.5.31, 26.5.8), by Lentz's method.
"""

import math

from sapwood.engine.compiler.kernels import inline, routine

_PRECISION, _TINY, _MOST_TERMS = 1e-14, 1e-300, 100_000
_HALF_LOG_TAU = math.log(math.tau) / 2


@routine
def _log_gamma(x: float) -> float:
    """Return ln Γ(x) by Stirling's series. Numba's own would need a library that kernels do not link."""
    product = 1.0
    while x < 12:
        product, x = product * x, x + 1
    square = x * x
    series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / 1680 / square) / square) / square) / x
    return (x - 0.5) * math.log(x) - x + _HALF_LOG_TAU + series - math.log(product)


@inline
def _next_ratios(top: float, bottom: float, upper: float, lower: float) -> tuple[float, float]:
    """Take in one more term of a continued fraction. Its value is then multiplied by both results."""
    upper, lower = bottom + top / upper, bottom + top * lower
    return upper if abs(upper) > _TINY else _TINY, 1 / (lower if abs(lower) > _TINY else _TINY)


@routine
def log_chi_square_tail(statistic: float, freedom: float) -> float:
    """Return the logarithm of the chance of a chi-square at least this large."""
    a, x = freedom / 2, statistic / 2
    if a <= 0 or x <= 0:
        return 0.0
    log_front = a * math.log(x) - x - _log_gamma(a)
    if x < a + 1:
        total = term = 1 / a
        while term > total * _PRECISION:
            a += 1
            term *= x / a
            total += term
        return math.log(1 - total * math.exp(log_front))
    divisor, upper, lower = x + 1 - a, x + 1 - a, 0.0
    for n in range(1, _MOST_TERMS):
        upper, lower = _next_ratios(n * (a - n), x + 2 * n + 1 - a, upper, lower)
        divisor *= upper * lower
        if abs(upper * lower - 1) < _PRECISION:
            break
    return log_front - math.log(divisor)


@routine
def _log_beta_below(a: float, b: float, x: float, rest: float) -> float:
    """Return the logarithm of the regularised incomplete beta function, for an `x` below the mean. `rest` is 1 − x."""
    divisor, upper, lower = 1.0, 1.0, 0.0
    for n in range(1, _MOST_TERMS):
        m = n >> 1
        top = (-(a + m) * (a + b + m) if n & 1 else m * (b - m)) * x / ((a + n - 1) * (a + n))
        upper, lower = _next_ratios(top, 1.0, upper, lower)
        divisor *= upper * lower
        if n & 1 and abs(upper * lower - 1) < _PRECISION:
            break
    log_front = a * math.log(x) + b * math.log(rest) + _log_gamma(a + b) - _log_gamma(a) - _log_gamma(b)
    return log_front - math.log(a * divisor)


@routine
def log_f_tail(between: float, within: float, freedom: float, freedom_within: float) -> float:
    """Return the logarithm of the p of an analysis of variance, given its two sums of squares."""
    if between <= 0 or freedom <= 0 or freedom_within <= 0:
        return 0.0
    a, b, x, rest = freedom_within / 2, freedom / 2, within / (within + between), between / (within + between)
    if x < (a + 1) / (a + b + 2):
        return _log_beta_below(a, b, x, rest)
    return math.log(1 - math.exp(_log_beta_below(b, a, rest, x)))
