"""How many of each shot's questions should be about someone without a label."""

from collections.abc import Sequence

from bac_tasks.shots import Shot
from bac_tasks.storage import digest

from .drafts import QUESTIONS_A_SHOT


def unidentified_quotas(shots: Sequence[Shot], share: float) -> dict[str, int]:
    """By shot id. Shots with an unnamed face get two first; in the others, such a person may not be there at all."""
    ordered = sorted(shots, key=lambda shot: digest(shot.id))
    with_strangers = [s.id for s in ordered if any(not box.subject for frame in s.frames for box in frame.boxes)]
    others = sorted({shot.id for shot in shots} - set(with_strangers), key=digest)
    turns = [*with_strangers * 2, *others, *with_strangers, *others * 2, *with_strangers, *others]
    quotas = dict.fromkeys((shot.id for shot in shots), 0)
    for shot in turns[: round(share * QUESTIONS_A_SHOT * len(shots))]:
        quotas[shot] += 1
    return quotas
