"""Long drawn videos with known events. Each event has an opposite that is the same frames in reverse."""

from itertools import pairwise
from random import Random

import cv2
import numpy as np

from bac_preprocessing.describing.subtitles import clock
from bac_tasks.shots import Event
from tests.support.video import backdrop, write_video

SIDE, FPS, LASTS = 144, 2, 8
COLOURS = {"red": (230, 30, 30), "blue": (30, 60, 235), "yellow": (250, 230, 20)}
# Where a thing starts and ends, in shares of the picture.
PATHS = {"moves from left to right": ((0.15, 0.5), (0.85, 0.5)), "rises": ((0.5, 0.85), (0.5, 0.15))}
PATHS |= {
    opposite: PATHS[name][::-1] for name, opposite in zip(PATHS, ("moves from right to left", "falls"), strict=True)
}


def write_long_video(path, seconds, seed):
    """Its events, which are also written beside it as subtitles. Between them, such things also just stand there."""
    random, things, events, time = Random(seed), [], [], 0
    while (time := time + random.randint(24, 56)) < seconds - LASTS:
        colour, shape, action = (random.choice(list(choices)) for choices in (COLOURS, ("ball", "box"), PATHS))
        drift = np.array([random.uniform(-0.08, 0.08) for _ in range(2)])
        things.append((time, colour, shape, *(np.array(PATHS[action]) + drift)))
        events.append(Event(time=time, text=f"A {colour} {shape} {action}."))
    for earlier, later in pairwise(events):
        if later.time - earlier.time > 40:
            place = np.array([random.uniform(0.2, 0.8) for _ in range(2)])
            things.append(
                (
                    (earlier.time + later.time) / 2,
                    random.choice(list(COLOURS)),
                    random.choice(["ball", "box"]),
                    place,
                    place,
                )
            )
    scenery = backdrop(seed, (4 * SIDE, SIDE)) // 3 + 60

    def frame(now):
        pixels = np.roll(scenery, int(2 * now), 1)[:, :SIDE].copy()
        pixels[:4, : int(now) % SIDE] = 255 - int(now) // SIDE  # a clock, so that no two seconds look the same
        for time, colour, shape, start, end in things:
            if abs(share := (now - time) / LASTS) <= 0.5:
                x, y = ((start + (end - start) * (share + 0.5)) * SIDE).astype(int).tolist()
                if shape == "ball":
                    cv2.circle(pixels, (x, y), 20, COLOURS[colour], -1, cv2.LINE_AA)
                else:
                    cv2.rectangle(pixels, (x - 18, y - 18), (x + 18, y + 18), COLOURS[colour], -1)
        return pixels

    times = [index / FPS for index in range(seconds * FPS)]
    write_video(path, map(frame, times), times=times)
    cues = (
        f"{at}\n{clock(e.time - 2, ',')} --> {clock(e.time + 2, ',')}\n{e.text}\n\n" for at, e in enumerate(events, 1)
    )
    path.with_suffix(".srt").write_text("".join(cues))
    return events


def found_events(captions, events, tolerance=8):
    """How many events have a caption of their own that is near enough and has exactly their words."""
    unused = list(captions)
    for event in events:
        same = (c for c in unused if abs(c.time - event.time) <= tolerance and c.text.lower() == event.text.lower())
        if hit := next(same, None):
            unused.remove(hit)
    return len(captions) - len(unused)
