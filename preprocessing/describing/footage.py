"""One video as a dataset in the cache, so that a second caption or question does not analyse it again."""

from pathlib import Path
from typing import Any

from bac_tasks.errors import BacError
from bac_tasks.shots import ShotDataset
from bac_tasks.storage import cache_folder, digest

from ..building.build import build_dataset
from ..building.settings import BuildSettings


def shots_of_video(video: Path, cast: Path, *, settings: BuildSettings | None = None, **more: Any) -> ShotDataset:
    """All its shots. `more` are arguments of `build_dataset`."""
    if video.is_dir():
        raise BacError(f"{video}: is a folder. Name one video.")
    settings = (settings or BuildSettings(longest=10)).model_copy(update={"keep": "all"})
    folder = cache_folder() / "footage" / digest([str(video.resolve()), str(cast.resolve())])[:16]
    build_dataset([video], cast, folder, settings=settings, test_share=1, name="footage", overwrite=True, **more)
    return ShotDataset(folder, "test")
