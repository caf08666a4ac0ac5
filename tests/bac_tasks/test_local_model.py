import json
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import accelerate
import numpy as np
import pytest
import safetensors.torch
import torch
from torch.overrides import TorchFunctionMode

from bac_preprocessing.naming import pipelines, speech
from bac_preprocessing.naming.entities import NameFinder
from bac_tasks.captioner import modeling
from bac_tasks.captioner.inputs import load_encoder
from bac_tasks.captioner.running import CaptionerModel
from bac_tasks.errors import BacError
from bac_tasks.grounding import GROUNDINGS, Decoding, Protocol, ground
from bac_tasks.models import Reply, Request, devices
from bac_tasks.models.local import LocalModel
from bac_tasks.models.settings import ModelSettings
from bac_tasks.models.sharing import TESTED_FAMILIES
from bac_tasks.shots import open_dataset
from bac_training.captioner.assembly import new_captioner
from tests.support.captioner import tiny_recipe
from tests.support.harness import run
from tests.support.plain import DEVICE, EXACT, LogitsLog, PlainModel
from tests.support.tiny_models import FAMILIES, save_tiny_adapter, save_tiny_model

SMALL = Protocol(max_pixels=16_384, max_new_tokens=6)
WHOLE = {
    "internvl": {"crop_to_patches": False},
    "ovis2": {"crop_to_patches": False},
    "smolvlm": {"do_image_splitting": False},
    "molmo2": {"max_crops": 1},
}


def load(pretrained, **settings):
    model = LocalModel(ModelSettings(pretrained=str(pretrained), **EXACT | settings))
    model.observer = LogitsLog()
    return model


def requests(folder, shot=0, groundings=("fvb_ftc",), protocol=SMALL):
    dataset = open_dataset(folder)
    views = [ground(list(dataset.shots.values())[shot], GROUNDINGS[name], protocol) for name in groundings]
    return [
        Request(pictures, view.prompt(question), protocol.decoding)
        for view in views
        for pictures in [view.pictures(dataset.images(view.shot))]
        for question in view.shot.questions
    ]


def assert_matches_plain(model, plain, asked, tolerance=2e-4):
    for request, reply in zip(asked, model.ask(asked), strict=True):
        images = [picture.image for picture in request.pictures]
        text, logits = plain.ask(images, request.text, request.decoding.max_new_tokens)
        assert reply.text.strip() == text
        torch.testing.assert_close(model.observer.of(request), logits, atol=tolerance, rtol=0, check_device=False)


def count_inputs(module, name):
    """The sizes of the batches or sequences that go through a module."""
    sizes = []
    module.register_forward_pre_hook(
        lambda _, args, kwargs: sizes.append((args[0] if args else kwargs[name]).shape), with_kwargs=True
    )
    return sizes


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_gives_the_text_and_logits_of_plain_generate(family, tiny, drawn, caplog):
    model = load(tiny(family))
    assert (model.facts["path"] == "shared") == (family != "gemma3")
    assert ("takes the plain path" in caplog.text) == (family == "gemma3")
    assert_matches_plain(model, PlainModel(tiny(family), **WHOLE.get(family, {})), requests(drawn, 0, GROUNDINGS))


def test_each_family_that_skips_the_trial_is_tested_above():
    assert set(FAMILIES) >= TESTED_FAMILIES


def test_smolvlm2_with_its_real_weights(drawn):
    name = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    asked = requests(drawn, protocol=Protocol(frames=2, max_new_tokens=8))[:3]
    model = load(name)
    assert_matches_plain(model, PlainModel(name, do_image_splitting=False), asked, tolerance=5e-3)
    assert model.facts["weights"].startswith(f"{name}@")


@pytest.mark.parametrize("family", ["smolvlm", "internvl"])
def test_tiling_is_there_when_asked_for(family, tiny, drawn):
    assert_matches_plain(load(tiny(family), tile=True), PlainModel(tiny(family)), requests(drawn))


