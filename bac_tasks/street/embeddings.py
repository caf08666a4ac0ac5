"""A vector for each clip: from a captioner, from an image encoder, or from a file of any other model's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..errors import BacError, first_line
from ..grounding import Grounding, Picture, ground
from ..grounding.view import AS_STORED
from ..shots import ShotDataset


def clip_embeddings(dataset: ShotDataset, model: str, grounding: Grounding, device: str | None = None) -> np.ndarray:
    """Unit rows, in the order of the shots. They are centred first, since what all clips share says nothing."""
    if model.lower().endswith(".npz"):
        vectors = _from_file(dataset, Path(model))
    else:
        from ..models.opening import is_captioner

        embed = _by_captioner if is_captioner(model) else _by_encoder
        vectors = np.array(list(embed(model, device, pictures_of(dataset, grounding))))
    centred = vectors - vectors.mean(0)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)


def pictures_of(dataset: ShotDataset, grounding: Grounding) -> Iterator[tuple[Picture, ...]]:
    for shot in tqdm(dataset.shots.values(), "Clips", leave=False, disable=None):
        yield ground(shot, grounding, AS_STORED).pictures(dataset.images(shot))


def _from_file(dataset: ShotDataset, path: Path) -> np.ndarray:
    try:
        with np.load(path) as stored:
            rows = dict(zip(stored["ids"].tolist(), stored["embeddings"].astype(float), strict=True))
    except Exception as error:  # NumPy's, zipfile's and the system's
        raise BacError(
            f"{path}: needs the arrays `ids` and `embeddings`, with a row for each clip: {first_line(error)}"
        ) from error
    if missing := [
        id for id in dataset.shots if id not in rows or rows[id].ndim != 1 or not np.isfinite(rows[id]).all()
    ]:
        raise BacError(f"{path}: has no vector of numbers for {len(missing)} clips, such as {missing[0]}")
    return np.array([rows[id] for id in dataset.shots])


def _by_captioner(name: str, device: str | None, clips: Iterator[tuple[Picture, ...]]) -> Iterator[np.ndarray]:
    from ..captioner.running import CaptionerModel
    from ..models.settings import ModelSettings

    return CaptionerModel(ModelSettings(pretrained=name, device=device)).embed_each(clips)


def _by_encoder(name: str, device: str | None, clips: Iterator[tuple[Picture, ...]]) -> Iterator[np.ndarray]:
    """The mean over the frames, so it knows how a clip looks and not what happens in it."""
    import torch

    from ..captioner.inputs import load_encoder
    from ..models.devices import choose_device

    encoder, processor = load_encoder(name)
    encoder.to(choose_device(device)).eval()
    for pictures in clips:
        whole: list[Any] = [picture.image.resize((224, 224)) for picture in pictures]  # or the processor would crop it
        with torch.inference_mode():
            cells = encoder(processor(whole, return_tensors="pt")["pixel_values"].to(encoder.device)).last_hidden_state
        yield cells.mean((0, 1) if cells.dim() == 3 else (0, 2, 3)).cpu().numpy()
