from pathlib import Path

import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bac_tasks.errors import BacError
from bac_tasks.grounding import Decoding, Picture, ground
from bac_tasks.models import Reply, Request
from bac_tasks.models.local import LocalModel
from bac_tasks.models.settings import ModelSettings
from bac_tasks.scoring import score_question
from bac_tasks.scoring.confidence import confidence_metrics, tradeoff
from bac_tasks.scoring.statistics import share_interval
from bac_tasks.shots import UNIDENTIFIED
from tests.support.harness import evaluate
from tests.support.plain import EXACT, PlainModel
from tests.support.shots import box, make_shot

PICTURES = tuple(Picture.of(Image.new("RGB", (64, 64), colour)) for colour in ("red", "blue"))


def plain_probabilities(plain, text, choices, lead="", end=""):
    """One whole forward pass for each choice."""
    content = [*({"type": "image"} for _ in PICTURES), {"type": "text", "text": text}]
    prompt = plain.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    totals = []
    for choice in choices:
        images = [[picture.image for picture in PICTURES]]
        inputs = plain.processor(
            text=[prompt + lead + choice + end], images=images, return_tensors="pt", **plain.image_options
        ).to(plain.model.device)
        count = len(plain.processor.tokenizer.encode(lead + choice + end, add_special_tokens=False))
        with torch.inference_mode():
            log_probabilities = plain.model(**inputs).logits[0, -count - 1 : -1].log_softmax(-1)
        totals.append(log_probabilities[range(count), inputs.input_ids[0, -count:]].sum())
    return torch.stack(totals).double().log_softmax(0).tolist()


@pytest.mark.parametrize("family", ["qwen3_vl", "llava", "gemma3"])
@pytest.mark.parametrize(("choices", "end"), [(("P1", "P2", UNIDENTIFIED), ""), (("P1", "P10"), "<|im_end|>")])
def test_probabilities_are_those_of_plain_forward_passes(family, choices, end, tiny):
    texts = ["Who is it?", "Who is not?"]
    model = LocalModel(ModelSettings(pretrained=tiny(family), max_batch_size=4, **EXACT))
    for text, reply in zip(
        texts, model.ask([Request(PICTURES, t, Decoding(), choices=choices) for t in texts]), strict=True
    ):
        expected = plain_probabilities(PlainModel(tiny(family)), text, choices, end=end)
        assert np.log(list(reply.probabilities.values())) == pytest.approx(expected, abs=1e-3)
        assert reply.text == choices[np.argmax(expected)]


def test_smolvlm2_is_scored_with_the_space_that_its_template_puts_first():
    name, choices = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", ("Red", "Green")
    (reply,) = LocalModel(ModelSettings(pretrained=name, **EXACT)).ask(
        [Request(PICTURES, "Colour?", Decoding(), choices=choices)]
    )
    expected = plain_probabilities(PlainModel(name, do_image_splitting=False), "Colour?", choices, lead=" ")
    assert np.log(list(reply.probabilities.values())) == pytest.approx(expected, abs=1e-2)


def test_such_a_run_has_no_invalid_reply_is_marked_and_is_drawn(small_run, tiny):
    model = f"pretrained={tiny('qwen3_vl')}"
    generated = evaluate("bac", model)[1].tasks["bac_qa"]
    results, record = evaluate("bac", f"{model},answers=likelihood")
    task = record.tasks["bac_qa"]
    assert (generated.metrics["qa_invalid"].value > 0, task.metrics["qa_invalid"].value) == (True, 0)
    assert (generated.by_likelihood, task.by_likelihood, record.reused_replies) == (False, True, 0)
    assert "by likelihood" in results["results"]["bac_qa"]["alias"]
    assert {"qa_calibration_error", "qa_tradeoff_area"} <= task.metrics.keys() - generated.metrics.keys()
    assert len(task.tradeoff) > 2
    assert Image.open(Path(results["bac_run"]["record"]).with_suffix(".png")).size == (1200, 600)
    assert evaluate("bac", f"{model},answers=likelihood")[1].tasks["bac_qa"] == task  # from the store


def test_a_model_that_must_think_first_is_refused(small_run, tiny):
    with pytest.raises(BacError, match="enable_thinking=false"):
        evaluate("bac", f"pretrained={tiny('qwen3_vl')},answers=likelihood,enable_thinking=true")


def answered(gold, p1, p2, number=0):
    shot = make_shot([box("Ann Lee"), box("Bob Orr")], questions=[("Who?", gold)], id=f"m/c{number}/shot0")
    probabilities = {"P1": p1, "P2": p2, UNIDENTIFIED: 1 - p1 - p2}
    reply = Reply(max(probabilities, key=probabilities.get), probabilities=probabilities)
    return score_question(ground(shot), shot.questions[0], reply)


def test_a_worked_example():
    results = [
        answered("Ann Lee", 0.75, 0.125),
        answered("Ann Lee", 0.375, 0),  # abstains, but would be right at a higher threshold
        answered(UNIDENTIFIED, 0.75, 0),
        answered(UNIDENTIFIED, 0.125, 0),
    ]
    assert [(point.named, point.unid) for point in tradeoff(results)] == [
        (0, 100),
        (0, 100),
        (50, 100),
        (50, 50),
        (100, 50),
        (100, 0),
    ]
    metrics = {name: metric.value for name, metric in confidence_metrics(results).items()}
    assert metrics == pytest.approx(
        {
            "qa_confidence": 75,
            "qa_calibration_error": (62.5 + 2 * 25 + 12.5) / 4,
            "qa_brier": (3 / 32 + 25 / 32 + 36 / 32 + 1 / 32) / 4,
            "qa_tradeoff_area": 75,
        }
    )


@given(st.lists(st.booleans(), min_size=1), st.integers(1, 3))
def test_the_interval_is_wilsons_and_repeats_do_not_narrow_it(hits, times):
    wilson = scipy.stats.binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    interval = share_interval(hits * times, list(range(len(hits))) * times)
    assert (interval.low, interval.high) == pytest.approx((100 * wilson.low, 100 * wilson.high), abs=1e-6)
