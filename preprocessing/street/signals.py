"""Steady values and tags from noisy ones."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import TypeVar

import numpy as np
from scipy.ndimage import median_filter

Tag = TypeVar("Tag", bound=Hashable)


def fitted(times: np.ndarray, values: np.ndarray, deviation: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's value and rate, by a line through the rows near it. That holds at a track's ends and gaps."""
    if len(times) < 2:
        return values, np.zeros_like(values)
    step = float(np.median(np.diff(times)))
    deviation = max(deviation, step)
    reach = min(int(3 * deviation / step) + 1, len(times))
    near = np.arange(len(times))[:, None] + np.arange(-reach, reach + 1)
    exists, near = (near >= 0) & (near < len(times)), near.clip(0, len(times) - 1)
    gaps = times[near] - times[:, None]
    weights = np.exp(-0.5 * (gaps / deviation) ** 2) * exists
    weights /= weights.sum(1, keepdims=True)
    centre = (weights * gaps).sum(1, keepdims=True)
    slopes = weights * (gaps - centre) / np.maximum((weights * (gaps - centre) ** 2).sum(1, keepdims=True), 1e-6)
    around = values[near] - values[:, None]
    means, rates = (np.einsum("nk,nkd->nd", shares, around) for shares in (weights, slopes))
    return values + means - rates * centre, rates


def without_jumps(times: np.ndarray, values: np.ndarray, least: float) -> np.ndarray:
    """A step that is over `least` off the pace of those around it is a tracker's slip, and takes that pace."""
    if len(times) < 3:
        return values
    gaps, steps = np.diff(times)[:, None], np.diff(values, axis=0)
    excess = steps - gaps * median_filter(steps / gaps, (5, 1), mode="mirror")
    sizes = np.linalg.norm(excess, axis=1, keepdims=True)
    jumps = excess * (sizes > max(least, 5 * np.median(sizes)))  # to mend mere jitter would make the track drift
    return np.vstack([values[:1], values[1:] - jumps.cumsum(0)])


def steadied(tags: Sequence[Tag], shortest: int) -> list[Tag]:
    """Without runs of under `shortest`. The shortest goes first, to the longer of its neighbours."""
    runs = [(tag, len(list(same))) for tag, same in groupby(tags)]
    while len(runs) > 1 and runs[at := min(range(len(runs)), key=lambda at: runs[at][1])][1] < shortest:
        heir = max((other for other in (at - 1, at + 1) if 0 <= other < len(runs)), key=lambda other: runs[other][1])
        runs[at] = runs[heir][0], runs[at][1]
        near = slice(max(0, at - 1), at + 2)
        runs[near] = [(tag, sum(count for _, count in same)) for tag, same in groupby(runs[near], lambda run: run[0])]
    return [tag for tag, count in runs for _ in range(count)]
