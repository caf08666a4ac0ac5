"""From footage to a leaderboard, with tiny models and the commands that users type."""

import json
import shlex
from pathlib import Path

from bac_tasks.cli import main
from bac_tasks.runs import load_run
from tests.support.faces import write_cast, write_films
from tests.support.harness import run
from tests.support.server import serving
from tests.support.writer import draft


def bac(line):
    assert main(shlex.split(line)) == 0


def test_build_generate_train_evaluate_compare_submit_and_build_the_site(face_weights, tiny, monkeypatch, capsys):
    films, base = shlex.join(map(str, write_films(Path("films")))), tiny("qwen3_vl")
    write_cast(Path("cast"))
    Path("small.yaml").write_text("max_pixels: 16384\nframes: 2\nmax_new_tokens: 4\n")
    monkeypatch.setenv("BAC_PROTOCOL", "small.yaml")
    bac(f"build {films} --cast cast --out mine --test-share 0.5")
    with serving(draft) as server:
        bac(f"generate mine --model writer --url {server.url}")
    bac(f"train mine --base {base} --out adapter --targets questions --epochs 8 --batch 1 --learning-rate 1e-2")
    for out, model in (("before", f"pretrained={base}"), ("after", "adapter=adapter")):
        options = ["--model", "bac", "--model_args", model, "--tasks", "bac_qa", "--output_path", out]
        done = run("lmms-eval", *options, BAC_DATA="mine")
        assert done.returncode == 0, done.stderr
    before, after = (load_run(out).tasks["bac_qa"] for out in ("before", "after"))
    assert [r.reply for r in before.results] != [r.reply for r in after.results] and not after.training_marks

    capsys.readouterr()
    bac("compare after before --json")
    overall = json.loads(capsys.readouterr().out)["tables"][0]["differences"][0]
    assert [overall["first_value"], overall["second_value"]] == [t.metrics["qa_overall"].value for t in (after, before)]
    for out in ("before", "after"):
        bac(f"board submit {out} --name {out} --out entries/{out}.json")
    bac("board verify entries/after.json --run after")
    bac("board build")
    page = Path("site/index.html").read_text()
    assert all(word in page for word in (">before</a>", ">after</a>", 'data-value="rescored"', "model-labelled"))
    assert not any(str(base) in file.read_text() or "Marsh" in file.read_text() for file in Path("site").iterdir())
