"""Tests of paired differences, for all pairs of runs at once.

A difference is the mean of row-by-row differences, with a sandwich error over clusters. Few or uneven clusters make
that error too small, so it has Bell and McCaffrey's correction (CR2) and their degrees of freedom.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.sandwich_covariance import S_crosssection
from statsmodels.tools.grouputils import group_sums

ALPHA, POWER = 0.05, 0.8
_NO_SPREAD = 1e-12  # of the two runs' own variances: what is left of them is rounding


class Tests(NamedTuple):
    """An entry for each pair, or NaN where there is none to give."""

    difference: np.ndarray
    stderr: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p: np.ndarray
    detectable: np.ndarray  # the true difference that this test would find four times in five
    clusters: int
    freedom: float


def paired_tests(
    values: np.ndarray, groups: Sequence[np.ndarray], clusters: np.ndarray, shots: np.ndarray, pairs: np.ndarray
) -> Tests:
    """`values` has a column for each run, and `pairs` a row of two columns' numbers. No group may be empty."""
    first, second = pairs.T
    means = np.mean([values[group].mean(0) for group in groups], 0)
    difference, count = means[first] - means[second], len(np.unique(clusters[np.any(groups, 0)]))
    leverages = [np.bincount(clusters, group) / group.sum() for group in groups]
    if max(leverage.max() for leverage in leverages) == 1:  # a group within one cluster shows no spread
        none = np.full(len(pairs), np.nan)
        return Tests(difference, none, none, none, none, none, count, np.nan)
    shares = np.zeros(values.shape)
    for group, leverage in zip(groups, leverages, strict=True):
        weights = 1 / (len(groups) * group.sum() * np.sqrt(1 - leverage[clusters[group]]))
        shares[group] = (values[group] - values[group].mean(0)) * weights[:, None]
    covariance = S_crosssection(shares, clusters)
    own = covariance[first, first] + covariance[second, second]
    variance = own - 2 * covariance[first, second]
    stderr = np.sqrt(np.where(variance > _NO_SPREAD * own, variance, np.nan))
    freedom = _degrees_of_freedom(leverages, [int(group.sum()) for group in groups])
    by_t = 2 * special.stdtr(freedom, -np.abs(difference) / stderr)
    p = np.maximum(by_t, _least_p(values, groups, shots, pairs))
    if (is_even := np.isnan(stderr)).any():  # with no spread to go by, there are only the clusters' signs
        p[is_even] = _least_p(values, groups, clusters, pairs[is_even])
    reach = special.stdtrit(freedom, 1 - ALPHA / 2) * stderr
    # Where the floor under p decides, the interval must not say otherwise.
    low = np.where(p >= ALPHA, np.minimum(difference - reach, 0), difference - reach)
    high = np.where(p >= ALPHA, np.maximum(difference + reach, 0), difference + reach)
    detectable = reach + special.stdtrit(freedom, POWER) * stderr
    return Tests(difference, stderr, low, high, p, detectable, count, freedom)


def _degrees_of_freedom(leverages: Sequence[np.ndarray], sizes: Sequence[int]) -> float:
    """Satterthwaite's, for independent rows of equal variance.

    The clusters' corrected sums then have the covariance diag(d) - VV', and no square matrix of clusters is needed.
    """
    diagonal = sum(h / (1 - h) / size for h, size in zip(leverages, sizes, strict=True))
    v = np.stack([h / np.sqrt((1 - h) * size) for h, size in zip(leverages, sizes, strict=True)], 1)
    lengths = np.square(v).sum(1)
    squares = np.sum(diagonal**2 - 2 * diagonal * lengths) + np.square(v.T @ v).sum()
    return float(np.sum(diagonal - lengths) ** 2 / squares)


def _least_p(values: np.ndarray, groups: Sequence[np.ndarray], units: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """If two runs differ in k units, chance alone has all k favour one run with probability 2 / 2**k."""
    weights = sum(group / group.sum() for group in groups)
    totals = np.ascontiguousarray(group_sums(np.nan_to_num(values) * np.reshape(weights, (-1, 1)), units).T)
    differing = [np.count_nonzero(np.abs(totals[first] - totals[second]) > 1e-13) for first, second in pairs]
    return np.minimum(1, np.exp2(1.0 - np.array(differing)))


def discordant_counts(hits: np.ndarray) -> np.ndarray:
    """At [i, j], the rows that have 1 in column i and 0 in column j."""
    return np.rint(hits.T @ (1 - hits)).astype(int)


@cache
def exact_mcnemar(only_first: int, only_second: int) -> float:
    return float(mcnemar([[0, only_first], [only_second, 0]], exact=True).pvalue)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """NaN is no test: it stays, and does not count."""
    adjusted = np.array(p_values, float)
    if (tested := ~np.isnan(adjusted)).any():
        adjusted[tested] = multipletests(adjusted[tested], method="holm")[1]
    return adjusted
