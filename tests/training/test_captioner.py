import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel

from bac_tasks.captioner.inputs import caption_tokens
from bac_tasks.captioner.running import CaptionerModel
from bac_tasks.cli import main
from bac_tasks.errors import BacError
from bac_tasks.grounding import Decoding, ground
from bac_tasks.models.interface import Request
from bac_tasks.models.settings import ModelSettings
from bac_tasks.scoring import overlap
from bac_tasks.shots import open_dataset
from bac_training import loop
from bac_training.captioner.assembly import new_captioner
from bac_training.captioner.batches import Batcher, Plan
from bac_training.captioner.recipe import CaptionerRecipe
from bac_training.captioner.train import train_captioner
from tests.support.captioner import tiny_recipe
from tests.support.harness import evaluate
from tests.support.server import serving


def test_the_default_recipe_is_the_reports():
    recipe = CaptionerRecipe()
    assert (recipe.learning_rate, recipe.weight_decay, recipe.warmup_steps, recipe.crop) == (2e-4, 0.05, 200, 256)


@pytest.mark.parametrize(
    ("encoder", "decoder", "changes"),
    [
        ("vit", "bert", {}),
        ("dinov2", "gpt2", {"train_encoder": True}),
        ("clip_vision_model", "roberta", {"latents": 0}),
        ("resnet", "gpt2", {"temporal": False}),
    ],
)
def test_each_family_trains_loads_with_transformers_and_decodes_as_it_was_taught(
    long_videos, encoder, decoder, changes
):
    recipe = tiny_recipe(Path.cwd(), encoder, decoder, epochs=1, **changes)
    record = train_captioner(long_videos / "windows", Path("out"), recipe)
    assert record.data.validation_movies and str(Path.cwd()) not in "".join(
        f.read_text() for f in Path("out").glob("*.json")
    )
    model, before = AutoModel.from_pretrained("out"), AutoModel.from_pretrained(recipe.encoder).state_dict()
    assert (
        all(torch.equal(before[name], weight) for name, weight in model.encoder.state_dict().items())
        != recipe.train_encoder
    )

    running, dataset = (
        CaptionerModel(ModelSettings(pretrained="out", device="cpu")),
        open_dataset(long_videos / "windows"),
    )
    shot = next(shot for shot in dataset.shots.values() if shot.caption)
    pictures = ground(shot).pictures(dataset.images(shot))
    ((forwards,),) = running.ask_each([[Request(pictures, "", Decoding(max_new_tokens=5))]], list)
    halved = CaptionerModel(ModelSettings(pretrained="out", device="cpu", dtype="bfloat16"))
    ((rough,),) = halved.ask_each([[Request(pictures, "", Decoding(max_new_tokens=5))]], list)
    assert rough.match == pytest.approx(forwards.match, abs=0.2)
    noise = torch.randn(running.features([pictures]).shape)
    summaries = (model.summarize(frames).square().sum(1) for frames in (noise, noise.flip(1)))
    assert torch.allclose(*summaries, rtol=1e-5) != recipe.temporal
    with torch.no_grad():  # without the decoder's cache
        features, tokens, total = running.features([pictures]), torch.tensor([[model.config.start_token]]), 0
        while tokens.shape[1] <= 5 and tokens[0, -1] != model.config.end_token:
            best, token = model(features, tokens, torch.tensor([tokens.shape[1]]))[0][:, -1:].log_softmax(-1).max(-1)
            tokens, total = torch.cat([tokens, token], 1), total + best.item()
    assert forwards.confidence == pytest.approx(np.exp(total / (tokens.shape[1] - 1)), rel=1e-4)


def test_frames_are_encoded_once_a_view_and_sided_captions_are_never_mirrored(long_videos):
    dataset, recipe = open_dataset(long_videos / "windows", "train"), tiny_recipe(Path.cwd())
    model, tokenizer = new_captioner(recipe, 32, "weights")
    batcher = Batcher(dataset, model.eval(), tokenizer, recipe)
    for _ in range(2):
        batcher.frozen.encode(2)
    shots = list(dataset.shots.values())
    assert batcher.frozen.encoded == 2 * len({(shot.movie, frame.index) for shot in shots for frame in shot.frames})
    sided, other = (
        next(shot for shot in shots if shot.caption and ("left" in shot.caption) == want) for want in (True, False)
    )
    for shot, views in ((sided, {0}), (other, {0, 1})):
        seen = set()
        batcher.frozen.of = lambda shot, places, view, seen=seen: seen.add(view) or np.zeros(1)
        batcher.prepare(Plan([shot] * 20, "seed"), ["A caption."])
        assert seen == views
    words, lengths = caption_tokens(["</s>"], tokenizer, model.config)
    assert words[0].tolist().index(model.config.end_token) == lengths[0] - 1


