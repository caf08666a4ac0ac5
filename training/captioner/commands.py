"""`bac dense train`."""

import argparse
import shlex
from functools import partial
from pathlib import Path

from bac_tasks.cli.options import Commands, add_command, command_group

from ..recipe import add_flags, from_flags
from .recipe import CaptionerRecipe


def add_train(commands: Commands) -> None:
    parser = add_command(command_group(commands, "dense"), "train", "train the compact captioner and its scorer")
    add = parser.add_argument
    add("dataset", metavar="DATASET", help="windows from `bac dense import`, or any dataset with captions")
    add("--out", type=Path, required=True, metavar="CAPTIONER", help="the model folder to write")
    add("--split", default="train", help="default: %(default)s")
    add("--device", help="cpu, cuda or mps (default: the best that there is)")
    precision = "of the arithmetic; bfloat16 is faster on a CPU that has it (default: %(default)s)"
    add("--dtype", choices=("auto", "float32", "bfloat16"), default="auto", help=precision)
    add("--overwrite", action="store_true", help="replace what was trained there")
    add_flags(parser, CaptionerRecipe, "the recipe")
    parser.set_defaults(run=_train)


def _train(options: argparse.Namespace) -> None:
    recipe = from_flags(options, CaptionerRecipe)
    from .train import train_captioner

    given = {name: getattr(options, name) for name in ("split", "device", "dtype", "overwrite")}
    record = train_captioner(options.dataset, options.out, recipe, say=partial(print, flush=True), **given)
    loss = "" if record.validation_loss is None else f", with a validation loss of {record.validation_loss:.4f}"
    print(f"{options.out} holds step {record.best_step} of {record.steps}{loss}. To use it:")
    print(f"  bac dense caption VIDEO --model {shlex.quote(str(options.out))} --out captions.srt")
