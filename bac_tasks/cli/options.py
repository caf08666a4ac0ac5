"""What commands have in common, so that one thing has one flag everywhere."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from ..shots import Manifest

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

_GROUPS = {
    "dense": "timed captions for long video: import, train, caption, tune and score",
    "street": "captions and questions from LiDAR tracks: build, show, find and vbm",
}


def add_command(commands: Commands, name: str, summary: str) -> argparse.ArgumentParser:
    return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")


def command_group(commands: Commands, name: str) -> Commands:
    """The commands under `bac NAME`, to which several packages may add."""
    if name not in commands.choices:
        parser = add_command(commands, name, _GROUPS[name])
        parser.set_defaults(group=parser.add_subparsers(metavar="COMMAND", required=True))
    return commands.choices[name].get_default("group")


def add_dataset_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DATASET", help="the dataset folder to write")
    parser.add_argument("--name", help="what results call the dataset")
    parser.add_argument("--overwrite", action="store_true", help="replace the dataset that is there")


def add_model_options(
    parser: argparse.ArgumentParser, role: str, prefix: str = "BAC_JUDGE", default: str | None = None
) -> None:
    otherwise = f", else {default}" if default else ""
    parser.add_argument("--model", metavar="ID", help=f"{role} (default: ${prefix}_MODEL{otherwise})")
    parser.add_argument("--url", help=f"its server (default: ${prefix}_URL, with ${prefix}_API_KEY); '' runs it here")


def add_protocol_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--protocol", type=Path, metavar="FILE", help="a protocol file (default: $BAC_PROTOCOL)")


def report_dataset(folder: Path, manifest: "Manifest") -> None:
    print(f"Wrote the dataset {manifest.name} to {folder}")
    for name, split in manifest.splits.items():
        mark = ", model-labelled" * bool(split.model_labelled) + f", {split.verified} verified" * bool(split.verified)
        counts = {"shot": split.shots, "question": split.questions, "movie": len(split.movies)}
        print(f"  {name}: " + ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items()) + mark)
    if manifest.left_out:
        print(f"  shots left out: {len(manifest.left_out)}, listed in {folder / 'bac.json'}")
