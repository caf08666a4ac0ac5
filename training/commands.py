"""`bac train` and `bac sweep`."""

import argparse
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bac_tasks.cli.options import Commands, add_command, add_output, add_shared, given

from .recipe import Recipe

if TYPE_CHECKING:
    from .train import Session


def _add_shared_options(parser: argparse.ArgumentParser, out: str, about: str) -> None:
    add_shared(parser, "dataset")
    parser.add_argument(
        "--base", "--model", required=True, metavar="ID", help="the model to adapt: a Hub id or a folder"
    )
    add_output(parser, out, about)
    add_shared(parser, "--split", default="train")
    add_shared(parser, "--protocol", "--device", "--dtype", "--skip-bad-shots")
    budget = "disk for encoded frames that will be seen again (default: %(default)s)"
    parser.add_argument("--cache-gb", type=float, default=20.0, metavar="GB", help=budget)
    parser.add_argument(
        "--max-tokens", type=int, metavar="N", help="a longer sample is bad (default: the model's limit)"
    )
    parser.add_argument("--report-to", nargs="+", default=[], metavar="TRACKER", help="such as tensorboard or wandb")
    parser.add_argument("--trust-remote-code", action="store_true", help="run code that comes with the base")
    Recipe.add_flags(parser, "the recipe, whose defaults are the paper's")


def _start(options: argparse.Namespace) -> "tuple[Session, Recipe]":
    from bac_tasks.grounding import grounding_named, load_protocol

    recipe = Recipe.from_flags(options)
    for name in recipe.grounding_ids:  # before the seconds that loading the Trainer takes
        grounding_named(name)
    protocol = load_protocol(options.protocol)
    from .train import Session

    names = ("split", "device", "dtype", "trust_remote_code", "cache_gb", "max_tokens", "skip_bad_shots", "report_to")
    say = partial(print, flush=True)
    return Session(options.dataset, options.base, protocol, say=say, **given(options, *names)), recipe


def _how_to_score(folder: Path, dataset: str) -> str:
    words = ["--model_args", f"adapter={folder}", "--tasks", "bac_qa", "--output_path", f"runs/{folder.name}"]
    data, protocol = map(shlex.quote, (dataset, f"{folder}/protocol.yaml"))
    return f"BAC_DATA={data} BAC_PROTOCOL={protocol} lmms-eval --model bac {shlex.join(words)}"


def add_train(commands: Commands) -> None:
    parser = add_command(commands, "train", "train a LoRA adapter that says who does what")
    _add_shared_options(parser, "ADAPTER", "the adapter folder to write")
    parser.add_argument("--merge", action="store_true", help="also write a full model, for vLLM, to ADAPTER-merged")
    parser.set_defaults(run=_train)


def _train(options: argparse.Namespace) -> None:
    session, recipe = _start(options)
    record = session.train(recipe, options.out, overwrite=options.overwrite)
    loss = "" if record.validation_loss is None else f", with a validation loss of {record.validation_loss:.4f}"
    session.tell(f"{options.out} holds step {record.best_step} of {record.steps}{loss}. To score it:")
    session.tell(f"  {_how_to_score(options.out, options.dataset)}")
    if options.merge and session.processes.is_main_process:
        from .output import merge_adapter

        vars(session).pop("student", None)  # makes room
        merged = options.out.with_name(f"{options.out.name}-merged")
        merge_adapter(options.out, merged, overwrite=options.overwrite, trust_remote_code=options.trust_remote_code)
        print(f"Wrote the full model to {merged}")


def add_sweep(commands: Commands) -> None:
    parser = add_command(commands, "sweep", "train under several settings, and pick the best by validation loss")
    _add_shared_options(parser, "DIR", "gets an adapter for each setting, and a copy of the best as best/")
    about = "a YAML list of changes to the recipe (default: it, and half and twice its learning rate and its rank)"
    parser.add_argument("--settings", type=Path, metavar="FILE", help=about)
    parser.set_defaults(run=_sweep)


def _sweep(options: argparse.Namespace) -> None:
    from bac_tasks.runs.summary import table

    from .sweep import described, read_settings, run_sweep

    settings = options.settings and read_settings(options.settings)
    session, recipe = _start(options)
    trials = run_sweep(session, recipe, options.out, settings, overwrite=options.overwrite)
    rows = [
        [described(t.changes), f"{t.record.validation_loss:.4f}", str(t.record.best_step), str(t.folder)]
        for t in trials
    ]
    session.tell(table(["Setting", "Validation loss", "At step", "Adapter"], rows))
    session.tell(f"To score the best:\n  {_how_to_score(options.out / 'best', options.dataset)}")
