"""Composes news programmes from the portraits: faces, lower thirds, a station mark, subtitles and speech."""

from itertools import count
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from bac_preprocessing.describing.subtitles import clock
from bac_tasks.shots.dataset import all_splits
from tests.support.faces import PORTRAIT, portraits
from tests.support.video import backdrop, write_video

SIZE, FPS = (512, 288), 8
_FONT = Path(get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf")


class Scene(NamedTuple):
    people: tuple[int, ...]  # places among the portraits, from left to right
    said: str = ""  # a cue for each line
    shown: tuple[str, ...] = ()  # a lower third's lines
    seconds: float = 4


def write_programme(path, scenes, mark="KESTREL NEWS", subtitles=".srt", **options):
    frames = (frame for seed, scene in enumerate(scenes) for frame in _frames(seed, scene, mark))
    write_video(path, frames, times=(index / FPS for index in count()), **options)
    cues, start = [], 0
    for scene in scenes:
        lines = scene.said.splitlines()
        borders = start + 0.2 + (scene.seconds - 0.5) * np.cumsum([0, *map(len, lines)]) / max(1, sum(map(len, lines)))
        cues += zip(borders, borders[1:], lines, strict=False)
        start += scene.seconds
    if subtitles and cues:
        blocks = (f"{at}\n{clock(a, ',')} --> {clock(b, ',')}\n{text}\n\n" for at, (a, b, text) in enumerate(cues, 1))
        path.with_suffix(subtitles).write_text("".join(blocks), encoding="utf-8")
    return path


def _frames(seed, scene, mark):
    clean = Image.fromarray(backdrop(seed, SIZE))
    for place, person in enumerate(scene.people):
        centre = SIZE[0] * (place + 0.5) / len(scene.people)
        clean.paste(Image.fromarray(portraits()[person]), (round(centre - PORTRAIT / 2), 30))
    ImageDraw.Draw(clean).text(
        (SIZE[0] - 8, 278), mark, "white", ImageFont.truetype(_FONT, 13), "rs", stroke_width=1, stroke_fill="black"
    )
    captioned = clean.copy()
    pen = ImageDraw.Draw(captioned)
    for row, line in enumerate(scene.shown):
        pen.rectangle([20, 200 + 28 * row, 340, 228 + 28 * row], "#14285a")
        pen.text((30, 204 + 28 * row), line, "white", ImageFont.truetype(_FONT, 13 if row else 19))
    for index in range(round(scene.seconds * FPS)):
        yield np.asarray(captioned if 0.4 <= index / FPS <= 3.6 else clean)


def with_sound(video, sound, out, codec="aac"):
    """`sound` is a file."""
    with av.open(str(video)) as pictures, av.open(str(sound)) as heard, av.open(str(out), "w") as both:
        copied = both.add_stream_from_template(pictures.streams.video[0])
        encoded = both.add_stream(codec, rate=heard.streams.audio[0].rate, layout="mono")
        for packet in pictures.demux(video=0):
            if packet.size:
                packet.stream = copied
                both.mux(packet)
        for frame in [*heard.decode(audio=0), None]:
            both.mux(encoded.encode(frame))
    return out


def portraits_of(dataset, clip, scenes):
    """Which portrait each anonymous person of a clip is, by where and when their first box is."""
    ends, found = np.cumsum([scene.seconds for scene in scenes]), {}
    for shot in (shot for split in all_splits(dataset) for shot in split.shots.values() if shot.clip == clip):
        for frame in shot.frames:
            people = scenes[int(np.searchsorted(ends, frame.time + 0.01))].people
            for box in frame.boxes:
                found.setdefault(box.person, people[int((box.x1 + box.x2) / 2 / SIZE[0] * len(people))])
    return found
