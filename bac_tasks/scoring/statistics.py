"""Estimates whose standard errors allow for related observations, such as the questions of one shot.

Each statistic is linearised: every observation gets its share of the estimate's error, shares are summed within
a cluster, and the clusters are taken as independent. For a mean this is the usual sandwich estimator, with the
G / (G - 1) correction for G clusters.
"""

from collections.abc import Hashable, Mapping, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel


class Estimate(BaseModel, frozen=True):
    value: float | None  # None where it is undefined, as for a group with nothing in it
    stderr: float | None  # None with fewer than two clusters
    count: int

    def scaled(self, factor: float) -> "Estimate":
        value, stderr = (None if number is None else number * factor for number in (self.value, self.stderr))
        return Estimate(value=value, stderr=stderr, count=self.count)


class Interval(BaseModel, frozen=True):
    """A percentage with its 95% interval."""

    value: float | None
    low: float = 0
    high: float = 100
    count: int


def named_partial(metrics: Mapping[str, Estimate], is_partial: bool) -> dict[str, Estimate]:
    """After failures the names start with `partial_`, so that no reader takes a part for the whole."""
    return {f"partial_{name}" if is_partial else name: estimate for name, estimate in metrics.items()}


def share_interval(hits: Sequence[bool], clusters: Sequence[Hashable]) -> Interval:
    """Wilson's interval, which holds for few observations and for shares near 0 or 1.

    Related observations count for as many independent ones as would give their clustered error; if that cannot be
    told, for one a cluster.
    """
    estimate, count = mean(hits, clusters), len(clusters)
    if estimate.value is None:
        return Interval(value=None, count=0)
    share, least = estimate.value, len(set(clusters))
    size = min(max(share * (1 - share) / estimate.stderr**2, least), count) if estimate.stderr else least
    z = NormalDist().inv_cdf(0.975)
    centre, reach = share + z**2 / (2 * size), z * np.sqrt(share * (1 - share) / size + z**2 / (4 * size**2))
    low, high = (float(np.clip(100 * (centre + side * reach) / (1 + z**2 / size), 0, 100)) for side in (-1, 1))
    return Interval(value=100 * share, low=low, high=high, count=count)


def mean(values: ArrayLike, clusters: Sequence[Hashable], where: ArrayLike | None = None) -> Estimate:
    """The mean of `values`, or of those that `where` selects."""
    return mean_of_groups(values, clusters, [np.ones(len(clusters), bool) if where is None else where])


def mean_of_groups(values: ArrayLike, clusters: Sequence[Hashable], groups: Sequence[ArrayLike]) -> Estimate:
    """The unweighted mean of the means of disjoint `groups`, each a mask. They may share clusters."""
    numbers, masks = np.asarray(values, float), [np.asarray(group, bool) for group in groups]
    used = np.logical_or.reduce(masks)
    if not all(mask.any() for mask in masks):
        return Estimate(value=None, stderr=None, count=int(used.sum()))
    means = [numbers[mask].mean() for mask in masks]
    shares = np.zeros(len(numbers))
    for mask, group_mean in zip(masks, means, strict=True):
        shares[mask] = (numbers[mask] - group_mean) / mask.sum() / len(masks)
    ids = _numbered(clusters)
    # A group within one cluster shows no spread, which is not the same as having none.
    measurable = all(len(np.unique(ids[mask])) > 1 for mask in masks)
    stderr = _clustered_error(shares[used], ids[used]) if measurable else None
    return Estimate(value=float(np.mean(means)), stderr=stderr, count=int(used.sum()))


def spearman(xs: ArrayLike, ys: ArrayLike, clusters: Sequence[Hashable]) -> Estimate:
    """Spearman's rank correlation, with tied values sharing their mean rank."""
    x, y, count = np.asarray(xs, float), np.asarray(ys, float), len(clusters)
    if len(np.unique(x)) < 2 or len(np.unique(y)) < 2:
        return Estimate(value=None, stderr=None, count=count)
    u, v = (0.5 - _mean_above(values, np.ones(count)) for values in (x, y))  # centred ranks
    spread_u, spread_v = np.mean(u * u), np.mean(v * v)
    rho = np.mean(u * v) / np.sqrt(spread_u * spread_v)
    # An observation counts through its own ranks, and by raising the ranks of those above it.
    on_covariance = u * v + _mean_above(x, v) + _mean_above(y, u)
    on_spreads = (u * u + 2 * _mean_above(x, u)) / spread_u + (v * v + 2 * _mean_above(y, v)) / spread_v
    influence = on_covariance / np.sqrt(spread_u * spread_v) - rho / 2 * on_spreads
    stderr = _clustered_error((influence - influence.mean()) / count, _numbered(clusters))
    return Estimate(value=float(rho), stderr=stderr, count=count)


def _mean_above(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each value, the weights of all larger values and half those of equal ones, over the count."""
    _, level = np.unique(values, return_inverse=True)
    at_level = np.bincount(level, weights)
    return (at_level.sum() - np.cumsum(at_level) + at_level / 2)[level] / len(values)


def _numbered(clusters: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(cluster, len(numbers)) for cluster in clusters], int)


def _clustered_error(shares: np.ndarray, ids: np.ndarray) -> float | None:
    count = len(np.unique(ids))
    return float(np.sqrt(count / (count - 1) * np.sum(np.bincount(ids, shares) ** 2))) if count > 1 else None
