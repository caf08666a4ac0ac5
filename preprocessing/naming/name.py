"""Gathers each video's evidence, and stores the names that it supports."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tqdm import tqdm

from bac_tasks.errors import BacError
from bac_tasks.parallel import usable_cores
from bac_tasks.shots import Footage, Shot, ShotDataset
from bac_tasks.shots.dataset import all_splits, own_folder
from bac_tasks.storage import atomic_write

from ..building.locating import VideoFinder
from ..faces.screen_time import Worth
from ..video.subtitles import Cue, read_cues
from .proposals import Proposals, VideoProposals, proposals_file, video_key
from .speech import DEFAULT_MODEL, transcribe
from .transcript import Transcript, find_subtitles


@dataclass(frozen=True)
class NamingSettings:
    worth: Worth = Worth()  # noqa: RUF009, as it is a tuple
    confidence: float = 0.7  # under which it abstains
    speech_model: str | None = DEFAULT_MODEL  # for videos without subtitles
    ner_model: str | None = None
    device: str = "auto"
    workers: int | None = None


def propose_names(
    dataset: str | Path,
    *,
    videos: Path | None = None,
    subtitles: Path | None = None,
    settings: NamingSettings | None = None,
) -> Proposals:
    """`videos` is a folder; `subtitles` is one, or the file of the only video. The dataset is not changed."""
    settings, folder = settings or NamingSettings(), own_folder(dataset)
    if not 0.5 < settings.confidence <= 1 or settings.worth.most < 1 or not 0 <= settings.worth.share < 1:
        raise BacError("the confidence must be over 0.5 and at most 1, the face's share under 1, and --most at least 1")
    if not all(map(find_spec, ("rapidocr", "jellyfish"))):
        raise BacError("`bac name` needs more packages. In the clone, run: pip install '.[name]'")
    from .evidence import propose_for_video

    sources = all_splits(folder)
    sources[0].require_frames()
    manifest = sources[0].manifest
    footage = [video for video in manifest.videos if settings.worth.among(video.people)]
    if not footage:
        least = f"over {settings.worth.seconds:g} s and {settings.worth.share:.1%} of the frame"
        raise BacError(f"{dataset}: has no anonymous face that is worth naming: {least}")
    if subtitles and not subtitles.is_dir() and len(manifest.videos) > 1:
        raise BacError(f"{subtitles}: is not a folder, and the dataset has {len(manifest.videos)} videos")
    finder = VideoFinder(manifest.videos, videos)
    heard = [_source_of_words(video, finder, subtitles, settings) for video in footage]  # fails before any long work
    shots: dict[tuple[str, str], list[tuple[ShotDataset, Shot]]] = defaultdict(list)
    for source in sources:
        for shot in source.shots.values():
            shots[shot.movie, shot.clip].append((source, shot))
    proposals = Proposals()
    for video, (origin, cues) in zip(tqdm(footage, "Videos", leave=False, disable=None), heard, strict=True):
        theirs = sorted(shots[video.movie, video.clip], key=lambda entry: entry[1].start)
        transcript = Transcript(spoken := cues())
        if spoken and spoken[0].start > video.delay + video.seconds:
            raise BacError(f"{origin}: starts at {spoken[0].start:.0f} s, after {video.file} has ended")
        names, people = propose_for_video(video, theirs, transcript, settings, settings.workers or usable_cores())
        origin = origin if spoken else "none"
        proposals.videos[video_key(video)] = VideoProposals(
            file=video.file, transcript=origin, names=names, people=people
        )
    with atomic_write(proposals_file(folder)) as file:
        file.write(proposals.model_dump_json(indent=1).encode())
    return proposals


def _source_of_words(
    video: Footage, finder: VideoFinder, subtitles: Path | None, settings: NamingSettings
) -> tuple[str, Callable[[], Sequence[Cue]]]:
    """Its name, and what gets them."""
    file = find_subtitles(video.clip, subtitles) if subtitles and subtitles.is_dir() else subtitles
    if not file:
        path = finder.find(video)
        file = find_subtitles(video.clip, path.parent)
    if file:
        cues = read_cues(file)
        return file.name, lambda: cues
    model = settings.speech_model
    return (Path(model).name, lambda: transcribe(path, model, settings.device)) if model else ("none", list)
