"""From replies to metrics with honest standard errors."""

from .answers import parse_answer
from .qa import QuestionResult, qa_metrics, score_question
from .statistics import Estimate

__all__ = ["Estimate", "QuestionResult", "parse_answer", "qa_metrics", "score_question"]
