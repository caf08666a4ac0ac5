"""The judge: sees a shot, always under the same grounding, and a caption, but never the reference."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial

from tqdm import tqdm

from ..grounding import DEFAULT_GROUNDING, Decoding, GroundedShot, Picture, ground
from ..grounding.prompts import describe
from ..models.choice import ModelChoice
from ..models.interface import Form, Model, Reply, Request
from ..runs import JudgeInfo
from ..scoring.captions import CaptionResult
from ..scoring.json_reply import quoted
from ..shots import Shot, ShotDataset
from ..storage import digest
from .rubric import JUDGE_TEMPLATE, read_verdict, verdict_on_nothing, verdict_schema

_DECODING = Decoding(max_new_tokens=8192, answer_tokens=8192)


class Judge:
    """Fails at once if its model cannot be had. A local one is loaded when needed, after the candidate has gone."""

    def __init__(self, choice: ModelChoice) -> None:
        self._choice = choice
        choice.check()
        if choice.url:
            self.model = self._open()

    @cached_property
    def model(self) -> Model:
        return self._open()

    def _open(self) -> Model:
        return self._choice.open(verdict_schema(["P1"]), _DECODING)

    @property
    def info(self) -> JudgeInfo:
        return JudgeInfo(
            model=self._choice.model,
            prompt_digest=digest([JUDGE_TEMPLATE, describe(DEFAULT_GROUNDING), verdict_schema(["P1"])]),
            prompt=JUDGE_TEMPLATE,
            grounding=DEFAULT_GROUNDING.id,
            loaded=self.model.facts,
        )

    def judge(self, dataset: ShotDataset, captions: Sequence[CaptionResult]) -> list[CaptionResult]:
        """Each caption with its verdict or, where the judge failed, the cause. Failed requests stay as they are."""
        judged = [_unjudged(caption) for caption in captions]
        by_shot = defaultdict(list)
        for place, caption in enumerate(judged):
            if caption.labelled:
                by_shot[caption.shot].append(place)
            elif not caption.failure:
                judged[place] = caption.model_copy(update={"verdict": verdict_on_nothing(caption)})

        def requests(view: GroundedShot, pictures: tuple[Picture, ...]) -> list[Request]:
            return [verdict_request(view, pictures, judged[place]) for place in by_shot[view.shot.id]]

        shots = [dataset.shots[shot] for shot in by_shot]
        for places, replies in zip(by_shot.values(), self.ask_about(dataset, shots, requests), strict=True):
            for place, reply in zip(places, replies, strict=True):
                judged[place] = with_verdict(judged[place], reply)
        return judged

    def ask_about(
        self,
        dataset: ShotDataset,
        shots: Sequence[Shot],
        build: Callable[[GroundedShot, tuple[Picture, ...]], Sequence[Request]],
    ) -> Iterable[list[Reply]]:
        """Each shot's replies. The judge's view is the paper's default, whatever the candidate saw."""

        def requests(shot: Shot) -> Sequence[Request]:
            view = ground(shot)
            return build(view, view.pictures(dataset.images(shot)))

        return tqdm(self.model.ask_each(shots, requests), "Judging", len(shots), unit="shot")


def verdict_request(view: GroundedShot, pictures: tuple[Picture, ...], caption: CaptionResult) -> Request:
    form = Form(verdict_schema(caption.labels), partial(read_verdict, caption=caption))
    return Request(pictures, view.filled(JUDGE_TEMPLATE, caption=quoted(caption.labelled)), _DECODING, form=form)


def with_verdict(caption: CaptionResult, reply: Reply) -> CaptionResult:
    if reply.failure:
        return caption.model_copy(update={"failure": f"the judge: {reply.failure}", "unreadable_verdict": reply.text})
    return caption.model_copy(update={"verdict": read_verdict(reply.text, caption)})


def _unjudged(caption: CaptionResult) -> CaptionResult:
    return caption.model_copy(
        update={"verdict": None, "unreadable_verdict": "", "failure": None if caption.answered else caption.failure}
    )
