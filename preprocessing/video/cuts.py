"""Finds cuts: PySceneDetect's adaptive detector, a second opinion that allows for motion, and a veto on flashes.

The adaptive detector compares colours, so it misses cuts amid fast motion, in the dark and in black and white.
Its content detector finds more of those, but also takes a shaking camera for a cut.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import chain, repeat
from statistics import fmean
from typing import Literal

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from scenedetect import AdaptiveDetector, ContentDetector, FrameTimecode, SceneDetector

from .reader import THUMBNAIL, VideoFrame

Method = Literal["combined", "adaptive", "content", "none"]

_REACH = 3  # frames either side of a cut that are looked at; anything this short is a flash, not a shot
_LEAST_CHANGE = 0.12  # of the pattern of light, where 1 is two unrelated pictures
_OVER_NEIGHBOURS = 3.0
_RATE = Fraction(25)  # the detectors only count frames; times come from the frames themselves
_BLACK = 8  # bars are no brighter
_GRID = np.mgrid[: THUMBNAIL[1], : THUMBNAIL[0]][::-1].transpose(1, 2, 0).astype(np.float32)


@dataclass(eq=False)
class _Glimpse:
    """What is kept of a frame to compare it with its neighbours."""

    pixels: np.ndarray
    before: np.ndarray = field(repr=False)  # the previous frame's

    @cached_property
    def step(self) -> float:
        return _distance(self.pixels, self.before)

    @cached_property
    def change(self) -> float:
        """How much the pattern of light differs from the previous frame's, whatever its brightness and motion."""
        earlier, later = _patterns(self.before, self.pixels)
        change = _unlikeness(earlier, later)
        if change < _LEAST_CHANGE / 4:
            return change
        flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        flow.setFinestScale(0)
        flow.setPatchSize(12)
        flow.setPatchStride(6)
        target, source = (np.clip(50 * pattern + 128, 0, 255).astype(np.uint8) for pattern in (later, earlier))
        places = _GRID + flow.calc(target, source, np.empty(0, np.float32))
        moved = cv2.remap(earlier, places, np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return min(change, _unlikeness(moved, later))


def mark_cuts(frames: Iterable[VideoFrame], method: Method = "combined") -> Iterator[tuple[VideoFrame, bool]]:
    """Each frame, and whether a cut comes just before it."""
    if method == "none":
        yield from zip(frames, repeat(False))
        return
    detector: SceneDetector = {
        "combined": lambda: AdaptiveDetector(min_scene_len=0, min_content_val=27),
        "adaptive": AdaptiveDetector,
        "content": ContentDetector,
    }[method]()
    delay = max(_REACH, detector.event_buffer_length)
    reformatter, proposed, last_cut = VideoReformatter(), set(), 0
    waiting: deque[VideoFrame] = deque()
    glimpses: deque[_Glimpse] = deque(maxlen=delay + _REACH + 2)
    for frame in chain(frames, [None]):
        if frame:
            pixels = frame.thumbnail(reformatter)
            waiting.append(frame)
            glimpses.append(_Glimpse(pixels, glimpses[-1].pixels if glimpses else pixels))
            proposed |= {cut.frame_num for cut in detector.process_frame(FrameTimecode(frame.index, _RATE), pixels)}
        while len(waiting) > (delay if frame else 0):
            place, oldest = len(glimpses) - len(waiting), waiting.popleft()
            is_cut = oldest.index in proposed
            if method == "combined":
                too_soon = oldest.index - last_cut <= (_REACH if last_cut else 0)
                is_cut = not too_soon and _is_cut(list(glimpses), place, is_cut)
            last_cut = oldest.index if is_cut else last_cut
            yield oldest, is_cut


def _is_cut(glimpses: Sequence[_Glimpse], place: int, proposed: bool) -> bool:
    this, last = glimpses[place], glimpses[place - 1]
    earlier, later = glimpses[max(0, place - 1 - _REACH) : place - 1], glimpses[place + 1 : place + 1 + _REACH]
    if not proposed:
        neighbours = [*earlier[-1:], last, *later[:2]]
        # The first test only saves time: few frames pass it.
        if this.step < 1 + 1.25 * fmean(glimpse.step for glimpse in neighbours) or this.change < _LEAST_CHANGE:
            return False
        if this.change < _LEAST_CHANGE + _OVER_NEIGHBOURS * fmean(glimpse.change for glimpse in neighbours):
            return False
    # After a flash, the picture comes back.
    across = [*((other, this) for other in earlier), *((last, other) for other in later)]
    return all(_distance(one.pixels, other.pixels) > this.step / 2 for one, other in across)


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    return cv2.norm(one, other, cv2.NORM_L1) / one.size


def _patterns(*pictures: np.ndarray) -> list[np.ndarray]:
    """Without black bars, which all frames share, and with a mean of 0 and a variance near 1, unless flat."""
    greys = [cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) for picture in pictures]
    left, top, width, height = cv2.boundingRect((np.maximum(*greys) > _BLACK).astype(np.uint8))
    if width * height > greys[0].size / 4:
        greys = [cv2.resize(grey[top : top + height, left : left + width], THUMBNAIL) for grey in greys]
    roots = [np.sqrt(grey, dtype=np.float32) for grey in greys]
    return [(root - root.mean()) / np.sqrt(root.var() + 0.02) for root in roots]


def _unlikeness(one: np.ndarray, other: np.ndarray) -> float:
    return cv2.norm(one, other, cv2.NORM_L2SQR) / (2 * one.size)
