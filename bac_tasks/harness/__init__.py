"""The only subpackage that knows lmms-eval. It loads in every lmms-eval run, so nothing is imported here."""

from pathlib import Path

TASKS_FOLDER = Path(__file__).parent / "tasks"
