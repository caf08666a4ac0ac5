"""`--model bac` against one plain `generate` call for each request.

All run in this process, with the same weights, inputs and threads, and with empty caches. Ours is timed through
lmms-eval, from the Parquet file to the finished table. The plain calls are timed alone, with their images ready.
Neither time includes loading the model.
"""

import argparse
import contextlib
import io
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import torch
from loguru import logger

from bac_tasks.grounding import GROUNDINGS, ground
from bac_tasks.harness.backend import BacBackend
from bac_tasks.models import Request
from bac_tasks.shots import open_dataset
from bac_tasks.synth import synthesize
from tests.support.harness import evaluate
from tests.support.plain import LogitsLog, PlainModel

# The tasks of a run, the speed-up that it must reach, and whether it is run on one shot only, to save time.
RUNS = [("bac_qa", 3.0, False), ("bac_qa,bac_caption_text", 3.0, False), ("bac_qa_groundings", 4.5, True)]
LOGIT_TOLERANCE = 0.01  # float32 sums in another order


class PlainAnswer(NamedTuple):
    request: Request
    text: str
    logits: torch.Tensor
    seconds: float


class PlainAnswers(dict):
    """By grounding, shot and question id, or None for the caption. Each is asked and timed when first wanted."""

    def __init__(self, pretrained, dataset):
        self.model, self.dataset = PlainModel(pretrained, do_image_splitting=False), dataset
        self.model.ask([], "Warm up.", 2)

    def __missing__(self, key):
        grounding, shot, question = key
        view = ground(self.dataset.shots[shot], GROUNDINGS[grounding])
        texts = {None: view.caption_prompt()} | {asked.id: view.prompt(asked) for asked in view.shot.questions}
        tokens = view.protocol.answer_tokens if question else view.protocol.caption_tokens
        decoding = view.protocol.decoding.model_copy(update={"answer_tokens": tokens})
        request = Request(view.pictures(self.dataset.images(view.shot)), texts[question], decoding)
        started = time.perf_counter()
        text, logits = self.model.ask([picture.image for picture in request.pictures], request.text, tokens)
        self[key] = PlainAnswer(request, text, logits, time.perf_counter() - started)
        print(f"plain {grounding} {shot} {question or 'caption'}: {text!r}", flush=True)
        return self[key]


def measure(pretrained, tasks, limit, plain):
    """Plain seconds, our seconds, requests, those with the same reply, and the largest gap in their logits."""
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, BAC_CACHE=cache):
        backend = BacBackend(pretrained=pretrained, device="cpu")
        backend.local.observer = log = LogitsLog()
        started = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            _, record = evaluate(backend, tasks=tasks.split(","), limit=limit)
        seconds = time.perf_counter() - started
    pairs = [
        (result.reply, plain[task.grounding, result.shot, getattr(result, "question", None)])
        for task in record.tasks.values()
        for result in task.results
    ]
    same = [theirs for ours, theirs in pairs if ours == theirs.text]
    gap = max(float((log.of(theirs.request) - theirs.logits).abs().max()) for theirs in same)
    return sum(theirs.seconds for _, theirs in pairs), seconds, len(pairs), len(same), gap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
    parser.add_argument("--data", type=Path, help="a small dataset (default: 3 drawn shots)")
    options = parser.parse_args()
    logger.disable("lmms_eval")
    data = options.data and options.data.absolute()
    rows, met = [], True
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if not data:
            synthesize(data := Path(scratch, "data"), 3, seed=7, test_share=1)
        os.environ["BAC_DATA"] = str(data)
        os.environ.pop("BAC_PROTOCOL", None)
        dataset = open_dataset(data)
        plain = PlainAnswers(options.model, dataset)
        for tasks, target, one_shot in RUNS:
            limit = len(next(iter(dataset.shots.values())).questions) if one_shot else None
            stock_kernels = mock.patch("bac_tasks.models.local.use_onednn")
            for name, kernels in [(tasks, contextlib.nullcontext()), (f"{tasks}, sharing only", stock_kernels)]:
                with kernels:
                    theirs, ours, count, same, gap = measure(options.model, tasks, limit, plain)
                met &= same == count and gap < LOGIT_TOLERANCE and theirs / ours >= target
                figures = f"{theirs:.1f} | {ours:.1f} | {theirs / ours:.1f}x | {same} of {count} | {gap:.0e}"
                rows.append(f"| {name} | {figures} |")
    print(f"\n{options.model}, float32, {torch.get_num_threads()} threads\n")
    print("| Tasks | Plain, s | BAC, s | Speed-up | Same replies | Largest logit gap |\n|---|---|---|---|---|---|")
    print(*rows, sep="\n")
    raise SystemExit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
