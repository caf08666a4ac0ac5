"""`bac dense train`."""

import argparse
import shlex
from functools import partial

from bac_tasks.cli.options import Commands, add_command, add_output, add_shared, command_group, given

from .recipe import CaptionerRecipe


def add_train(commands: Commands) -> None:
    parser = add_command(command_group(commands, "dense"), "train", "train the compact captioner and its scorer")
    add_shared(parser, "dataset", help="windows from `bac dense import`, or any dataset with captions")
    add_output(parser, "CAPTIONER", "the model folder to write")
    add_shared(parser, "--split", default="train")
    add_shared(parser, "--device", "--dtype")
    CaptionerRecipe.add_flags(parser, "the recipe")
    parser.set_defaults(run=_train)


def _train(options: argparse.Namespace) -> None:
    recipe = CaptionerRecipe.from_flags(options)
    from .train import train_captioner

    more = given(options, "split", "device", "dtype", "overwrite")
    record = train_captioner(options.dataset, options.out, recipe, say=partial(print, flush=True), **more)
    loss = "" if record.validation_loss is None else f", with a validation loss of {record.validation_loss:.4f}"
    print(f"{options.out} holds step {record.best_step} of {record.steps}{loss}. To use it:")
    print(f"  bac dense caption VIDEO --model {shlex.quote(str(options.out))} --out captions.srt")
