"""`bac review`."""

import argparse
import getpass
import signal
from pathlib import Path

from bac_tasks.cli.options import Commands, add_command, add_shared, given, report_dataset
from bac_tasks.errors import BacError


def add_review(commands: Commands) -> None:
    parser = add_command(commands, "review", "check shots and name faces in your browser, and export the result")
    add = parser.add_argument
    add_shared(parser, "dataset", help="a dataset folder; edits are logged beside it, in DATASET.review")
    add("--reviewer", metavar="NAME", help="who the log says that you are (default: your login)")
    add_shared(parser, "--videos", help="holds the videos (default: where they were built)")
    add("--port", type=int, default=0, metavar="N", help="on 127.0.0.1 (default: a free one)")
    exporting = parser.add_argument_group("to write the reviewed dataset, without starting the app")
    add = exporting.add_argument
    add("--out", type=Path, metavar="DATASET", help="the dataset folder to write")
    add("--verified-only", action="store_true", help="leave out shots that nobody has accepted")
    add("--name", help="what results call the dataset")
    add_shared(exporting, "--overwrite")
    parser.set_defaults(run=_review)


def _review(options: argparse.Namespace) -> None:
    exporting = given(options, "name", "verified_only", "overwrite")
    if options.out:
        from bac_tasks.shots.review_report import review_report

        from .export import export_reviewed

        manifest = export_reviewed(options.dataset, options.out, **exporting)
        report_dataset(options.out, manifest)
        print("\n".join(review_report(manifest.reviews[-1])))
        return
    if any(exporting.values()):
        raise BacError("--verified-only, --name and --overwrite go with --out. Your own name is --reviewer.")
    from .app import serve

    def say(address: str) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # nothing is in flight, as each edit is saved at once
        print(f"Open {address}\nEach edit is saved at once. Ctrl-C stops the app.", flush=True)

    serve(options.dataset, options.reviewer or getpass.getuser(), videos=options.videos, port=options.port, say=say)