def test_a_template_with_the_question_in_the_middle(tiny, drawn):
    protocol = SMALL.model_copy(update={"qa_template": "{questions_string}\n{input_boxes_string}\nReply in JSON."})
    assert_matches_plain(load(tiny("qwen3_vl")), PlainModel(tiny("qwen3_vl")), requests(drawn, protocol=protocol))


def test_requests_without_pictures(tiny):
    asked = [Request((), text, SMALL.decoding) for text in ("Who is it?", "Who is it? Tell.", "Else")]
    assert_matches_plain(load(tiny("qwen3_vl")), PlainModel(tiny("qwen3_vl")), asked)


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"gemma3"}))
def test_frames_encoded_together_as_on_a_gpu(family, tiny, drawn, monkeypatch):
    monkeypatch.setattr("bac_tasks.models.frame_features.frames_at_once", lambda device: 8)
    plain = PlainModel(tiny(family), **WHOLE.get(family, {}))
    assert_matches_plain(load(tiny(family)), plain, requests(drawn, 0, GROUNDINGS))


@pytest.mark.parametrize("key_heads", [1, 2])
def test_a_batch_of_any_length_gives_the_logits_of_a_cpu(key_heads):
    """A GPU's attention works in blocks of tokens."""
    folder, decoding = save_tiny_model("llava", "model", num_key_value_heads=key_heads), Decoding(max_new_tokens=1)
    model, plain = load(folder), PlainModel(folder, device="cpu")
    for length in range(1, 65):
        asked = [Request((), f"{length}: {text}", decoding) for text in ("7" * length, "8")]
        assert_matches_plain(model, plain, asked)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_stays_close_to_float32(dtype, tiny, drawn):
    asked, half, full = requests(drawn), load(tiny("qwen3_vl"), dtype=dtype), load(tiny("qwen3_vl"))
    half.ask(asked), full.ask(asked)
    assert half.model.dtype == getattr(torch, dtype)
    for request in asked:
        assert 0 < (half.observer.of(request)[0] - full.observer.of(request)[0]).abs().mean() < 0.1


def test_each_distinct_frame_is_encoded_once_and_each_prefix_computed_once(tiny, drawn):
    model, asked = load(tiny("llava")), requests(drawn, 0, GROUNDINGS)
    frames = count_inputs(model.model.model.vision_tower, "pixel_values")
    tokens = count_inputs(model.model.get_input_embeddings(), "input")
    model.ask(asked)
    assert sum(shape[0] for shape in frames) == len({p.digest for request in asked for p in request.pictures}) <= 24
    longest = PlainModel(tiny("llava")).processor.tokenizer(max((request.text for request in asked), key=len))
    assert sum(shape[1] for shape in tokens) < 5 * (8 * 16 + len(longest.input_ids))


def test_a_question_gets_the_same_logits_alone_in_any_batch_and_after_any_shot(tiny, drawn, monkeypatch):
    asked, results = requests(drawn, 1), []
    for number, (size, before, batch) in enumerate([(1, [], asked), (4, [], asked), (4, requests(drawn), asked[:1])]):
        monkeypatch.setenv("BAC_CACHE", f"cache{number}")
        model = load(tiny("qwen3_vl"), max_batch_size=size)
        model.ask(before)
        results.append((model.ask(batch), model.observer.of(asked[0])))
    assert results[0][0] == results[1][0]
    for _, logits in results[1:]:
        torch.testing.assert_close(logits, results[0][1], atol=1e-4, rtol=0)


def test_a_family_that_fails_the_trial_takes_the_plain_path(tiny, drawn, monkeypatch):
    monkeypatch.setattr("bac_tasks.models.shared_prefix._own_and_shared", lambda *_: None)  # as if masks were ignored
    model = load(tiny("ovis2"))
    assert model.facts["path"].startswith("plain: in a trial")
    assert_matches_plain(model, PlainModel(tiny("ovis2"), **WHOLE["ovis2"]), requests(drawn))


