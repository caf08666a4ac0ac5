"""Whether `bac train` teaches SmolVLM2-256M who does what, and the runs of the repository's board.

It takes about two hours on two cores with bfloat16, so `make bench` leaves it out. Run again, it does what is missing.
"""

import argparse
import os
import shlex
import subprocess
import time
from pathlib import Path

from bac_tasks.models.baselines import BASELINES
from bac_tasks.runs import load_run
from tests.support.harness import command

SMALL, LARGER = (f"HuggingFaceTB/SmolVLM2-{size}-Video-Instruct" for size in ("256M", "500M"))
SHORT, USUAL = (str(Path(__file__).with_name(name)) for name in ("stills.yaml", "one-frame.yaml"))
OURS = "--targets both --average tokens --batch 1 --dropout 0"
# Each goes on from our adapter for 48 new shots, with one option changed.
OPTIONS = {
    "no-option": "",
    "withhold": "--withhold 0.5",
    "groundings": "--groundings fvb_ftc,pvb",
    "captions-only": "--targets captions",
    "permute": "--permute 1",
}


def do(line, unless, **environment):
    if not Path(unless).exists():
        print(line, flush=True)
        started = time.perf_counter()
        subprocess.run(command(*shlex.split(line)), env=os.environ | environment, check=True)
        print(f"{unless}: {(time.perf_counter() - started) / 60:.1f} minutes", flush=True)


def train(name, data, base, options):
    do(f"bac train {data} --base {base} --out {name} --dtype bfloat16 {options}", name, BAC_PROTOCOL=SHORT)


def score(name, weights, tasks="bac_qa", protocol=SHORT, data="stills"):
    model = weights if weights in BASELINES else f"bac --model_args {weights},dtype=bfloat16"
    line = f"lmms-eval --model {model} --tasks {tasks} --output_path scoring/{name}"
    do(line, f"runs/{name}.json", BAC_DATA=data, BAC_PROTOCOL=protocol)
    for record in sorted(Path("scoring", name).glob("bac_runs/*.json")):  # the last is the one that ended
        record.replace(f"runs/{name}.json")
    return load_run(f"runs/{name}.json")


def recipes():
    do("bac synth --out stills --stills --shots 850 --test-share 0.12 --train-questions 40", "stills")
    do("bac synth --out moving --shots 102 --test-share 1", "moving")
    train("ours", "stills", SMALL, f"{OURS} --withhold 0.3 --learning-rate 1.5e-3 --epochs 2 --checks 3")
    yield "ours", score("ours", "adapter=ours", "bac_qa,bac_qa_probes,bac_caption_text")
    yield "ours, on moving shots", score("ours-moving", "adapter=ours", data="moving")
    train("paper", "stills", SMALL, "--checks 3")
    yield "the paper's recipe", score("paper", "adapter=paper", "bac_qa", USUAL)


def untrained():
    for name in BASELINES:
        yield name, score(name, name, "bac_qa,bac_qa_probes", USUAL)
    yield "SmolVLM2-256M", score("256M", f"pretrained={SMALL}", "bac_qa", USUAL)
    yield "SmolVLM2-500M", score("500M", f"pretrained={LARGER}", "bac_qa", USUAL)


def options():
    from bac_training.output import merge_adapter

    if not Path("merged").exists():
        merge_adapter(Path("ours"), Path("merged"))
    do("bac synth --out more --stills --shots 48 --seed 1 --test-share 0 --train-questions 40", "more")
    for name, option in OPTIONS.items():
        train(name, "more", "merged", f"{OURS} --learning-rate 3e-4 --validation-share 0 {option}")
        tasks = "bac_qa,bac_qa_pvb" if name in ("no-option", "groundings") else "bac_qa"
        yield name, score(name, f"adapter={name}", tasks)


def main():
    stages = {stage.__name__: stage for stage in (recipes, untrained, options)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data, the adapters and the runs are kept")
    parser.add_argument("--stages", nargs="+", choices=stages, default=list(stages), help="the first must have run")
    chosen = parser.parse_args()
    (chosen.folder / "runs").mkdir(parents=True, exist_ok=True)
    os.chdir(chosen.folder)
    runs = dict(found for stage in chosen.stages for found in stages[stage]())
    print("| Run | Task | Named | UNID | Mean |\n|---|---|---|---|---|")
    for name, run in runs.items():
        for task, result in run.tasks.items():
            if result.kind == "qa":
                figures = (result.metrics[f"qa_{metric}"] for metric in ("named", "unid", "mean"))
                print(f"| {name} | {task} | {' | '.join(f'{f.value:.1f} ± {f.stderr:.1f}' for f in figures)} |")
    if "ours" in runs and runs["ours"].tasks["bac_qa"].metrics["qa_mean"].value < 80:
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main()
