"""Trains captioners on drawn street clips whose backgrounds recur, and measures their visual bias."""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from bac_preprocessing.street.build import build_streets, shown_frames
from bac_preprocessing.street.frames import drawn_frame
from bac_preprocessing.street.host import HostPath
from bac_preprocessing.street.objects import scenes_of
from bac_preprocessing.street.settings import StreetSettings
from bac_tasks.grounding import grounding_named
from bac_tasks.shots import open_dataset
from bac_tasks.street.bias import visual_bias
from bac_tasks.street.embeddings import clip_embeddings
from bac_training.captioner.recipe import CaptionerRecipe
from bac_training.captioner.train import train_captioner
from tests.support.drives import scripted, write_table
from tests.support.video import backdrop

CLIPS, SIZE, USUAL = 800, (256, 128), 0.6  # the share of clips whose manoeuvre is their background's own
LENS = np.array([[128, -220, 0, 0], [56, 0, -220, 330], [1, 0, 0, 0]], float)
ENCODER = "microsoft/resnet-18"
RECIPE = CaptionerRecipe(
    ENCODER,
    "sentence-transformers/all-MiniLM-L6-v2",
    crop=128,
    views=1,
    latents=8,
    epochs=8,
    warmup_steps=50,
    learning_rate=3e-4,
)
# A bend, a kind, and how far ahead and to the left it is at a time, given where it starts.
MANOEUVRES = [
    (0, "car", lambda t, start: (start + 24 - 2 * t, 3.5)),
    (0, "car", lambda t, start: (start + 12 * t, 0)),
    (0, "truck", lambda t, start: (start + 4 + 8 * t, -3.5)),
    (0, "bike", lambda t, start: (start + 6 + 5 * t, -3)),
    (0, "truck", lambda t, start: (start + 3 + 12 * t, 3.5)),
    (0, "pedestrian", lambda t, start: (start + 20, -5.5 + 1.5 * t)),
    (1 / 45, "car", lambda t, start: (start + 8 * t, 0)),
    (-1 / 45, "car", lambda t, start: (start + 14 + 3 * t, 0)),
]


def drives(folder):
    for number in range(CLIPS):
        random = Random(number)
        place = random.randrange(len(MANOEUVRES))
        bend, kind, way = MANOEUVRES[place] if random.random() < USUAL else random.choice(MANOEUVRES)
        mover = kind, lambda t, way=way, start=random.uniform(7, 11): way(t, start)  # noqa: B008
        drive = scripted(2.6, lambda t: 8 * t, mover, bend=bend, noise=0.03, seed=number, name=f"drive{number}")
        drive, settings = replace(drive, projections=LENS, size=SIZE), StreetSettings()
        scenery, path = np.roll(backdrop(place, SIZE), random.randint(-12, 12), 1), HostPath(drive, settings)
        for frame in (frame for scene in scenes_of(drive, settings) for frame in shown_frames(scene)):
            drive.images[frame] = folder / f"{number}-{frame}.jpg"
            drawn_frame(drive, frame, path, settings.lane_width, scenery).save(drive.images[frame], quality=95)
        yield drive


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the clips and models, so that a second run goes on")
    parser.add_argument("--dtype", default="auto", help="bfloat16 is faster on a CPU that has it")
    options = parser.parse_args()
    folder, met = options.folder.resolve(), []
    if not (folder / "clips").exists():
        (folder / "images").mkdir(parents=True, exist_ok=True)
        table = write_table(folder / "tracks.csv", drives(folder / "images"))
        build_streets(table, folder / "clips", settings=StreetSettings(unlabelled=0))
    test = open_dataset(folder / "clips")
    looks = clip_embeddings(test, "facebook/dinov2-small", grounding_named("none"))
    for grounding in ("none", "mask"):
        started, model = time.perf_counter(), folder / grounding
        train_captioner(folder / "clips", model, replace(RECIPE, grounding=grounding), dtype=options.dtype, say=print)
        print(f"{grounding}: trained in {(time.perf_counter() - started) / 60:.1f} minutes")
        embeddings = {name: clip_embeddings(test, name, grounding_named(grounding)) for name in (str(model), ENCODER)}
        report = visual_bias(
            embeddings, looks, *zip(*((shot.caption, shot.movie) for shot in test.shots.values()), strict=True)
        )
        for name, bias in (report.models | {"the captioner less the encoder": report.gaps[ENCODER]}).items():
            print(
                f"| {grounding} | {Path(name).name} |",
                *("{:.1f} [{:.1f}, {:.1f}] |".format(*figure) for figure in bias),
                flush=True,
            )
        met.append(report.gaps[ENCODER].vbm.high < 0 < report.gaps[ENCODER].c.low)
    if not all(met):
        raise SystemExit("The captioner is not significantly less biased than the encoder")


if __name__ == "__main__":
    main()