def test_sampling_is_seeded_by_request_whatever_the_batch(tiny, drawn, monkeypatch):
    def sampled(cache, seed, size):
        monkeypatch.setenv("BAC_CACHE", cache)
        protocol = SMALL.model_copy(update={"temperature": 1.0, "top_p": 0.9, "top_k": 20, "seed": seed})
        return load(tiny("llava"), max_batch_size=size).ask(requests(drawn, protocol=protocol))

    assert sampled("a", 0, 1) == sampled("b", 0, 4) != sampled("c", 1, 4)


def test_as_on_a_gpu_the_next_shot_is_prepared_while_the_model_works(tiny, drawn, monkeypatch):
    monkeypatch.setattr("bac_tasks.models.local.preparing_threads", lambda device: 1)
    model, second_built = load(tiny("llava")), threading.Event()
    overlapped = []
    model.observer = lambda *_: overlapped.append(second_built.wait(30))

    def build(shot):
        if shot == 1:
            second_built.set()
        return requests(drawn, shot)

    assert len(next(model.ask_each([0, 1], build))) == 4
    assert all(overlapped)


class TestStoredReplies:
    def asked_again(self, pretrained, asked, **settings):
        model = load(pretrained, **settings)
        model.ask(asked)
        return len(model.observer)

    def test_nothing_is_asked_twice_but_other_pixels_text_or_decoding_are(self, tiny, drawn):
        first, other_shot = requests(drawn)[0], requests(drawn, 1)[0]
        assert self.asked_again(tiny("llava"), [first, first]) == 1
        assert self.asked_again(tiny("llava"), [first]) == 0
        changed = [
            Request(other_shot.pictures, first.text, first.decoding),
            Request(first.pictures, first.text + " ", first.decoding),
            Request(first.pictures, first.text, Decoding(max_new_tokens=5)),
        ]
        assert self.asked_again(tiny("llava"), changed) == 3
        assert self.asked_again(tiny("llava"), [first], dtype="bfloat16") == 1

    def test_new_weights_in_the_same_folders_are_asked_afresh(self, drawn):
        asked = requests(drawn)
        for base_seed, adapter_seed, expected in [(0, 0, 4), (0, 0, 0), (0, 1, 4), (1, 1, 4)]:
            save_tiny_adapter(save_tiny_model("llava", "base", base_seed), "adapter", adapter_seed)
            assert self.asked_again("base", asked, adapter="adapter") == expected

    def test_a_failure_is_not_stored_and_the_replies_before_it_are(self, tiny, drawn):
        model, asked = load(tiny("llava"), max_batch_size=1), requests(drawn)

        def run_out_of_memory(request, _, seen=set()):  # noqa: B006
            seen.add(request.key)
            if len(seen) == 3:
                raise torch.OutOfMemoryError("out of memory")

        model.observer = run_out_of_memory
        failures = [reply.failure for reply in model.ask(asked) if reply.failure]
        assert failures == ["OutOfMemoryError: out of memory"] * 2
        assert self.asked_again(tiny("llava"), asked) == 2

    def test_a_line_cut_short_by_a_kill_is_asked_again(self, tiny, drawn):
        self.asked_again(tiny("llava"), requests(drawn))
        (file,) = Path("cache").rglob("*.jsonl")
        file.write_bytes(file.read_bytes()[:-4])
        assert self.asked_again(tiny("llava"), requests(drawn)) == 1