def test_it_learns_and_a_stopped_run_ends_with_the_same_weights(long_videos, monkeypatch):
    recipe, data = tiny_recipe(Path.cwd(), epochs=40), long_videos / "windows"
    record = train_captioner(data, Path("whole"), recipe, device="cpu")
    losses = [entry["loss"] for entry in record.history if "loss" in entry]
    assert np.mean(losses[-5:]) < losses[0] / 2
    compute_loss, said = loop.LessonTrainer.compute_loss, []
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            loop.LessonTrainer,
            "compute_loss",
            lambda self, *a, **k: compute_loss(self, *a, **k) * (1 // (self.state.global_step < 0.7 * record.steps)),
        )
        train_captioner(data, Path("stopped"), recipe, device="cpu")
    assert train_captioner(data, Path("stopped"), recipe, device="cpu", say=said.append).best_step == record.best_step
    whole, stopped = (load_file(f"{name}/model.safetensors") for name in ("whole", "stopped"))
    assert "Going on from step" in said[-1] and all(torch.equal(whole[name], stopped[name]) for name in whole)
    with pytest.raises(BacError, match="holds a captioner of other data or settings"):
        train_captioner(data, Path("whole"), replace(recipe, seed=1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--split", "test"], "is for testing"),
        (["--crop", "0"], "crop must be from 32"),
        (["--encoder", "./none"], "no such folder"),
    ],
)
def test_what_cannot_be_trained_is_refused(long_videos, arguments, cause, capsys):
    assert main(["dense", "train", str(long_videos / "windows"), "--out", "out", *arguments]) == 1
    assert cause in capsys.readouterr().err


def test_bac_dense_scores_any_model_and_its_runs_are_compared_and_ranked(long_videos, monkeypatch, capsys):
    monkeypatch.setattr(overlap, "has_java", lambda: False)
    monkeypatch.setenv("BAC_DATA", str(long_videos / "windows"))
    Path("small.yaml").write_text("frames: 1\nmax_pixels: 4096\n")
    ours, record = evaluate("bac", f"pretrained={long_videos / 'captioner'}", ["bac_dense"])
    assert record.complete and len(record.tasks["bac_dense"].results) == 34
    assert all(0 < result.confidence <= 1 and 0 <= result.match <= 1 for result in record.tasks["bac_dense"].results)
    assert evaluate("bac", f"pretrained={long_videos / 'captioner'}", ["bac_caption_text"])[1].complete

    monkeypatch.setenv("BAC_PROTOCOL", "small.yaml")
    with serving(lambda text: "A red ball falls.") as server:
        theirs, record = evaluate("openai", server.model_args(), ["bac_dense"])
    task = record.tasks["bac_dense"]
    assert [[(caption.time, caption.text) for caption in video.captions] for video in task.videos] == [
        [(64, "A red ball falls.")]
    ] * 2
    recalls = [np.mean([abs(time - 64) < 30 for time, _ in video.labels]) for video in task.videos]
    assert task.metrics["dense_recall"].value == pytest.approx(100 * np.mean(recalls))

    runs = [results["bac_run"]["record"] for results in (ours, theirs)]
    capsys.readouterr()
    assert main(["compare", *runs, "--json"]) == 0
    assert "dense_recall" in {row["metric"] for row in json.loads(capsys.readouterr().out)["tables"][0]["differences"]}
    for number, run in enumerate(runs):
        assert main(["board", "submit", run, "--out", f"entries/{number}.json"]) == 0
        assert main(["board", "verify", f"entries/{number}.json", "--run", run]) == 0
    assert main(["board", "build"]) == 0
    assert "Timed captions of long video" in Path("site/index.html").read_text()
