"""Scoring against SoccerNet's evaluator, captioning against encoding each window afresh, and a long video's memory."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from bac_preprocessing.dense.candidates import gather_candidates
from bac_preprocessing.dense.importing import import_windows
from bac_preprocessing.dense.panel import Panel
from bac_tasks.captioner.running import CaptionerModel
from bac_tasks.models.settings import ModelSettings
from bac_training.captioner.recipe import CaptionerRecipe
from bac_training.captioner.train import train_captioner
from tests.conftest import SHARED_DATA
from tests.support.events import write_long_video
from tests.support.harness import command
from tests.support.plain_windows import encoding_afresh

# It can only score whole splits, so it is told that these games are one.
OFFICIAL = """
import json, sys, pathlib
from SoccerNet.Evaluation import DenseVideoCaptioning as official
labels, predictions = sys.argv[1:]
games = [str(file.parent.relative_to(labels)) for file in pathlib.Path(labels).rglob("Labels-caption.json")]
official.getListGames = lambda *_, **__: games
print(json.dumps(official.evaluate(labels, predictions, "results_dense_captioning.json")))
"""


def timed(arguments, **environment):
    started = time.perf_counter()
    done = subprocess.run(arguments, check=True, capture_output=True, text=True, env=os.environ | environment)
    return time.perf_counter() - started, done.stdout


def scoring(folder, options):
    data = SHARED_DATA / "soccernet"
    if not data.is_dir():
        return print("Scoring is skipped: it needs the real labels in ../shared/data/soccernet")
    packages = ["SoccerNet==0.2.0", "google-measurement-protocol", "prices", "babel"]
    timed([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder / "official", *packages])
    print("| Predictions | Official, s | BAC, s | Speed-up | Largest difference |\n|---|---|---|---|---|")
    for predictions in sorted(data.glob("predictions/*")):
        theirs, printed = timed(
            [sys.executable, "-c", OFFICIAL, data / "labels", predictions], PYTHONPATH=str(folder / "official")
        )
        ours, scores = timed(command("bac", "dense", "score", data / "labels", predictions, "--json"))
        gap = max(abs(value - json.loads(scores)[name]) for name, value in json.loads(printed.splitlines()[-1]).items())
        print(f"| {predictions.name} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.1f}x | {gap:.0e} |", flush=True)
        yield theirs / ours >= 3 and gap < 1e-4


def default_captioner(folder):
    """Of the default size, and trained only until its captions are of the usual length."""
    if not (folder / "captioner").exists():
        write_long_video(folder / "lesson.mp4", 140, 0)
        import_windows([folder / "lesson.mp4"], folder / "windows", test_share=0)
        recipe = CaptionerRecipe(views=1, epochs=30, batch=8, warmup_steps=3, validation_share=0)
        train_captioner(folder / "windows", folder / "captioner", recipe)
    return folder / "captioner"


def captioning(folder, options):
    settings, results = ModelSettings(pretrained=str(default_captioner(folder)), dtype="float32"), []
    write_long_video(folder / "video.mp4", options.seconds, 1)
    for number, make in enumerate((lambda model: model, encoding_afresh)):
        os.environ["BAC_CACHE"] = str(folder / f"empty{number}")
        model = make(CaptionerModel(settings))
        started = time.perf_counter()
        candidates = gather_candidates(folder / "video.mp4", Panel({"captioner": model}, [model]))
        results.append((time.perf_counter() - started, [candidate.text for candidate in candidates]))
    (ours, said), (theirs, plain) = results
    same = sum(map(str.__eq__, said, plain))
    print(
        f"{options.seconds} s of video: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f}x; "
        f"{same} of {len(said)} captions the same"
    )
    yield theirs / ours >= 5 and same == len(said)


def memory(folder, options):
    peaks = []
    for minutes in (9, 90):
        write_long_video(video := folder / f"{minutes}.mp4", 60 * minutes, 2)
        arguments = [
            "dense",
            "caption",
            video,
            "--model",
            options.captioner or default_captioner(folder),
            "--out",
            folder / f"{minutes}.json",
        ]
        started = time.perf_counter()
        run, peak = psutil.Popen(command("bac", *arguments)), 0
        while run.poll() is None:  # sampled, since the system's own peak for a child counts its parent's memory
            peak = max(peak, run.memory_info().rss)
            time.sleep(0.02)
        print(f"{minutes} minutes: {peak >> 20} MiB at the peak, in {time.perf_counter() - started:.0f} s", flush=True)
        peaks.append(peak)
        yield run.returncode == 0
    yield peaks[1] <= 1.3 * peaks[0]


def main():
    parts = {part.__name__: part for part in (memory, scoring, captioning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--seconds", type=int, default=64, help="of the video that is captioned both ways")
    parser.add_argument("--captioner", help="for the memory (default: one of the default size)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BAC_CACHE"] = str(Path(scratch, "cache"))
        missed = [name for name in options.parts if not all(list(parts[name](Path(scratch), options)))]
    if missed:
        raise SystemExit(f"Targets missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
