"""`bac_caption` with its groundings, which a judge scores, and `bac_caption_text`, which needs none."""

from collections.abc import Iterable

from ..grounding import Decoding, GroundedShot
from ..runs import CaptionTaskResult
from ..scoring.captions import CaptionResult, judged_metrics, read_caption, with_text_metrics
from .task import Ask, BacTask


class CaptionTask(BacTask):
    """Its result is unjudged: the judge comes after the run's model has gone."""

    needs, logged_as, template, is_judged = "shots", "caption_overall", "caption_template", True

    def asks_about(self, view: GroundedShot) -> Iterable[Ask]:
        return [Ask(view, view.caption_prompt(), view.with_labels(view.shot.caption or ""))]

    def default_decoding(self) -> Decoding:
        return self.protocol.caption_decoding

    def score(self, number: int) -> CaptionResult:
        return read_caption(self.asks[number].view, self.replies[number])

    def result(self) -> CaptionTaskResult:
        results = [r.model_copy(update={"failure": r.failure or "not judged yet"}) for r in self.scores()]
        return CaptionTaskResult(kind="caption", **self.about(), metrics=judged_metrics(results), results=results)


class CaptionTextTask(CaptionTask):
    needs, logged_as, is_judged = "reference captions", "caption_label_coverage", False

    def asks_about(self, view: GroundedShot) -> Iterable[Ask]:
        return super().asks_about(view) if view.shot.caption else []

    def score(self, number: int) -> CaptionResult:
        return super().score(number).model_copy(update={"reference": self.asks[number].target})

    def result(self) -> CaptionTaskResult:
        results, metrics = with_text_metrics(self.scores())
        return CaptionTaskResult(kind="caption_text", **self.about(), metrics=metrics, results=results)
