import ast
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
ROOMS = ("preprocessing", "training", "leaderboard")


def importers(room, package):
    """The files of a room that import a package."""
    found = set()
    for file in (CHECKOUT / room).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            if package in {name.partition(".")[0] for name in names}:
                found.add(file.relative_to(CHECKOUT))
    return found


def test_only_the_harness_knows_lmms_eval():
    files = {file for room in ("bac_tasks", *ROOMS) for file in importers(room, "lmms_eval")}
    assert {file.parent for file in files} == {Path("bac_tasks/harness")}


def test_rooms_import_downwards_only():
    assert all(importers(room, "bac_tasks") for room in ROOMS)
    assert not any(importers(room, f"bac_{other}") for room in ("bac_tasks", *ROOMS) for other in ROOMS)
