"""One video as a dataset in the cache, so that a second caption or question does not analyse it again."""

from pathlib import Path
from typing import Any

from filelock import FileLock

from bac_tasks.errors import BacError
from bac_tasks.shots import Shot, ShotDataset
from bac_tasks.storage import cache_folder, digest

from ..building.build import build_dataset
from ..building.settings import BuildSettings
from ..cast.listing import list_cast


class AnalysedVideo:
    """All its shots, with the cast's faces named. `more` are arguments of `build_dataset`."""

    def __init__(self, video: Path, cast: Path, *, settings: BuildSettings | None = None, **more: Any) -> None:
        if video.is_dir():
            raise BacError(f"{video}: is a folder. Name one video.")
        settings = (settings or BuildSettings(longest=10)).model_copy(update={"keep": "all"})
        place = [str(video.resolve()), str(cast.resolve()), settings.model_dump()]
        folder = cache_folder() / "footage" / digest(place)[:16]
        with FileLock(folder.with_suffix(".lock")):  # a second question waits for the first one's analysis
            build = build_dataset([video], cast, folder, settings=settings, test_share=1, overwrite=True, **more).build
            self.dataset = ShotDataset(folder, "test")
        assert build
        self.path, self.footage, self.cast = video, build.videos[0], list_cast(cast)
        self.shots = list(self.dataset.shots.values())

    def times(self, shot: Shot) -> tuple[float, float]:
        """Its start and end on a player's clock, which may have run for a while before the first frame."""
        return round(shot.start + self.footage.delay, 3), round(shot.end + self.footage.delay, 3)
