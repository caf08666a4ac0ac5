"""`--model bac` against one plain `generate` call for each question.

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
from unittest import mock

import torch
from loguru import logger

from bac_tasks.grounding import DEFAULT_GROUNDING, GROUNDINGS, ground
from bac_tasks.harness.backend import BacBackend
from bac_tasks.models import Request
from bac_tasks.shots import open_dataset
from bac_tasks.synth import synthesize
from tests.support.harness import evaluate
from tests.support.plain import LogitsLog, PlainModel

TARGETS = {"bac_qa": 3.0, "bac_qa_groundings": 4.5}
LOGIT_TOLERANCE = 0.01  # float32 sums in another order; the logits themselves reach about 30


def plain_answers(pretrained, dataset, shots):
    """For each grounding, shot and question: the request, the reply, its logits and its seconds."""
    model = PlainModel(pretrained, do_image_splitting=False)
    model.ask([], "Warm up.", 2)
    answers = {}
    for grounding in GROUNDINGS.values():
        wanted = shots["bac_qa" if grounding == DEFAULT_GROUNDING else "bac_qa_groundings"]
        for shot in list(dataset.shots.values())[:wanted]:
            view = ground(shot, grounding)
            pictures = view.pictures(dataset.images(shot))
            for question in shot.questions:
                request = Request(pictures, view.prompt(question), view.protocol.decoding)
                started = time.perf_counter()
                text, logits = model.ask([p.image for p in pictures], request.text, request.decoding.answer_tokens)
                answers[grounding.id, shot.id, question.id] = request, text, logits, time.perf_counter() - started
                print(f"plain {grounding.id} {shot.id} {question.id}: {text!r}", flush=True)
    return answers


def compare(pretrained, task, questions, plain):
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, BAC_CACHE=cache):
        backend = BacBackend(pretrained=pretrained, device="cpu")
        backend.local.observer = log = LogitsLog()
        started = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            _, record = evaluate(backend, tasks=[task], limit=questions)
        seconds = time.perf_counter() - started
    pairs = [(r, plain[t.grounding, r.shot, r.question]) for t in record.tasks.values() for r in t.results]
    same = [(request, logits) for result, (request, text, logits, _) in pairs if result.reply == text]
    gap = max(float((log.of(request) - logits).abs().max()) for request, logits in same)
    return len(pairs), sum(took for _, (*_, took) in pairs), seconds, len(same), gap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
    parser.add_argument("--data", type=Path, help="a dataset folder (default: drawn shots)")
    parser.add_argument("--shots", type=int, default=3, help="for bac_qa; the five groundings get the first")
    options = parser.parse_args()
    logger.disable("lmms_eval")
    data = options.data and options.data.absolute()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if not data:
            synthesize(data := Path(scratch, "data"), options.shots, seed=7, test_share=1)
        os.environ["BAC_DATA"] = str(data)
        os.environ.pop("BAC_PROTOCOL", None)
        dataset, shots = open_dataset(data), {"bac_qa": options.shots, "bac_qa_groundings": 1}
        plain = plain_answers(options.model, dataset, shots)
        rows, met = [], True
        for task, target in TARGETS.items():
            questions = sum(len(shot.questions) for shot in list(dataset.shots.values())[: shots[task]])
            # The second row leaves PyTorch's own matrix kernels in, to show what sharing alone gives.
            for name, kernels in [(task, contextlib.nullcontext()), (f"{task}, sharing only", stock_kernels())]:
                with kernels:
                    count, theirs, ours, same, gap = compare(options.model, task, questions, plain)
                met &= same == count and gap < LOGIT_TOLERANCE and theirs / ours >= target
                figures = f"{theirs:.1f} | {ours:.1f} | {theirs / ours:.1f}x | {same} of {count} | {gap:.0e}"
                rows.append(f"| {name} | {figures} |")
    print(f"\n{options.model}, float32, {torch.get_num_threads()} threads\n")
    print("| Task | Plain, s | BAC, s | Speed-up | Same replies | Largest logit gap |\n|---|---|---|---|---|---|")
    print(*rows, sep="\n")
    raise SystemExit(0 if met else "A target was missed.")


def stock_kernels():
    return mock.patch("bac_tasks.models.local.use_onednn")


if __name__ == "__main__":
    main()
