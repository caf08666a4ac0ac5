"""Finds clips by their manoeuvre, from a clip or from a sentence."""

import numpy as np

from ..errors import BacError
from ..grounding import Decoding, Grounding
from ..models.interface import Request
from ..shots import Shot, ShotDataset
from .embeddings import clip_embeddings, pictures_of


def find_clips(
    dataset: ShotDataset, query: Shot | str, model: str, grounding: Grounding, *, k: int = 5, device: str | None = None
) -> list[tuple[Shot, float]]:
    """The best first: by cosine to a clip, or by how well a captioner finds that a sentence fits."""
    shots = list(dataset.shots.values())
    if isinstance(query, Shot):
        vectors = clip_embeddings(dataset, model, grounding, device)
        scores = vectors @ vectors[shots.index(query)]
    else:
        from ..captioner.running import CaptionerModel
        from ..models.opening import is_captioner
        from ..models.settings import ModelSettings

        if model.lower().endswith(".npz") or not is_captioner(model):
            raise BacError(f"{model}: cannot read a sentence, as a captioner can. Name a clip by its id or number.")
        captioner = CaptionerModel(ModelSettings(pretrained=model, device=device))
        asked = captioner.ask_each(
            pictures_of(dataset, grounding), lambda seen: [Request(seen, "", Decoding(), choices=(query,))]
        )
        scores = np.array([reply.probabilities[query] for (reply,) in asked])
    return [(shots[at], float(scores[at])) for at in np.argsort(-scores, kind="stable") if shots[at] is not query][:k]