@pytest.mark.parametrize("family", ["qwen3_vl", "gemma3"])
class TestTokenBudget:
    def say(self, folder, script, decoding, **settings):
        """The reply of a model that is made to say `script` and then end."""
        model = load(folder, **settings)
        tokenizer = PlainModel(folder).processor.tokenizer
        tokens = iter([*tokenizer.encode(script), tokenizer.eos_token_id])
        model.observer = lambda _, logits: logits.index_fill_(0, torch.tensor(next(tokens), device=DEVICE), 1e4)
        return model.ask([Request((), "Who?", decoding)])[0]

    def test_a_plain_model_gets_few_tokens(self, family, tiny):
        assert self.say(tiny(family), "0123456789", Decoding(answer_tokens=4)) == Reply("0123", clipped=True)
        assert self.say(tiny(family), "012", Decoding(answer_tokens=5)) == Reply("012")

    def test_a_thinking_model_gets_the_whole_budget(self, family, tiny):
        script = "<think>0123456789</think>\n\nIt is P2"
        assert self.say(tiny(family), script, Decoding(answer_tokens=4)).text == script

    def test_so_does_one_whose_template_opens_the_thought(self, family, tiny):
        reply = self.say(tiny(family), "0123456789</think>P2", Decoding(answer_tokens=4), enable_thinking=True)
        assert reply.text == "<think>0123456789</think>P2"

    @pytest.mark.parametrize("script", ["<think>0123456789</think>P2", "<think>012345</think>P2"])
    def test_a_reply_cut_off_before_its_answer_has_failed(self, family, tiny, script):
        reply = self.say(tiny(family), script, Decoding(answer_tokens=4, max_new_tokens=8))
        assert "max_new_tokens=32" in reply.failure


def test_a_prompt_longer_than_the_model_takes_has_failed(tiny):
    (reply,) = load(tiny("llava")).ask([Request((), "0123456789" * 900, SMALL.decoding)])
    assert "the model takes 8192" in reply.failure


def test_output_that_is_not_a_number_has_failed(tiny, drawn):
    model = load(tiny("llava"))
    model.model.lm_head.weight.data[3] = torch.nan
    assert all("not a number" in reply.failure for reply in model.ask(requests(drawn)))


class TestAdapters:
    def test_it_gives_the_trained_logits_which_are_not_the_bases(self, tiny, drawn):
        base, asked = tiny("qwen3_vl"), requests(drawn)
        trained = save_tiny_adapter(base, "adapter")
        tuned, untuned = load(base, adapter="adapter"), load(base)
        assert_matches_plain(tuned, PlainModel(base, trained), asked)
        untuned.ask(asked)
        assert (tuned.observer.of(asked[0])[0] - untuned.observer.of(asked[0])[0]).abs().max() > 0.1

    def test_in_half_precision_it_is_applied_without_merging(self, tiny, drawn):
        base, asked = tiny("qwen3_vl"), requests(drawn)[:1]
        save_tiny_adapter(base, "adapter")
        half, full = load(base, adapter="adapter", dtype="bfloat16"), load(base, adapter="adapter")
        half.ask(asked), full.ask(asked)
        assert any("lora_A" in name for name, _ in half.model.named_parameters())
        assert (half.observer.of(asked[0])[0] - full.observer.of(asked[0])[0]).abs().mean() < 0.1

    @pytest.mark.parametrize("fault", ["missing", "unexpected"])
    def test_weights_that_do_not_fit_are_errors(self, fault, tiny):
        save_tiny_adapter(tiny("llava"), "adapter")
        weights = safetensors.torch.load_file("adapter/adapter_model.safetensors")
        name = next(iter(weights))
        tensor = weights.pop(name) if fault == "missing" else weights[name].clone()
        extra = {} if fault == "missing" else {name.replace("layers.0", "layers.9"): tensor}
        safetensors.torch.save_file(weights | extra, "adapter/adapter_model.safetensors")
        with pytest.raises(BacError, match=f"adapter: does not fit .* {fault}"):
            load(tiny("llava"), adapter="adapter")

    def test_a_subfolder_of_a_hub_repository(self, tiny, drawn, monkeypatch):
        from huggingface_hub import constants

        repository, commit = Path("hub/models--lab--adapters").absolute(), "a" * 40
        trained = save_tiny_adapter(tiny("llava"), repository / "snapshots" / commit / "2b")
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text(commit)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(repository.parent))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        model = load(tiny("llava"), adapter="lab/adapters/2b")
        assert model.facts["adapter"] == f"lab/adapters@{commit}/2b"
        assert_matches_plain(model, PlainModel(tiny("llava"), trained), requests(drawn))


