"""Templates to folders of pages. Each page holds its own style and script, and may load nothing from elsewhere."""

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from pydantic import BaseModel

from bac_tasks import __version__
from bac_tasks.errors import BacError
from bac_tasks.scoring.scales import direction, heading
from bac_tasks.storage import StagedFolder, read_versioned

from ..comparing.printing import p_text

_TEMPLATES = Path(__file__).with_name("templates")


class Listing(BaseModel):
    """The files that BAC wrote to a folder, which are all that it will replace."""

    format: str = "bac-pages"
    version: int = 1
    files: list[str]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("style.css", "controls.js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals |= {"style": Markup(style), "script": Markup(script), "script_hash": script_hash}
    environment.globals["version"] = __version__
    environment.filters |= {"heading": heading, "direction": direction, "p": p_text}
    return environment


def render(template: str, path: Path, **values: Any) -> None:
    path.write_text(_environment().get_template(template).render(values), "utf-8", errors="replace")


@contextmanager
def pages_folder(out: Path, kind: str, overwrite: bool) -> Iterator[Path]:
    """An empty folder that takes the place of `out` once it is whole."""
    listing = f"bac-{kind}.json"
    if (out / listing).is_file() and not overwrite:
        raise BacError(f"{out}: holds a {kind} already. Pass --overwrite to replace it.")
    known = {listing, *read_versioned(out / listing, Listing).files} if (out / listing).is_file() else set()
    with StagedFolder(out, replaces=known) as staged:
        yield staged.path
        files = {path.relative_to(staged.path).as_posix() for path in staged.path.rglob("*") if path.is_file()}
        (staged.path / listing).write_text(json.dumps(Listing(files=sorted(files)).model_dump()))
        staged.publish()
