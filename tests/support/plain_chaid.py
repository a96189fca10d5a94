"""CHAID written for clarity alone: every test is worked out afresh from the rows.

A column is its kind and an array of floats, with NaN for a blank. A group is a list of categories, with −1 for blank.
"""

import math
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special, stats

TIE = 1e-9
STEPS, WEIGHTS = np.polynomial.legendre.leggauss(100)


class Found(NamedTuple):
    statistic: float
    freedom: int
    log_p: float


def log_of_tail(plain, log_density, start):
    """Take the logarithm of SciPy's tail. Where that underflows, integrate the density relative to its first value."""
    if plain > 1e-280:
        return math.log(plain)
    first = log_density(start)
    scale = start * 1e-4 / (first - log_density(start * 1.0001))
    growth = (STEPS + 1) * 40 * scale / start  # x grows geometrically, as the F tail falls only by a power
    return first + math.log(40 * scale * WEIGHTS @ np.exp(log_density(start * np.exp(growth)) - first + growth))


def log_chi_square(statistic, freedom):
    return log_of_tail(special.chdtrc(freedom, statistic), lambda x: stats.chi2.logpdf(x, freedom), statistic)


def log_f(statistic, *freedoms):
    return log_of_tail(special.fdtrc(*freedoms, statistic), lambda x: stats.f.logpdf(x, *freedoms), statistic)


def pearson(parts, y, weights):
    table = np.array([np.bincount(y[rows], weights[rows], y.max() + 1) for rows in parts])
    table = table[:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic, freedom = ((table - expected) ** 2 / expected).sum(), (len(parts) - 1) * (table.shape[1] - 1)
    return Found(statistic, freedom, log_chi_square(statistic, freedom) if freedom else 0.0)


def analysis_of_variance(parts, y, weights):
    sizes = np.array([weights[rows].sum() for rows in parts])
    means = np.array([weights[rows] @ y[rows] for rows in parts]) / sizes
    between = sizes @ (means - sizes @ means / sizes.sum()) ** 2
    within = sum(weights[rows] @ (y[rows] - mean) ** 2 for rows, mean in zip(parts, means, strict=True))
    freedoms = len(parts) - 1, sizes.sum() - len(parts)
    if freedoms[1] <= 0:
        return Found(0.0, freedoms[0], 0.0)
    statistic = between / freedoms[0] / (max(within, 1e-13 * between) / freedoms[1])
    return Found(statistic, freedoms[0], log_f(statistic, *freedoms))


def ways_to_merge(c, r, kind, has_blanks):
    if kind == "nominal":
        return sum((-1) ** i * math.comb(r, i) * (r - i) ** c for i in range(r)) // math.factorial(r)
    return math.comb(c - 2, r - 2) + r * math.comb(c - 2, r - 1) if has_blanks else math.comb(c - 1, r - 1)


def categories(kind, values, weights, max_bins):
    """Number a column's categories. Each bin ends where the running weight is nearest to a multiple of its share."""
    is_known = values == values
    distinct, codes = np.unique(values[is_known], return_inverse=True)
    if kind == "continuous" and len(distinct) > max_bins:
        running = np.bincount(codes, weights[is_known]).cumsum()
        ends = {abs(running[:-1] - i * running[-1] / max_bins).argmin() for i in range(1, max_bins)}
        codes = np.searchsorted(sorted(ends), codes)
    numbered = np.full(len(values), -1)
    numbered[is_known] = codes
    return numbered


def merge(kind, codes, rows, compare, alpha, least):
    """Return the rows of each group that is left."""
    groups = [(code,) for code in np.unique(codes[rows])]
    rows_of = cache(lambda group: rows[np.isin(codes[rows], group)])
    log_p = cache(lambda one, other: compare([rows_of(one), rows_of(other)]).log_p)

    def likest(among=None):
        pairs = [
            (groups[i], groups[j])
            for i, j in combinations(range(len(groups)), 2)
            if (kind == "nominal" or j == i + 1 or groups[i] == (-1,)) and among in (None, groups[i], groups[j])
        ]
        highest = max(log_p(*pair) for pair in pairs)
        return next(pair for pair in pairs if log_p(*pair) >= highest - TIE)

    def join(one, other):
        stays, goes = (other, one) if kind != "nominal" and one == (-1,) else (one, other)
        groups[groups.index(stays)] = stays + goes
        groups.remove(goes)

    while len(groups) > 1 and log_p(*(pair := likest())) > math.log(alpha):
        join(*pair)
    while len(groups) > 1 and len(rows_of(smallest := min(groups, key=lambda group: len(rows_of(group))))) < least:
        join(*likest(smallest))
    return list(map(rows_of, groups))


def plain_chaid(columns, y, weights, settings):
    """Map each node's set of rows to its column and its test with the adjusted p, or to None for a leaf.

    `weights` are counts, `y` holds floats or the numbers of classes, and `settings` are an estimator's parameters.
    """
    coded = [(kind, categories(kind, values, weights, settings["max_bins"])) for kind, values in columns]
    nodes, stack = {}, [(np.arange(len(y)), 0)]

    def compare(parts):
        return (analysis_of_variance if y.dtype.kind == "f" else pearson)(parts, y, weights)

    while stack:
        rows, depth = stack.pop()
        nodes[frozenset(rows.tolist())], tried = None, []
        if depth == settings["max_depth"] or len(rows) < settings["min_samples_split"] or np.ptp(y[rows]) == 0:
            continue
        for column, (kind, codes) in enumerate(coded):
            parts = merge(kind, codes, rows, compare, settings["alpha_merge"], settings["min_samples_leaf"])
            if len(parts) > 1:
                found, ways = compare(parts), ways_to_merge(len({*codes[rows]}), len(parts), kind, -1 in codes[rows])
                tried.append((found.log_p + math.log(ways), column, found, parts))
        least = min((each[0] for each in tried), default=math.inf)
        if tried and min(least, 0) <= math.log(settings["alpha_split"]):
            _, column, found, parts = next(each for each in tried if each[0] <= least + TIE)
            nodes[frozenset(rows.tolist())] = column, found._replace(log_p=min(least, 0))
            stack += [(part, depth + 1) for part in parts]
    return nodes
