"""The `bac` command. Each package adds its subcommands through the `bac.commands` entry points."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import entry_points

from .. import __version__
from ..errors import BacError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="bac",
        description="Datasets that measure whether a video model knows who does what.",
        epilog="To score a model: lmms-eval --model bac --model_args pretrained=ID --tasks bac_qa",
    )
    parser.add_argument("--version", action="version", version=f"bac {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for entry in sorted(entry_points(group="bac.commands"), key=lambda entry: entry.name):
        entry.load()(commands)
    options = parser.parse_args(arguments)
    try:
        options.run(options)
    except (BacError, OSError) as error:
        print(f"bac: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("bac: stopped. Run the same command to go on.", file=sys.stderr)
        return 130
    return 0
