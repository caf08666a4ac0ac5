"""`bac_qa` and its groundings."""

from collections.abc import Iterable

from ..grounding import GroundedShot
from ..runs import TaskResult
from ..scoring import QuestionResult, qa_metrics, score_question
from .task import Ask, BacTask


class QaTask(BacTask):
    needs, logged_as = "questions", "qa_overall"

    def asks_about(self, view: GroundedShot) -> Iterable[Ask]:
        return (Ask(view, view.prompt(question), view.gold(question), question) for question in view.shot.questions)

    def score(self, number: int) -> QuestionResult:
        ask = self.asks[number]
        assert ask.question
        return score_question(ask.view, ask.question, self.replies[number])

    def result(self) -> TaskResult:
        results = [self.score(number) for number in sorted(self.replies)]
        return TaskResult(**self.about(self.protocol.qa_template), metrics=qa_metrics(results), results=results)
