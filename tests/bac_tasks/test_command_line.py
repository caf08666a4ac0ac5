"""`lmms-eval` and `bac`, as users run them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from bac_tasks.cli import main
from bac_tasks.harness import TASKS_FOLDER
from bac_tasks.runs import load_run
from bac_tasks.synth import synthesize
from tests.support.harness import command, evaluate, gold_by_prompt, replies_of, run
from tests.support.server import serving

CHECKOUT = Path(__file__).parents[2]


def imported_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())


def test_help_and_the_plugin_load_nothing_heavy():
    heavy = {"torch", "numpy", "pydantic", "pyarrow", "PIL", "datasets", "transformers", "cv2", "av"}
    for code, marker in [
        ("from bac_tasks.cli import main; main(['--help'])", "bac_preprocessing.release.commands"),
        ("import lmms_eval.models", "bac_tasks.harness.plugin"),
    ]:
        modules = imported_by(code)
        assert marker in modules
        assert not modules & heavy


def test_synth_and_show(capsys):
    assert main(["synth", "--out", "my data", "--shots", "4", "--seed", "3"]) == 0
    assert main(["show", "my data", "train_001", "--grounding", "PVB", "--out", "sheet.png"]) == 0
    assert "seed3_train_001" in capsys.readouterr().out
    assert Image.open("sheet.png").width > 1000
    assert main(["show", "my data", "1", "--out", "sheet.png", "--overwrite"]) == 0
    assert "seed3_train_000" in capsys.readouterr().out  # the test split has one shot
    assert main(["show", "demo", "--out", "sheet.png", "--overwrite"]) == 0


def test_an_export_is_replaced_only_when_asked_and_only_if_it_holds_nothing_else(drawn, capsys):
    export = ["export", str(drawn), "--out", "release"]
    assert [main([*export, *more]) for more in (["--unpacked"], [], ["--overwrite"])] == [0, 1, 0]
    assert not list(Path("release").rglob("input_sequence.json"))
    Path("release/shot_captions/notes.txt").touch()
    assert main([*export, "--overwrite"]) == 1 and "notes.txt is not part of it" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("show DATA 77 --out a.png", "no shot has"),
        ("show DATA shot0 --out a.png", "6 shots match"),
        ("show DATA nobody --out a.png", "no shot has"),
        ("show DATA --grounding outline --out a.png", "Choose from ftc"),
        ("show DATA --grounding mask --out a.png", "has no masks"),
        ("show DATA --out a.jpg", "must end in .png"),
        ("show DATA --protocol none.yaml --out a.png", "none.yaml: there is no such file"),
        ("show nowhere --out a.png", "nowhere: there is no such folder"),
        ("compare nowhere", "nowhere: there is no such file or folder"),
        ("build a.mp4 --out b --workers 0", "at least 1 worker"),
        ("train DATA --base nowhere --out a", "nowhere: there is no such folder, and a Hub id is OWNER/NAME"),
        ("synth --out DATA", "--overwrite"),
        ("synth --out d --shots 0", "at least 1 shot"),
    ],
)
def test_a_mistake_is_a_message_and_an_exit_code(arguments, cause, drawn, capsys):
    assert main([str(drawn) if word == "DATA" else word for word in arguments.split()]) == 1
    assert cause in capsys.readouterr().err


def test_the_tasks_are_listed():
    listed = run("lmms-eval", "--tasks", "list").stdout
    assert all(f" - {file.stem}\n" in listed for file in TASKS_FOLDER.glob("*.yaml"))
    assert " - mmmu\n" in listed


def test_unreadable_data_exits_with_a_message_and_no_traceback():
    done = run("lmms-eval", "--model", "dummy", "--tasks", "bac_qa", BAC_DATA="/no/such/data")
    assert done.returncode == 1
    assert done.stderr.endswith("bac: BAC_DATA: /no/such/data: there is no such folder\n")
    assert "Traceback" not in done.stdout + done.stderr


def test_a_misspelt_task_exits_non_zero_and_leaves_a_failed_record():
    done = run("lmms-eval", "--model", "dummy", "--tasks", "bac_qa,bac_qa_pbv", "--output_path", "out")
    assert (done.returncode, load_run("out").complete) == (1, False)


def test_failed_requests_exit_non_zero_with_everything_saved(small_run, drawn):
    first = next(iter(gold_by_prompt(drawn)))
    with serving(lambda text: 400 if text == first else "P1") as server:
        options = ["--output_path", "out", "--log_samples", "--include_path", TASKS_FOLDER]
        done = run("lmms-eval", "--model", "openai", "--model_args", server.model_args(), "--tasks", "bac_qa", *options)
    assert done.returncode == 1
    assert "INCOMPLETE: 1 of 12 failed" in done.stdout
    assert f"Run record: {next(Path('out/bac_runs').absolute().iterdir())}" in done.stdout
    assert not load_run("out").complete
    (samples,) = Path("out").rglob("*samples_bac_qa.jsonl")
    assert [json.loads(line)["qa_overall"]["outcome"] for line in samples.open()].count("failed") == 1


def test_a_killed_run_resumes_to_the_same_results(small_run, tiny, monkeypatch):
    synthesize(Path("longer"), shots=24, test_share=1)
    monkeypatch.setenv("BAC_DATA", "longer")
    model = f"pretrained={tiny('qwen3_vl')}"
    arguments = command("lmms-eval", "--model", "bac", "--model_args", model, "--tasks", "bac_qa", "--output_path", "o")
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(file.stat().st_size for file in Path("cache").rglob("*.jsonl")):
            time.sleep(0.02)
        process.kill()
    assert not load_run("o").complete
    _, resumed = evaluate("bac", model)
    monkeypatch.setenv("BAC_CACHE", "empty")
    _, unbroken = evaluate("bac", model)
    assert 0 < resumed.reused_replies < 96
    assert resumed.tasks == unbroken.tasks


def test_two_ranks_agree_with_one_process_and_never_share_a_shot(small_run, tiny, monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    model = f"pretrained={tiny('qwen3_vl')},device=cpu"
    launch = ["launch", "--multi_gpu", "--num_processes", 2, "--main_process_port", port, "-m", "lmms_eval"]
    options = ["--model", "bac", "--model_args", model, "--tasks", "bac_qa,bac_qa_pvb", "--output_path", "out"]
    done = run("accelerate", *launch, *options, ACCELERATE_USE_CPU="true", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stderr
    # Each rank stores its replies in a file of its own, and a shot has 8 here.
    assert sorted(len(file.read_text().splitlines()) for file in Path("cache").rglob("*.jsonl")) == [8, 16]
    monkeypatch.setenv("BAC_CACHE", "empty")
    assert load_run("out").tasks == evaluate("bac", model, ["bac_qa", "bac_qa_pvb"])[1].tasks


def test_a_wheel_runs_the_demo_set_outside_the_checkout_and_offline(tiny):
    source = Path("source")
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "bac_runs"))
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", source], check=True)
    shutil.unpack_archive(next(Path("dist").iterdir()), "site", "zip")
    for room, package in [
        ("bac_tasks", "bac_tasks"),
        *((r, f"bac_{r}") for r in ("preprocessing", "training", "leaderboard")),
    ]:
        files = [
            {file.relative_to(root) for file in root.rglob("*") if file.is_file() and file.suffix != ".pyc"}
            for root in (source / room, Path("site", package))
        ]
        assert files[0] == files[1]

    environment = {"PYTHONPATH": str(Path("site").absolute()), "HF_HUB_OFFLINE": "1", "HF_TOKEN": ""}
    where = run("python", "-c", "import bac_tasks; print(bac_tasks.__file__)", **environment).stdout
    assert where.startswith(environment["PYTHONPATH"] + os.sep)
    options = ["--model", "bac", "--model_args", f"pretrained={tiny('smolvlm')}", "--gen_kwargs", "max_new_tokens=1"]
    done = run("lmms-eval", *options, "--tasks", "bac_qa", **environment)
    assert "| bac_qa (demo " in done.stdout, done.stderr
    assert len(replies_of(load_run("."))) == 32
