"""The rules of docs/architecture.md."""

import argparse
import ast
import tomllib
from collections import defaultdict
from pathlib import Path

from bac_tasks.cli import make_parser

CHECKOUT = Path(__file__).parents[1]
ROOMS = ("preprocessing", "training", "leaderboard")
SOURCES = {
    file.relative_to(CHECKOUT): ast.parse(file.read_text())
    for room in ("bac_tasks", *ROOMS)
    for file in (CHECKOUT / room).rglob("*.py")
}


def importers(package, room=""):
    """The files that import a package by its absolute name."""
    found = set()
    for file, tree in SOURCES.items():
        for node in ast.walk(tree):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            if package in {name.partition(".")[0] for name in names} and file.is_relative_to(room):
                found.add(file)
    return found


def test_only_the_harness_knows_lmms_eval():
    assert {file.parent for file in importers("lmms_eval")} == {Path("bac_tasks/harness")}


def test_rooms_import_downwards_only():
    assert all(importers("bac_tasks", room) for room in ROOMS)
    assert not any(importers(name) for room in ROOMS for name in (room, f"bac_{room}"))
    assert not importers("tests") and not importers("benchmarks")


def test_no_relative_import_leaves_its_room():
    for file, tree in SOURCES.items():
        assert all(node.level < len(file.parts) for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)), file


def test_only_commands_and_the_end_of_a_run_print():
    def prints(tree):
        return any(isinstance(node, ast.Call) and getattr(node.func, "id", "") == "print" for node in ast.walk(tree))

    printing = {file for file, tree in SOURCES.items() if prints(tree) and not file.name.endswith("commands.py")}
    assert {str(file.parent) for file in printing} == {"bac_tasks/cli", "bac_tasks/harness", "preprocessing/faces"}


def test_every_subpackage_is_installed_and_none_is_a_catch_all():
    listed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {"bac_" + ".".join(file.parent.parts).removeprefix("bac_") for file in SOURCES} <= set(listed)
    assert not {"utils", "helpers", "common", "misc"} & {Path(part).stem for file in SOURCES for part in file.parts}


def options_of(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from (option for command in action.choices.values() for option in options_of(command))
        elif action.option_strings:
            yield parser.prog, action


def test_a_flag_means_one_thing_in_every_command():
    kinds, flags = defaultdict(set), defaultdict(set)
    for command, action in options_of(make_parser()):
        assert action.help, (command, action.dest)
        kinds[action.option_strings[0]].add((action.type if action.type is not str else None, action.nargs == 0))
        flags[command].add(action.option_strings[0])
    assert [flag for flag, found in kinds.items() if len(found) > 1] == []
    # A judged run gets a new file of its own.
    assert [command for command, its in flags.items() if "--out" in its and "--overwrite" not in its] == ["bac judge"]
