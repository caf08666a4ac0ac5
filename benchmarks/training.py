"""`bac train` against the stock Trainer with peft, on the same shots, targets, LoRA and threads.

Each side of each job runs in a process of its own, with an empty cache. No time includes loading the model. BAC's
includes checking the shots and writing the adapter; the plain side's images are ready, and it saves nothing.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
# Each job, its training shots, and the speed-up that each of its timed parts must reach.
JOBS = {
    "captions": (2, {"a first pass": 1.0, "a later pass": 2.5}),
    "sweep": (2, {"a sweep of five settings, with validation": 2.0}),
    "questions": (1, {"a first pass over a caption and four questions": 3.0}),
}


def recipe_of(job):
    from bac_training.recipe import Recipe

    share, targets = 0.5 * (job == "sweep"), "both" if job == "questions" else "captions"
    return Recipe(batch=1, checks=1, warmup=0, validation_share=share, targets=targets)


def ours(job, data, model):
    from bac_training.sweep import run_sweep
    from bac_training.train import Session

    session, recipe = Session(data, model, device="cpu"), recipe_of(job)
    assert session.student
    if job == "sweep":
        return [partial(run_sweep, session, recipe, Path("sweep"))]
    return [partial(session.train, recipe, Path(part), is_one_of_many=True) for part in JOBS[job][1]]


def plain(job, data, model):
    import torch
    import transformers as hf

    from bac_tasks.grounding import Protocol
    from bac_tasks.shots import open_dataset
    from bac_training.lessons import lesson_of
    from bac_training.lora import with_lora
    from bac_training.sweep import around
    from tests.support.plain import plain_example, plain_trainer

    base = hf.AutoModelForImageTextToText.from_pretrained(model, dtype=torch.float32)
    dataset, recipe, examples = open_dataset(data, "train"), recipe_of(job), []
    make = partial(plain_example, hf.AutoProcessor.from_pretrained(model), do_image_splitting=False)
    for shot in dataset.shots.values():
        view, targets = lesson_of(shot, recipe, Protocol())
        images = [picture.image for picture in view.pictures(dataset.images(shot))]
        examples += [partial(make, images, *target) for target in targets]

    def train(*recipes):
        for each in recipes:
            tuned, held = with_lora(base, each), examples[1:] * (job == "sweep")
            taught = examples[: len(examples) - len(held)]
            batch = len(taught) if job == "questions" else 1
            trainer = plain_trainer(tuned, taught, "plain", batch, learning_rate=each.learning_rate)
            trainer.train()
            with torch.no_grad():
                for example in held:
                    tuned.eval()(**example())
            tuned.unload()

    if job == "sweep":
        return [partial(train, *(replace(recipe, **changes) for changes in around(recipe)))]
    return [partial(train, recipe) for _ in JOBS[job][1]]


def measure(side, job, data, model):
    """Prints the seconds and the peak MiB so far, after each part."""
    figures = []
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["BAC_CACHE"] = scratch + "/cache"
        for part in {"ours": ours, "plain": plain}[side](job, data, model):
            started = time.perf_counter()
            part()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
            figures.append([time.perf_counter() - started, peak])
    print(f"\n{json.dumps(figures)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        return measure(*options.one, options.model)
    from bac_tasks.synth import synthesize

    print("| Job | Plain, s | BAC, s | Speed-up | Plain, peak MiB | BAC, peak MiB |\n|---|---|---|---|---|---|")
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        for job, (shots, targets) in JOBS.items():
            synthesize(data := Path(scratch, job), shots, seed=7, test_share=0)
            sides = []
            for side in ("plain", "ours"):
                command = [sys.executable, "-m", __spec__.name, "--model", options.model, "--one", side, job, data]
                done = subprocess.run(command, capture_output=True, text=True)
                if done.returncode:
                    raise SystemExit(done.stderr)
                sides.append(json.loads(done.stdout.splitlines()[-1]))
            for (part, target), (slow, large), (quick, small) in zip(targets.items(), *sides, strict=True):
                print(
                    f"| {part} | {slow:.1f} | {quick:.1f} | {slow / quick:.1f}x | {large:.0f} | {small:.0f} |",
                    flush=True,
                )
                met &= slow / quick >= target and (part != "a first pass" or small < large)
    raise SystemExit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