class TestLoading:
    def test_a_library_that_cannot_be_imported_fails_the_command(self):
        Path("broken").mkdir()
        Path("broken/cv2.py").write_text("raise ImportError('libGL.so.1 is missing')")
        done = run("lmms-eval", "--model", "bac", "--tasks", "bac_qa", PYTHONPATH=str(Path("broken").absolute()))
        assert done.returncode == 1 and "stopped before the run began" in done.stderr

    def test_a_checkpoint_that_lacks_weights_is_an_error(self, tiny):
        shutil.copytree(tiny("llava"), "model")
        weights = safetensors.torch.load_file("model/model.safetensors")
        weights.popitem()
        safetensors.torch.save_file(weights, "model/model.safetensors", {"format": "pt"})
        with pytest.raises(BacError, match="lacks 1 weights"):
            load("model")

    def test_a_models_own_code_is_not_run_unasked(self):
        Path("model").mkdir()
        classes = {"AutoConfig": "own.Config", "AutoModelForImageTextToText": "own.Model"}
        Path("model/config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
        Path("model/own.py").write_text("open('it-ran', 'w')")
        with pytest.raises(BacError, match="trust_remote_code=true"):
            load("model")
        assert not Path("it-ran").exists()

    def test_no_kernels_are_taken_from_the_hub(self, tiny):
        assert not load(tiny("qwen3_vl")).model.use_kernels

    def test_a_device_map_with_its_hooks(self, tiny, drawn):
        model = load(tiny("qwen3_vl"), device_map="auto")
        accelerate.dispatch_model(
            model.model, dict.fromkeys(("model", "lm_head"), model.model.device), force_hooks=True
        )
        assert_matches_plain(model, PlainModel(tiny("qwen3_vl")), requests(drawn))

    def test_a_device_that_is_not_there_is_an_error(self):
        with pytest.raises(BacError, match="cuda:99 is not available"):
            devices.choose_device("cuda:99")

    @pytest.mark.parametrize("setting", ["device=cuda:0", "device_map=auto"])
    def test_each_process_of_a_launch_keeps_to_its_own_gpu(self, setting, monkeypatch):
        from bac_tasks.harness.backend import BacBackend

        monkeypatch.setenv("WORLD_SIZE", "2")
        with pytest.raises(BacError, match=setting.partition("=")[0] + ".* GPU"):
            BacBackend.create_from_arg_string(f"pretrained=./never-loaded,{setting}")

    def test_the_precision_for_each_device(self, monkeypatch):
        assert devices.choose_dtype("auto", torch.device("cpu")) == torch.float32
        for capability, is_new, dtype in [((7, 5), False, torch.float16), ((8, 0), True, torch.bfloat16)]:
            monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _, given=capability: given)
            monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *_, given=is_new: given)
            assert devices.choose_dtype("auto", torch.device("cuda", 0)) == dtype
            assert devices.choose_dtype("auto", torch.device("mps")) == dtype


