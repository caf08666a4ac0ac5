import ast
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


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
    files = (
        importers("bac_tasks", "lmms_eval")
        | importers("preprocessing", "lmms_eval")
        | importers("training", "lmms_eval")
    )
    assert {file.parent for file in files} == {Path("bac_tasks/harness")}


def test_rooms_import_downwards_only():
    assert importers("preprocessing", "bac_tasks")
    assert not importers("bac_tasks", "bac_preprocessing") | importers("bac_tasks", "bac_training")
    assert not importers("training", "bac_preprocessing") | importers("preprocessing", "bac_training")
