"""Transcribes a video that has no subtitles, with Whisper."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bac_tasks.models.weights import locate
from bac_tasks.storage import atomic_write, cache_folder, digest, digest_bytes

from ..video.sound import read_sound
from ..video.subtitles import Cue
from .pipelines import load_pipeline

DEFAULT_MODEL = "openai/whisper-small"
_RATE = 16_000
_STRETCH = 300 * _RATE  # samples that are heard, and stored, at once
_SILENT = 1e-3  # Whisper invents words for silence


def transcribe(video: Path, model: str, device: str) -> list[Cue]:
    cues, start = [], 0.0
    for samples in tqdm(_stretches(read_sound(video, _RATE)), "Speech", leave=False, unit="×5 min", disable=None):  # noqa: RUF001
        if np.abs(samples).max() > _SILENT:
            cues += [Cue(start + cue.start, start + cue.end, cue.text) for cue in _heard(samples, model, device)]
        start += len(samples) / _RATE
    return cues


def _stretches(pieces: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Parted at the quietest tenth of their last ten seconds, so that no name is."""
    held, count = [], 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        while count > _STRETCH:
            samples, tenth = np.concatenate(held), _RATE // 10
            quietest = int(np.abs(samples[_STRETCH - 100 * tenth : _STRETCH]).reshape(100, -1).sum(1).argmin())
            end = _STRETCH - (100 - quietest) * tenth + tenth // 2
            yield samples[:end]
            held, count = [samples[end:]], count - end
    if count:
        yield np.concatenate(held)


def _heard(samples: np.ndarray, model: str, device: str) -> list[Cue]:
    weights = locate(model, None, "config.json").identity
    stored = cache_folder() / "speech" / f"{digest([weights, digest_bytes(samples.tobytes())])[:32]}.json"
    if not stored.exists():
        whisper = load_pipeline("automatic-speech-recognition", model, device)
        chunks = whisper(samples, return_timestamps=True, generate_kwargs={"num_beams": 1})["chunks"]
        seconds = len(samples) / _RATE
        cues = [(c["timestamp"][0] or 0, min(c["timestamp"][1] or seconds, seconds), c["text"].strip()) for c in chunks]
        with atomic_write(stored) as file:
            file.write(json.dumps([cue for cue in cues if cue[2] and cue[0] < cue[1]]).encode())
    return [Cue(*cue) for cue in json.loads(stored.read_bytes())]
