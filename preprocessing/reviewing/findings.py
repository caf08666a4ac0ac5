"""Counts what a review found."""

from collections import Counter
from collections.abc import Hashable, Sequence, Set
from itertools import combinations

from bac_tasks.shots.manifest import Agreement, Review, Tally

from .ledger import Ledger, ShotState
from .log import Naming


class Findings:
    """`add` each shot. `shots` and `videos` are the ids and keys that the dataset has."""

    def __init__(self, ledger: Ledger, shots: Set[str], videos: Set[str]) -> None:
        self._people = [list(namings.values()) for video, namings in ledger.people() if video in videos]
        items = {item: edits for item, edits in ledger.edits.items() if edits}
        present = [edits for item, edits in items.items() if item in shots or item.partition("#")[0] in videos]
        self._reviewers = len({edit.who for edits in present for edit in edits.values()})
        self._lapsed, self._dropped = len(items) - len(present), 0
        self._shots: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()
        self._verdicts: list[list[tuple[bool, bool]]] = []

    def add(self, state: ShotState, was_verified: bool) -> None:
        outcome = state.standing or ("verified earlier" if was_verified else "undecided")
        self._shots["accepted after correction" if outcome == "accepted" and state.is_corrected else outcome] += 1
        self._lapsed += state.has_lapsed
        if outcome == "rejected":
            self._reasons.update({verdict.reason for verdict in state.verdicts.values() if verdict.reason})
        else:
            self._dropped += len(state.revision.flagged)
        # To accept a shot that someone else then had to correct is not to agree with them.
        now = state.revision.digest
        self._verdicts.append([(v.accepted, v.accepted and v.seen == now) for v in state.verdicts.values()])

    def review(self) -> Review:
        outcomes = list(map(_outcome, self._people))
        settled = [namings for namings, outcome in zip(self._people, outcomes, strict=True) if outcome != "disputed"]
        evidence = (kind for namings in settled for kind in {naming.evidence for naming in namings} if kind)
        considered = [namings[-1] for namings in settled if namings[-1].was_considered]
        right = sum(bool(naming.name) and naming.name == naming.proposed for naming in considered)
        return Review(
            reviewers=self._reviewers,
            shots=dict(sorted(self._shots.items())),
            reasons=dict(self._reasons.most_common()),
            people=dict(Counter(outcomes).most_common()),
            evidence=dict(Counter(evidence).most_common()),
            shot_agreement=agreement(self._verdicts),
            name_agreement=agreement([[(n.outcome, n.name) for n in namings] for namings in self._people]),
            proposals_right=Tally(count=right, of=sum(bool(naming.proposed) for naming in considered)),
            names_proposed=Tally(count=right, of=sum(bool(naming.name) for naming in considered)),
            dropped=self._dropped,
            lapsed=self._lapsed,
        )


def agreement(items: Sequence[Sequence[Hashable]]) -> Agreement:
    """Kappa is Fleiss's, over pairs, so that items may have different numbers of reviewers."""
    pairs = [pair for verdicts in items for pair in combinations(verdicts, 2)]
    if not pairs:
        return Agreement()
    same = sum(one == other for one, other in pairs)
    chance = sum((count / (2 * len(pairs))) ** 2 for count in Counter(v for pair in pairs for v in pair).values())
    kappa = round((same / len(pairs) - chance) / (1 - chance), 3) if chance < 1 else None
    return Agreement(pairs=Tally(count=same, of=len(pairs)), kappa=kappa)


def _outcome(namings: Sequence[Naming]) -> str:
    return namings[0].outcome if len({(naming.outcome, naming.name) for naming in namings}) == 1 else "disputed"
