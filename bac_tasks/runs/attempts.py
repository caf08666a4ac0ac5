"""A command that is run again, after a kill, a failure or a slip, leaves one run in its folder and not two."""

from contextlib import suppress
from pathlib import Path

from ..errors import BacError
from .arguments import without_operational
from .record import Run, load_run

ATTEMPTS_FOLDER = "attempts"


def set_aside_attempts(run: Run, record: Path) -> None:
    """Moves the earlier, incomplete records beside a complete one that it has taken the place of."""
    for path in record.parent.glob("*.json"):
        with suppress(BacError, OSError):  # it is no run, or another process has moved it
            if path.stat().st_mtime_ns <= record.stat().st_mtime_ns and _is_attempt_at(run, path):
                (record.parent / ATTEMPTS_FOLDER).mkdir(exist_ok=True)
                path.rename(record.parent / ATTEMPTS_FOLDER / path.name)


def _is_attempt_at(run: Run, path: Path) -> bool:
    with path.open("rb") as file:
        if b'"complete": false' not in file.read(256):  # a folder may hold many large runs
            return False
    earlier = load_run(path)
    if not earlier.tasks and earlier.error != Run(model=run.model).error:  # it stopped at once, as on a typing error
        return True
    models = [(each.model.backend, without_operational(each.model.arguments)) for each in (earlier, run)]
    asked = [{(name, task.dataset.digest) for name, task in each.tasks.items()} for each in (earlier, run)]
    return models[0] == models[1] and asked[0] <= asked[1]
