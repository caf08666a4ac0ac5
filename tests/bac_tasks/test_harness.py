"""The plugin inside lmms-eval, in this process."""

import json
from pathlib import Path

import pytest

from bac_tasks.errors import BacError
from bac_tasks.grounding import GROUNDINGS
from bac_tasks.runs import load_run
from bac_tasks.secrets import Secrets
from bac_tasks.shots import open_dataset
from tests.support.harness import evaluate, gold_by_prompt, replies_of
from tests.support.server import serving

pytestmark = pytest.mark.usefixtures("small_run")


@pytest.fixture
def other_task():
    Path("other").mkdir()
    Path("other/sums.jsonl").write_text('{"sum": "1+1?", "is": "2"}\n{"sum": "2+2?", "is": "4"}\n')
    config = {
        "task": "sums",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(Path("other/sums.jsonl").absolute())}},
        "test_split": "test",
        "doc_to_text": "sum",
        "doc_to_target": "is",
        "generation_kwargs": {"max_new_tokens": 3},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    Path("other/sums.yaml").write_text(json.dumps(config))
    return {"include": ["other"], "bootstrap_iters": 0}


def test_the_record_says_what_was_run(tiny, drawn):
    results, record = evaluate("bac", f"pretrained={tiny('qwen3_vl')}", log_samples=False)
    task, digest = record.tasks["bac_qa"], open_dataset(drawn).benchmark_digest
    assert (task.dataset.name, task.dataset.digest, task.grounding) == ("drawn", digest, "fvb_ftc")
    alias = f"bac_qa (drawn {digest[:8]}, synthetic, min_pixels 16384, max_pixels 16384)"
    assert results["results"]["bac_qa"]["alias"] == alias
    settings = {"frames": 8, "max_pixels": 16_384, "max_new_tokens": 6, "temperature": 0}
    assert settings.items() <= task.protocol.items()
    assert "{question}" in task.protocol["qa_template"]
    assert (record.model.backend, record.model.loaded["family"]) == ("bac", "qwen3_vl")
    assert {"bac", "lmms_eval", "transformers", "torch"} <= record.versions.keys()
    assert (record.complete, record.limited, len(task.results)) == (True, False, 12)


def test_the_group_runs_five_groundings_and_agrees_with_each_alone(tiny, monkeypatch):
    model = f"pretrained={tiny('qwen3_vl')}"
    _, together = evaluate("bac", model, ["bac_qa_groundings", "bac_qa"])
    assert {task.grounding for task in together.tasks.values()} == set(GROUNDINGS)
    assert together.tasks["bac_qa"].results == together.tasks["bac_qa_fvb_ftc"].results
    assert together.tasks["bac_qa"].results != together.tasks["bac_qa_pvb"].results
    monkeypatch.setenv("BAC_CACHE", "empty")
    _, alone = evaluate("bac", model, ["bac_qa_pvb"])
    assert alone.reused_replies == 0
    assert replies_of(alone).items() <= replies_of(together).items()


def test_a_limited_run_says_so_and_counts_only_whole_shots(drawn):
    with serving(gold_by_prompt(drawn).get) as server:
        results, record = evaluate("openai", server.model_args(), limit=6, offset=2)
    assert record.limited
    assert "only 6 of 12 asked" in results["results"]["bac_qa"]["alias"]
    assert record.tasks["bac_qa"].metrics["qa_clip"].count == 1


def test_logged_samples_carry_ids_gold_and_the_digest(drawn):
    with serving(lambda _: "<think>P2</think>P1") as server:
        results, record = evaluate("openai", server.model_args())
    logged = results["samples"]["bac_qa"][5]["qa_overall"]
    assert logged.items() >= record.tasks["bac_qa"].results[5].model_dump().items()
    assert (logged["answer"], logged["dataset_digest"]) == ("P1", open_dataset(drawn).benchmark_digest)


def test_other_tasks_run_beside_ours_and_alone_leave_no_record(other_task):
    with serving(lambda text: "2" if "+" in text else "P1") as server:
        alone, record = evaluate("openai", server.model_args(), ["sums"], **other_task)
        assert record is None
        assert not Path("bac_runs").exists()
        both, record = evaluate("openai", server.model_args(), ["sums", "bac_qa"], **other_task)
    assert alone["results"]["sums"]["exact_match,none"] == both["results"]["sums"]["exact_match,none"] == 0.5
    assert list(record.tasks) == ["bac_qa"]


def test_our_backend_answers_other_tasks(tiny, other_task):
    from tests.support.plain import PlainModel

    results, _ = evaluate("bac", f"pretrained={tiny('llava')}", ["sums"], **other_task)
    assert results["samples"]["sums"][0]["filtered_resps"] == [PlainModel(tiny("llava")).ask([], "1+1?", 3)[0]]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("", "set but empty"),
        ("nowhere", "no such folder"),
        ("./no/where", "no such folder"),
        (".", "not a BAC dataset"),
    ],
)
def test_data_that_cannot_be_read_is_an_error_before_the_model_loads(value, cause, monkeypatch):
    monkeypatch.setenv("BAC_DATA", value)
    with pytest.raises(BacError, match=cause):
        evaluate("bac", "pretrained=./no-such-model")
    assert not load_run(".").complete


@pytest.mark.parametrize(
    ("model_args", "options", "cause"),
    [
        (",adaptor=x", {}, "adaptor: no such setting"),
        (",adapter=./nowhere", {}, "no such folder"),
        ("", {"gen_kwargs": "num_beams=4"}, "no setting num_beams"),
        ("", {"gen_kwargs": "do_sample=true"}, "temperature"),
        ("", {"gen_kwargs": "max_tokens=9"}, "is it max_new_tokens"),
        ("", {"offset": 99}, "only 12"),
        ("", {"repeats": 2}, "--repeats"),
        ("", {"system_instruction": "Be brief."}, "--system_instruction"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(model_args, options, cause, tiny):
    with pytest.raises(BacError, match=cause):
        evaluate("bac", f"pretrained={tiny('llava')}{model_args}", **options)


def test_more_frames_than_the_dataset_has_is_an_error(small_run):
    small_run.write_text("frames: 16")
    with pytest.raises(BacError, match="asks for 16 frames"):
        evaluate("dummy")


def test_an_old_run_never_stands_in_for_one_that_failed(tiny):
    evaluate("bac", f"pretrained={tiny('llava')}")
    assert load_run(".").complete
    with pytest.raises(BacError):
        evaluate("bac", "pretrained=./gone")
    with pytest.raises(BacError, match="holds 2 runs"):
        load_run(".")
    errors = {load_run(path).error for path in Path("bac_runs").iterdir()}
    assert errors == {None, "./gone: there is no such folder"}


def test_secrets_are_hidden_wherever_they_stand(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "from-the-environment")
    given = {"base_url": "https://me:pw@host/v1?key=abc", "api_key": "k", "max_tokens": 5, "m": "from-the-environment"}
    assert Secrets(given).hide_in(given) == {
        "base_url": "https://[hidden]@host/v1?[hidden]",
        "api_key": "[hidden]",
        "max_tokens": 5,
        "m": "[hidden]",
    }
