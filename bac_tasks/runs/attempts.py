"""A command that is run again, after a kill, a failure or a slip, leaves one run in its folder and not two."""

from contextlib import suppress
from pathlib import Path

from ..errors import BacError
from .arguments import without_operational
from .record import NOT_ENDED, Run, load_run

ATTEMPTS_FOLDER = "attempts"


def set_aside_attempts(run: Run, record: Path) -> None:
    """Moves the earlier, incomplete records beside a complete one that it has taken the place of."""
    for path in record.parent.glob("*.json"):
        with suppress(BacError, OSError):  # it is no run, or another process has moved it
            if _is_attempt_at(run, path):
                (record.parent / ATTEMPTS_FOLDER).mkdir(exist_ok=True)
                path.rename(record.parent / ATTEMPTS_FOLDER / path.name)


def _is_attempt_at(run: Run, path: Path) -> bool:
    with path.open("rb") as file:
        if b'"complete": false' not in file.read(256):  # a folder may hold many large runs
            return False
    other = load_run(path)
    if other.id.partition("-")[0] > run.id.partition("-")[0]:  # it began later
        return False
    was_refused = other.error != NOT_ENDED and not other.model.loaded  # before any request, as for a mistyped name
    models = [(each.model.backend, without_operational(each.model.arguments)) for each in (other, run)]
    return was_refused or bool(run.asked and other.asked == run.asked and models[0] == models[1])
