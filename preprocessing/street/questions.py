"""Questions whose answers are exact: each fits just one of a clip's road users."""

from collections.abc import Mapping, Sequence
from random import Random

from bac_tasks.shots import UNIDENTIFIED, Question
from bac_tasks.street.sentences import LANES, MOTIONS

from .objects import Actor

_MOST = 4


def questions_about(actors: Sequence[Actor], names: Mapping[str, str | None], random: Random) -> tuple[Question, ...]:
    """`names` are those of the actors that the frames show, by track; None for one without a label."""
    fitting: dict[tuple[str, str], dict[str, None]] = {}
    for track, (_, states), _ in actors:
        for lane, motion in states:
            # Parked cars get no caption, but a viewer sees them in their lanes.
            where = f"driving or walking {LANES[lane]}" if lane in ("host", "left", "right") else LANES[lane]
            how = "stops or starts" if motion == "stationary" else f"is on the move and {MOTIONS[motion]}"
            for asked in (("position", f"Who is {where}?"), ("action", f"Who {how}?")):
                fitting.setdefault(asked, {})[track.id] = None
    exact = [(*asked, id) for asked, (id, *others) in fitting.items() if not others and id in names]
    chosen = sorted(random.sample(range(len(exact)), min(_MOST, len(exact))))
    return tuple(
        Question(id=f"Q{number}", type=kind, text=text, answer=names[id] or UNIDENTIFIED)
        for number, (kind, text, id) in enumerate(map(exact.__getitem__, chosen), 1)
    )
