"""Makes up all that the jobs in `benchmarks.jobs` read. No default of BAC's was chosen with these in view."""

import json
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image

from bac_tasks.shots import DatasetWriter
from bac_tasks.shots.jpeg import encode_frame
from bac_tasks.synth.dataset import draw_shot
from benchmarks.naming import programme
from tests.support.captioner import tiny_recipe
from tests.support.drives import scripted, write_table
from tests.support.events import write_long_video
from tests.support.faces import PORTRAIT, portraits, write_cast, write_film
from tests.support.news import write_programme
from tests.support.shots import PROVENANCE, box, make_shot
from tests.support.tiny_models import save_tiny_model
from tests.support.video import backdrop

HD, CROWD = (1920, 1080), 20
_SCENE = 6  # seconds
_SURNAMES = "Achebe Brandt Castillo Dubois Eriksen"
_NAMES = [f"{first} {last}" for first in ("Amara", "Bjorn", "Carmen", "Dmitri") for last in _SURNAMES.split()]


class Size(NamedTuple):
    shots: int
    crowds: int  # shots in HD with 20 people, and seconds of such video
    minutes: int
    drives: int


SIZES = {"small": Size(20, 4, 2, 8), "medium": Size(300, 12, 6, 40), "large": Size(7500, 75, 120, 200)}


def make_inputs(folder, size):
    """A folder that has them is left as it is."""
    if (folder / "size.json").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    save_tiny_model("qwen3_vl", folder / "tiny", max_position_embeddings=1 << 15)
    tiny_recipe(folder)
    write_cast(folder / "cast")
    (folder / "short.yaml").write_text("frames: 2\nmax_pixels: 16384\nmax_new_tokens: 4\n")
    (folder / "full.yaml").write_text("max_new_tokens: 4\n")
    (folder / "sweep.yaml").write_text("- {rank: 4}\n- {rank: 8}\n")
    _write_lessons(folder / "lessons", size.shots)
    _write_lessons(folder / "fewer", min(size.shots, 750))
    _write_crowds(folder / "crowds", size.crowds)
    write_film(folder / "crowd.mp4", *(_crowd_frames(seed, 4 * 24) for seed in range(size.crowds // 4)))
    _write_news(folder / "film.mp4", size.minutes)
    write_long_video(folder / "match" / "match.mp4", 60 * size.minutes + 60, 5)
    _write_drives(folder / "tracks.csv", size.drives)
    (folder / "size.json").write_text(json.dumps(size))


def _write_lessons(folder, count):
    drawn = [draw_shot(3, "train", 0, number) for number in range(min(count, 50))]

    def rows(movie):
        for number in range(movie, count, 20):
            shot, images = drawn[number % len(drawn)]
            yield shot.model_copy(update={"id": f"m{movie}/c{number}/shot0", "movie": f"m{movie}"}), images

    with DatasetWriter(folder) as writer:
        for movie in range(20):
            writer.add("train", movie, rows(movie))
        writer.finish("lessons", PROVENANCE)


def _corner(person, frame):
    return 60 + 370 * (person % 5) + frame // 3, 60 + 250 * (person // 5)


def _crowd_frames(seed, count):
    scenery = backdrop(seed, HD) + np.random.default_rng(seed).integers(0, 6, (*HD[::-1], 3), np.uint8)
    for frame in range(count):
        pixels = scenery.copy()
        for person in range(CROWD):
            left, top = _corner(person, frame)
            pixels[top : top + PORTRAIT, left : left + PORTRAIT] = portraits()[(person + seed) % 6]
        yield pixels


def _write_crowds(folder, count):
    def row(number):
        corners = [[_corner(person, 3 * frame) for person in range(CROWD)] for frame in range(8)]
        frames = [
            [box(name, x + 30, y + 20, x + 114, y + 124) for name, (x, y) in zip(_NAMES, each, strict=True)]
            for each in corners
        ]
        questions = [(f"Who stands beside {_NAMES[at + 1]}?", _NAMES[at]) for at in range(0, CROWD, 5)]
        about = {"id": f"m{number % 4}/c{number}/shot0", "caption": f"{', '.join(_NAMES)} stand in rows."}
        images = [encode_frame(Image.fromarray(pixels)) for pixels in list(_crowd_frames(number, 24))[::3]]
        return make_shot(*frames, questions=questions, size=HD, **about), images

    with DatasetWriter(folder) as writer:
        writer.add("test", "all", map(row, range(count)))
        writer.finish("crowds", PROVENANCE)


def _write_news(path, minutes):
    scenes, random = [], Random(10)
    while len(scenes) < 60 * minutes // _SCENE:
        scenes += [scene._replace(seconds=_SCENE) for scene in programme(random)[0]]
    write_programme(path, scenes[: 60 * minutes // _SCENE])


def _write_drives(path, count):
    def mover(random):
        start, speed, left = random.uniform(5, 60), random.uniform(2, 14), random.choice((-3.5, 0, 3.5))
        return random.choice(("car", "truck", "bike")), lambda t: (start + speed * t, left)

    def drive(number):
        random = Random(number)
        movers = [mover(random) for _ in range(6)]
        return scripted(20, lambda t: 8 * t, *movers, noise=0.03, seed=number, name=f"drive{number}")

    write_table(Path(path), map(drive, range(count)))
