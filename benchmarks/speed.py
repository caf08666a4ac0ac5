"""`--model bac` against one plain `generate` call for each request.

All run in this process, with the same weights, inputs and threads, and with empty caches. Ours is timed through
lmms-eval, from the Parquet file to the finished table. The plain calls are timed alone, with their images ready.
Neither time includes loading the model. On a GPU, both sides have our choice of attention kernels.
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
from PIL import Image
from transformers import AutoProcessor

from bac_tasks.grounding import GROUNDINGS, ground, load_protocol
from bac_tasks.harness.backend import BacBackend
from bac_tasks.models import Request
from bac_tasks.models.devices import attention_kernels, choose_device, choose_dtype
from bac_tasks.shots import open_dataset
from bac_tasks.synth import synthesize
from tests.support.harness import evaluate
from tests.support.plain import LogitsLog, PlainModel
from tests.support.tiny_models import save_full_size_model

# The tasks of a run, the speed-up that it must reach, and whether it is run on one shot only, to save time.
RUNS = [("bac_qa", 3.0, False), ("bac_qa,bac_caption_text", 3.0, False), ("bac_qa_groundings", 4.5, True)]
LOGIT_TOLERANCE = 0.01  # float32 sums in another order
RANDOM = "random-2b"
RANDOM_PROTOCOL = "answer_tokens: 4\ncaption_tokens: 32"  # random weights never end a reply


class PlainAnswer(NamedTuple):
    request: Request
    text: str
    logits: torch.Tensor
    seconds: float


class PlainAnswers(dict):
    """By grounding, shot and question id, or None for the caption. Each is asked and timed when first wanted."""

    def __init__(self, settings, dataset):
        self.dataset, self.protocol = dataset, load_protocol()
        is_split = hasattr(AutoProcessor.from_pretrained(settings["pretrained"]).image_processor, "do_image_splitting")
        self.model = PlainModel(**settings, **({"do_image_splitting": False} if is_split else {}))
        self.model.ask([Image.new("RGB", (64, 64))], "Warm up.", 2)

    def __missing__(self, key):
        grounding, shot, question = key
        view = ground(self.dataset.shots[shot], GROUNDINGS[grounding], self.protocol)
        texts = {None: view.caption_prompt()} | {asked.id: view.prompt(asked) for asked in view.shot.questions}
        tokens = view.protocol.answer_tokens if question else view.protocol.caption_tokens
        decoding = view.protocol.decoding.model_copy(update={"answer_tokens": tokens})
        request = Request(view.pictures(self.dataset.images(view.shot)), texts[question], decoding)
        started = time.perf_counter()
        with attention_kernels(self.model.model):
            text, logits = self.model.ask([picture.image for picture in request.pictures], request.text, tokens)
        self[key] = PlainAnswer(request, text, logits, time.perf_counter() - started)
        print(f"plain {grounding} {shot} {question or 'caption'}: {text!r}", flush=True)
        return self[key]


def measure(settings, tasks, limit, plain):
    """Plain seconds, our seconds, requests, those with the same reply, and the largest gap in their logits."""
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, BAC_CACHE=cache):
        backend = BacBackend(**settings)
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
    same, gap = 0, 0.0
    for text, theirs in pairs:
        logits = log.of(theirs.request)
        is_same = text == theirs.text and torch.equal(logits.argmax(-1), theirs.logits.argmax(-1))
        compared = None if is_same else 1  # once two replies part, their logits are for different texts
        same, gap = same + is_same, max(gap, float((logits[:compared] - theirs.logits[:compared]).abs().max()))
    return sum(theirs.seconds for _, theirs in pairs), seconds, len(pairs), same, gap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    about = f"a Hub id, or {RANDOM} for random weights in the shape of Qwen3-VL-2B"
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM2-256M-Video-Instruct", help=about)
    parser.add_argument("--data", type=Path, help="a small dataset (default: drawn shots)")
    parser.add_argument("--shots", type=int, default=3, help="how many to draw (default: %(default)s)")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="auto", choices=("auto", "float32", "bfloat16", "float16"))
    options = parser.parse_args()
    device = choose_device(options.device)
    dtype = str(choose_dtype(options.dtype, device)).removeprefix("torch.")
    settings = {"pretrained": options.model, "device": options.device, "dtype": dtype}
    logger.disable("lmms_eval")
    data = options.data and options.data.absolute()
    rows, met = [], True
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if not data:
            synthesize(data := Path(scratch, "data"), options.shots, seed=7, test_share=1)
        os.environ["BAC_DATA"] = str(data)
        os.environ.pop("BAC_PROTOCOL", None)
        if options.model == RANDOM:
            settings["pretrained"] = save_full_size_model(Path(scratch, "model"), device)
            Path("protocol.yaml").write_text(RANDOM_PROTOCOL)
            os.environ["BAC_PROTOCOL"] = "protocol.yaml"
        dataset = open_dataset(data)
        plain = PlainAnswers(settings, dataset)
        for tasks, target, one_shot in RUNS:
            limit = len(next(iter(dataset.shots.values())).questions) if one_shot else None
            stock_kernels = mock.patch("bac_tasks.models.local.use_onednn")
            variants = [(tasks, contextlib.nullcontext()), (f"{tasks}, sharing only", stock_kernels)]
            for name, kernels in variants if device.type == "cpu" else variants[:1]:
                with kernels:
                    theirs, ours, count, same, gap = measure(settings, tasks, limit, plain)
                # In half precision, rounding can flip a token that is nearly tied.
                met &= theirs / ours >= target and (dtype != "float32" or (same == count and gap < LOGIT_TOLERANCE))
                figures = f"{theirs:.1f} | {ours:.1f} | {theirs / ours:.1f}x | {same} of {count} | {gap:.0e}"
                rows.append(f"| {name} | {figures} |")
    where = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    print(f"\n{options.model}, {dtype}, {where}, {torch.get_num_threads()} threads\n")
    print("| Tasks | Plain, s | BAC, s | Speed-up | Same replies | Largest logit gap |\n|---|---|---|---|---|---|")
    print(*rows, sep="\n")
    raise SystemExit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
