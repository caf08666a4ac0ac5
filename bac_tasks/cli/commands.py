"""`bac synth` and `bac show`. Imports wait until a command runs, so that `bac --help` is quick."""

import argparse

from .options import Commands, add_command, add_dataset_output, add_output, add_shared, given, report_dataset


def add_synth(commands: Commands) -> None:
    parser = add_command(commands, "synth", "draw a dataset of cartoon shots with exact answers")
    add_dataset_output(parser)
    parser.add_argument("--shots", type=int, default=200, metavar="N", help="in both splits (default: %(default)s)")
    add_shared(parser, "--seed", "--test-share")
    more = "up to this many questions for each training shot (default and least: %(default)s)"
    parser.add_argument("--train-questions", type=int, default=4, metavar="N", help=more)
    stills = "an easier set, in which one frame is enough: movements are written on signs, and no face is missed"
    parser.add_argument("--stills", action="store_true", help=stills)
    parser.set_defaults(run=_synth)


def _synth(options: argparse.Namespace) -> None:
    from ..synth import synthesize

    settings = given(options, "test_share", "train_questions", "stills", "name", "overwrite")
    report_dataset(options.out, synthesize(options.out, options.shots, options.seed, **settings))


def add_show(commands: Commands) -> None:
    parser = add_command(commands, "show", "draw what a model sees of one shot, with the prompt")
    add_shared(parser, "dataset")
    parser.add_argument("shot", nargs="?", default="0", metavar="SHOT", help="a number from 0, or all or part of an id")
    add_output(parser, "FILE.png", "the picture to write")
    add_shared(parser, "--grounding", "--protocol")
    add_shared(parser, "--split", default=None, help="where to look (default: test, then the others)")
    parser.set_defaults(run=_show)


def _show(options: argparse.Namespace) -> None:
    from ..grounding import ground, grounding_named, load_protocol
    from ..grounding.sheet import contact_sheet, save_sheet
    from ..shots.lookup import find_shot

    dataset, shot = find_shot(options.dataset, options.shot, options.split)
    view = ground(shot, grounding_named(options.grounding), load_protocol(options.protocol))
    save_sheet(contact_sheet(view, dataset.images(shot)), options.out, overwrite=options.overwrite)
    print(f"Wrote shot {shot.id} to {options.out}")
