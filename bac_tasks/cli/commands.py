"""`bac synth` and `bac show`. Imports wait until a command runs, so that `bac --help` is quick."""

import argparse
from pathlib import Path

from .options import Commands, add_command, add_dataset_output, add_protocol_option, report_dataset


def add_synth(commands: Commands) -> None:
    parser = add_command(commands, "synth", "draw a dataset of cartoon shots with exact answers")
    add_dataset_output(parser)
    parser.add_argument("--shots", type=int, default=200, metavar="N", help="in both splits (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: %(default)s")
    parser.add_argument("--test-share", type=float, default=0.25, metavar="SHARE", help="default: %(default)s")
    more = "up to this many questions for each training shot (default and least: %(default)s)"
    parser.add_argument("--train-questions", type=int, default=4, metavar="N", help=more)
    stills = "an easier set, in which one frame is enough: movements are written on signs, and no face is missed"
    parser.add_argument("--stills", action="store_true", help=stills)
    parser.set_defaults(run=_synth)


def _synth(options: argparse.Namespace) -> None:
    from ..synth import synthesize

    names = ("test_share", "train_questions", "stills", "name", "overwrite")
    settings = {name: getattr(options, name) for name in names}
    report_dataset(options.out, synthesize(options.out, options.shots, options.seed, **settings))


def add_show(commands: Commands) -> None:
    parser = add_command(commands, "show", "draw what a model sees of one shot, with the prompt")
    parser.add_argument("dataset", metavar="DATASET", help="a dataset folder, a Hub id, or `demo`")
    parser.add_argument("shot", nargs="?", default="0", metavar="SHOT", help="a number from 0, or all or part of an id")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.png", help="the picture to write")
    parser.add_argument(
        "--grounding", default="fvb_ftc", help="ftc, fvb, pvb, fvb_ftc (default), pvb_ptc, mask or none"
    )
    parser.add_argument("--split", help="where to look (default: test, then the others)")
    add_protocol_option(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace the picture that is there")
    parser.set_defaults(run=_show)


def _show(options: argparse.Namespace) -> None:
    from ..grounding import ground, grounding_named, load_protocol
    from ..grounding.sheet import contact_sheet, save_sheet
    from ..shots.lookup import find_shot

    dataset, shot = find_shot(options.dataset, options.shot, options.split)
    view = ground(shot, grounding_named(options.grounding), load_protocol(options.protocol))
    save_sheet(contact_sheet(view, dataset.images(shot)), options.out, overwrite=options.overwrite)
    print(f"Wrote shot {shot.id} to {options.out}")
