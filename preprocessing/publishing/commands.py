"""`bac publish` and `bac restore`."""

import argparse

from bac_tasks.cli.options import Commands, add_command, add_output, add_shared, given, report_dataset


def add_publish(commands: Commands) -> None:
    parser = add_command(commands, "publish", "push a dataset to the Hugging Face Hub, privately and without frames")
    add_shared(parser, "dataset", help="a dataset folder")
    parser.add_argument("--repo", metavar="OWNER/NAME", help="default: the dataset's name, in your account")
    parser.add_argument("--license", metavar="ID", help="as the Hub names it, such as cc-by-4.0")
    parser.add_argument("--public", action="store_true", help="let everyone see it")
    parser.add_argument("--with-frames", action="store_true", help="include the frames, if you have the right to")
    add_shared(parser, "--overwrite", help="replace the dataset that the repository holds")
    parser.set_defaults(run=_publish)


def _publish(options: argparse.Namespace) -> None:
    from .publish import publish_dataset

    settings = given(options, "public", "with_frames", "license", "overwrite")
    url = publish_dataset(options.dataset, options.repo, **settings)
    frames = "with its frames" if options.with_frames else "without frames, which `bac restore` puts back"
    print(f"Published {url}: {'public' if options.public else 'private'}, {frames}")


def add_restore(commands: Commands) -> None:
    parser = add_command(commands, "restore", "take a published dataset's frames from your own copies of its videos")
    add_shared(parser, "dataset", help="a Hub id, or a folder that it was downloaded to")
    add_shared(parser, "--videos", required=True)
    add_output(parser, "DATASET", "the dataset folder to write")
    add_shared(parser, "--workers")
    parser.set_defaults(run=_restore)


def _restore(options: argparse.Namespace) -> None:
    from .restore import restore_frames

    settings = given(options, "overwrite", "workers")
    report_dataset(options.out, restore_frames(options.dataset, options.videos, options.out, **settings))
