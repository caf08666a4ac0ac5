"""Finds weights, and says exactly which they are."""

from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download, snapshot_download

from ..errors import BacError, first_line
from ..storage import digest_files

MODEL_FILES = {".safetensors", ".bin", ".json", ".jinja", ".model", ".tiktoken", ".txt", ".py"}


class Weights(NamedTuple):
    source: str  # a folder or a Hub repository
    subfolder: str
    identity: str  # a Hub commit or, for a folder, the digest of its files


def locate(name: str, revision: str | None, config_file: str, fetch: str | None = None) -> Weights:
    """`name` is a folder, `owner/name` or `owner/name/subfolder`, and must hold `config_file`.

    With `fetch`, a pattern, those files of a repository are downloaded and the result is their folder.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / config_file).is_file():
            raise BacError(f"{name}: has no {config_file}")
        return Weights(str(folder), "", folder_digest(folder))
    if name.startswith(("/", ".", "~")):
        raise BacError(f"{name}: there is no such folder")
    parts = name.split("/")
    repository, subfolder = "/".join(parts[:2]), "/".join(parts[2:])
    try:
        config = Path(hf_hub_download(repository, config_file, subfolder=subfolder, revision=revision))
        commit = config.parents[len(parts[2:])].name  # the Hub's cache keeps each commit in a folder of that name
        identity = f"{repository}@{commit}/{subfolder}".rstrip("/")
        if not fetch:
            return Weights(repository, subfolder, identity)
        snapshot = snapshot_download(repository, revision=revision, allow_patterns=f"{subfolder}/{fetch}".lstrip("/"))
        return Weights(str(Path(snapshot, subfolder)), "", identity)
    except Exception as error:  # the Hub client raises its own, its HTTP library's and the system's errors
        cause = first_line(error)
        raise BacError(f"{name}: is neither a folder nor a Hub repository with {config_file}: {cause}") from error


def folder_digest(folder: Path) -> str:
    return digest_files(path for path in folder.iterdir() if path.suffix in MODEL_FILES and path.is_file())
