"""How much some texts resemble their references: BLEU-4, ROUGE-L, CIDEr and METEOR, from pycocoevalcap."""

import logging
import shutil
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge

from .statistics import Estimate, mean
from .tokens import tokenize

_log = logging.getLogger(__name__)


class Overlap(NamedTuple):
    """Times 100. BLEU-4 and METEOR pool their counts over the corpus, so they are not the means of `each`."""

    corpus: Estimate
    each: list[float]


def has_java() -> bool:
    """macOS has a `java` command even when it has no Java."""
    return bool(shutil.which("java")) and subprocess.run(["java", "-version"], capture_output=True).returncode == 0


def text_overlap(texts: Sequence[str], references: Sequence[str], *, meteor: bool = True) -> dict[str, Overlap]:
    """Scores by name: `bleu4`, `rouge_l`, `cider` and, if it is wanted and Java is there, `meteor`."""
    if len(texts) != len(references):
        raise ValueError(f"{len(texts)} texts have {len(references)} references")
    if not texts:
        return {}
    said, meant = ({at: [" ".join(tokenize(text))] for at, text in enumerate(side)} for side in (texts, references))

    def pooled(score: float, each: Sequence[float]) -> Overlap:
        return Overlap(Estimate(value=100 * score, stderr=None, count=len(each)), [100 * one for one in each])

    def averaged(_: float, each: Sequence[float]) -> Overlap:
        return Overlap(mean(each, range(len(each))).scaled(100), [100 * float(one) for one in each])

    bleu, bleu_each = Bleu(4).compute_score(meant, said, verbose=0)
    scores = {"bleu4": pooled(bleu[3], bleu_each[3]), "rouge_l": averaged(*Rouge().compute_score(meant, said))}
    if any(reference for (reference,) in meant.values()):  # CIDEr has nothing to weigh words by otherwise
        scores["cider"] = averaged(*Cider().compute_score(meant, said))
    if meteor and has_java():
        scorer = Meteor()
        try:
            scores["meteor"] = pooled(*scorer.compute_score(meant, said))
        except (OSError, ValueError):
            _log.warning("BAC: METEOR is left out, because its Java program stopped. It needs 2 GB of memory.")
            scorer.lock.release()  # it fails with its lock held, and would wait for that for ever when it is deleted
    return scores
