"""Finds cuts: PySceneDetect's adaptive detector, a second opinion that allows for motion, and a veto on flashes.

The adaptive detector compares colours, so it misses cuts amid fast motion, in the dark and in black and white.
Its content detector finds more of those, but also takes a shaking camera for a cut.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import chain, pairwise, repeat
from statistics import fmean

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from scenedetect import AdaptiveDetector, ContentDetector, FrameTimecode, SceneDetector

from . import CutMethod
from .reader import THUMBNAIL, VideoFrame

_REACH = 3  # pictures either side of a cut that are looked at
_FLASH = 0.14  # seconds; anything shorter is not a shot
_REPEATS = 0.075  # seconds for which a picture may be repeated to fill a higher frame rate
_LEAST_CHANGE = 0.12  # of the pattern of light, where 1 is two unrelated pictures
_OVER_NEIGHBOURS = 3.0
_RATE = Fraction(25)  # the detectors only count frames; times come from the frames themselves
_BLACK = 8  # bars are no brighter
_GRID = np.mgrid[: THUMBNAIL[1], : THUMBNAIL[0]][::-1].transpose(1, 2, 0).astype(np.float32)


@dataclass(eq=False)
class _Glimpse:
    """What is kept of a frame to compare it with its neighbours."""

    time: float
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


def mark_cuts(frames: Iterable[VideoFrame], method: CutMethod = "combined") -> Iterator[tuple[VideoFrame, bool]]:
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
    proposed, last_cut = set[int](), -math.inf
    waiting: deque[tuple[int, list[VideoFrame]]] = deque()
    glimpses: deque[_Glimpse] = deque(maxlen=delay + _REACH + 2)
    for number, picture in enumerate(chain(_pictures(frames, _REPEATS if method == "combined" else 0), [None])):
        if picture:
            glimpses.append(picture[0])
            waiting.append((number, picture[1]))
            proposed |= {
                cut.frame_num for cut in detector.process_frame(FrameTimecode(number, _RATE), picture[0].pixels)
            }
        while len(waiting) > (delay if picture else 0):
            place, (oldest, (first, *repeats)) = len(glimpses) - len(waiting), waiting.popleft()
            is_cut = oldest in proposed
            if method == "combined":
                is_cut = oldest > 0 and first.time - last_cut > _FLASH and _is_cut(list(glimpses), place, is_cut)
            last_cut = first.time if is_cut else last_cut
            yield first, is_cut
            yield from zip(repeats, repeat(False))


def _pictures(frames: Iterable[VideoFrame], repeats: float) -> Iterator[tuple[_Glimpse, list[VideoFrame]]]:
    """Each picture with the frames that show it. Film at 60 frames a second would otherwise seem to move in jumps."""
    reformatter, current = VideoReformatter(), None
    for frame in frames:
        pixels = frame.thumbnail(reformatter)
        glimpse = _Glimpse(frame.time, pixels, current[0].pixels if current else pixels)
        # An encoder goes on refining a repeated picture, the more so after a large change.
        if current and frame.time - current[0].time < repeats and glimpse.step < 1 + min(current[0].step / 20, 1.5):
            current[1].append(frame)
            continue
        if current:
            yield current
        current = glimpse, [frame]
    if current:
        yield current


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
    went = [(other, this) for other, following in pairwise([*earlier, last]) if this.time - following.time < _FLASH]
    came = [(last, other) for other in later if other.time - this.time < _FLASH]
    return all(_distance(one.pixels, other.pixels) > this.step / 2 for one, other in went + came)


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