class TestTheOtherModels:
    """The captioner, its parts, and those that hear and find names."""

    @pytest.mark.parametrize(("part", "weight"), [("encoder", "attention"), ("decoder", "mlp")])
    def test_a_part_that_lacks_weights_is_an_error(self, part, weight):
        recipe = tiny_recipe(Path.cwd(), "vit")
        file = Path(getattr(recipe, part), "model.safetensors")
        weights = safetensors.torch.load_file(file)
        del weights[next(name for name in weights if weight in name)]
        safetensors.torch.save_file(weights, file, {"format": "pt"})
        with pytest.raises(BacError, match="lacks 1 weights"):
            new_captioner(recipe, 4, "")

    @pytest.mark.parametrize(
        "open_it",
        [
            lambda: load_encoder("model"),
            lambda: new_captioner(replace(tiny_recipe(Path.cwd()), decoder="model"), 4, ""),
            lambda: pipelines.load_pipeline("token-classification", "model", "cpu"),
        ],
    )
    def test_nobody_is_asked_whether_to_run_a_models_own_code(self, open_it, monkeypatch):
        monkeypatch.setattr("builtins.input", lambda _: "y")
        Path("model").mkdir()
        Path("model/config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}}))
        Path("model/own.py").write_text("open('it-ran', 'w')")
        with pytest.raises(BacError, match=r"code of its own$"):
            open_it()
        assert not Path("it-ran").exists()

    @pytest.mark.parametrize(("side", "grid"), [(18, 4), (8, 4), (2, 3)])
    def test_cells_are_pooled_as_pytorch_pools_them(self, side, grid):
        cells = torch.randn(2, 5, side, side)
        torch.testing.assert_close(modeling._pooled(cells, grid), torch.nn.functional.adaptive_avg_pool2d(cells, grid))

    @pytest.mark.parametrize("encoder", ["dinov2", "resnet"])
    def test_the_captioner_keeps_to_its_device_and_to_what_mps_has(self, encoder):
        class LikeMps(TorchFunctionMode):
            def __torch_function__(self, function, _, args=(), kwargs=None):
                assert function.__name__ != "adaptive_avg_pool2d" or args[1] == (1, 1)
                return function(*args, **kwargs or {})

        recipe = tiny_recipe(Path.cwd(), encoder, "bert", latents=0)  # the others' masks need real values
        model = new_captioner(recipe, 4, "")[0].to("meta", torch.bfloat16).eval()
        with LikeMps():
            features = model.encode(torch.zeros(4, 42, 42, 3, dtype=torch.uint8))
        logits, _ = model(features[None], torch.zeros(1, 3, dtype=torch.long, device="meta"), torch.tensor([3]))
        assert (logits.device.type, logits.dtype) == ("meta", torch.bfloat16)

    @pytest.mark.parametrize("choices", [(), ("A red ball.",)])
    def test_a_captioners_output_that_is_not_a_number_is_no_reply(self, choices, drawn):
        for part in new_captioner(tiny_recipe(Path.cwd()), 8, ""):
            part.save_pretrained("model")
        captioner = CaptionerModel(ModelSettings(pretrained="model"))
        captioner.model.matcher.bias.data.fill_(torch.nan)
        with pytest.raises(BacError, match="not a number"):
            list(captioner.ask_each([[replace(requests(drawn)[0], choices=choices)]], list))
        assert not list(Path().rglob("*.jsonl"))

    def test_names_are_found_and_sound_is_heard_in_bfloat16(self, monkeypatch):
        monkeypatch.setattr(devices, "choose_dtype", lambda *_: torch.bfloat16)
        for module in ("entities", "speech"):  # past the cache of loaded models
            monkeypatch.setattr(f"bac_preprocessing.naming.{module}.load_pipeline", pipelines.load_pipeline.__wrapped__)
        assert NameFinder().spans("We met David Miller in Paris.") == [(7, 19)]
        hum = np.sin(np.arange(16_000, dtype=np.float32) / 10) / 10
        assert all(0 <= cue.start < cue.end <= 1 for cue in speech._heard(hum, "openai/whisper-tiny", "auto"))

    def test_new_speech_weights_in_the_same_folder_hear_afresh(self, monkeypatch):
        def whisper(*_, **__):
            return {"chunks": [{"timestamp": (0, 1), "text": Path("model/config.json").read_text()}]}

        monkeypatch.setattr(speech, "load_pipeline", lambda *_: whisper)
        Path("model").mkdir()
        for text in ("old", "newer"):
            Path("model/config.json").write_text(text)
            assert [cue.text for cue in speech._heard(np.ones(16_000), "model", "cpu")] == [text]
