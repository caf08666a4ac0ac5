"""`bac import` and `bac export`."""

import argparse
from pathlib import Path

from bac_tasks.cli.options import Commands, add_command, add_dataset_output, report_dataset


def add_import(commands: Commands) -> None:
    parser = add_command(commands, "import", "turn the BAC release into a dataset")
    parser.add_argument("release", type=Path, metavar="RELEASE", help="the folder that holds shot_captions/")
    add_dataset_output(parser)
    parser.add_argument("--videos", type=Path, metavar="DIR", help="where the clips are (default: RELEASE/videos)")
    parser.add_argument("--split", help="import only this split, such as test")
    parser.add_argument("--skip-bad-shots", action="store_true", help="leave out, and record, shots with a problem")
    parser.add_argument("--workers", type=int, metavar="N", help="clips decoded at once (default: one a core)")
    parser.set_defaults(run=_import)


def _import(options: argparse.Namespace) -> None:
    from .importing import import_release

    manifest = import_release(
        options.release,
        options.out,
        videos=options.videos,
        split=options.split,
        name=options.name,
        skip_bad_shots=options.skip_bad_shots,
        overwrite=options.overwrite,
        workers=options.workers,
    )
    report_dataset(options.out, manifest)


def add_export(commands: Commands) -> None:
    parser = add_command(commands, "export", "write a dataset in the release's layout")
    parser.add_argument("dataset", metavar="DATASET", help="a dataset folder or a Hub id")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--unpacked", action="store_true", help="one JSON file a shot, not one .jsonl.gz a split")
    parser.set_defaults(run=_export)


def _export(options: argparse.Namespace) -> None:
    from .exporting import export_release

    manifest = export_release(options.dataset, options.out, unpacked=options.unpacked)
    print(f"Wrote {sum(split.shots for split in manifest.splits.values())} shots to {options.out}")
    if not manifest.provenance.shareable:
        print(f"It may not be shared. {manifest.provenance.terms}")
