"""Trains captioners on long drawn videos, and measures how many held-out events they find, with each part left out."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from bac_preprocessing.dense.candidates import Candidates
from bac_preprocessing.dense.captioning import caption_videos, output_files
from bac_preprocessing.dense.importing import import_windows
from bac_preprocessing.dense.panel import Panel
from bac_preprocessing.dense.timelines import candidates_file, find_videos
from bac_preprocessing.dense.tuning import tune
from bac_tasks.captioner.running import CaptionerModel
from bac_tasks.dense.selection import Selection, select
from bac_tasks.models.settings import ModelSettings
from bac_tasks.storage import read_versioned
from bac_training.captioner.recipe import CaptionerRecipe
from bac_training.captioner.train import train_captioner
from tests.support.events import found_events, write_long_video

VIDEOS, SECONDS = {"train": 40, "validation": 4, "test": 8}, 360
RECIPE = CaptionerRecipe(
    encoder="microsoft/resnet-18",
    decoder="sentence-transformers/all-MiniLM-L6-v2",
    crop=96,
    grid=3,
    latents=8,
    epochs=28,
    learning_rate=3e-4,
)
VARIANTS = {"full": {}, "no-temporal": {"temporal": False}, "no-resampler": {"latents": 0}}


def prepare(folder):
    for first, (split, count) in zip((0, 1000, 2000), VIDEOS.items(), strict=True):
        for seed in range(first, first + count):
            if not (path := folder / split / f"video{seed}.mp4").with_suffix(".srt").exists():
                write_long_video(path, SECONDS, seed)
    if not (folder / "windows").exists():
        import_windows([folder / "train"], folder / "windows", test=[folder / "test"])


def caption(folder, label, names, dtype):
    """The test videos' candidates with their events, and the settings that the validation videos choose."""
    models = {name: CaptionerModel(ModelSettings(pretrained=str(folder / name), dtype=dtype)) for name in names}
    for split in ("validation", "test"):
        videos = find_videos([folder / split])
        files = output_files(videos, folder / f"{label}-{split}")
        caption_videos(videos, files, Panel(models, list(models.values())), overwrite=True)
    stored = [(read_versioned(candidates_file(files[v.name]), Candidates).halves["1"], v.events()) for v in videos]
    return stored, tune(folder / "validation", folder / f"{label}-validation").settings


def report(title, stored, settings, only=None):
    found = said = true = 0
    for candidates, events in stored:
        captions = [best for best, _ in select((c for c in candidates if not only or c.source == only), settings)]
        found, said, true = found + found_events(captions, events), said + len(captions), true + len(events)
    print(
        f"| {title} | {found / max(said, 1):.2f} | {found / true:.2f} "
        f"| {2 * found / (said + true):.2f} | of {true} events",
        flush=True,
    )
    return 2 * found / (said + true)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the videos and models, so that a second run goes on")
    parser.add_argument("--dtype", default="auto", help="bfloat16 is faster on a CPU that has it")
    options = parser.parse_args()
    folder, scores = options.folder, {}
    prepare(folder)
    for name, changes in VARIANTS.items():
        started = time.perf_counter()
        train_captioner(folder / "windows", folder / name, replace(RECIPE, **changes), dtype=options.dtype, say=print)
        print(f"{name}: trained in {(time.perf_counter() - started) / 60:.1f} minutes", flush=True)
        stored, tuned = caption(folder, name, [name], options.dtype)
        scores[name] = report(name, stored, Selection())
        if name == "full":
            report("tuned", stored, tuned)
            report("no de-duplication", stored, Selection(likeness=2))
            report("no filter", stored, Selection(least_match=0))
            report("only windows of 32 s", stored, Selection(), only="full@32")
            report("only those, and no de-duplication", stored, Selection(likeness=2, moment=0), only="full@32")
    stored, tuned = caption(folder, "ensemble", ["full", "no-resampler"], options.dtype)
    report("ensemble", stored, Selection())
    report("ensemble, tuned", stored, tuned)
    if scores["full"] < 0.8:
        raise SystemExit(f"F1 is {scores['full']:.2f}, and the target is 0.8")


if __name__ == "__main__":
    main()
