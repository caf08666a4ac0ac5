"""Replies that are not free: held to a JSON schema, or chosen from a list by likelihood."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import torch

from ..errors import BacError
from .decoding import Continuation, LogitsObserver, Vocabulary
from .inputs import InputBuilder
from .interface import Reply, Request

_ONE_LINE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Guide:
    """Makes the continuations that a request needs."""

    def __init__(self, model: Any, inputs: InputBuilder, vocabulary: Vocabulary) -> None:
        self._inputs, self._vocabulary = inputs, vocabulary
        self._size = max(model.get_output_embeddings().weight.shape[0], len(inputs.tokenizer))

    def continuations(self, request: Request, observer: LogitsObserver | None) -> list[Continuation]:
        if request.choices:
            rivals: list[_Choice] = []
            for text, tokens in zip(request.choices, self._choice_tokens(request.choices), strict=True):
                rivals.append(_Choice(request, self._vocabulary, text, tokens, rivals))
            return list(rivals)
        if request.form and not self._vocabulary.thought_opening:  # a model that must think is left free
            grammar = llguidance.LLMatcher.grammar_from_json_schema(request.form.schema, _ONE_LINE)
            matcher = llguidance.LLMatcher(self._grammar_tokenizer, grammar, log_level=0)
            return [_Structured(request, self._vocabulary, observer, matcher)]
        return [Continuation(request, self._vocabulary, observer)]

    @cached_property
    def _grammar_tokenizer(self) -> llguidance.LLTokenizer:
        return llguidance.hf.from_tokenizer(self._inputs.tokenizer, self._size, sorted(self._vocabulary.ends))

    def _choice_tokens(self, choices: Sequence[str]) -> list[list[int]]:
        rows = [self._inputs.reply_tokens(choice) for choice in choices]
        # Whatever follows a choice, it is that choice; but P1 must not take the credit for P10.
        if any(longer.startswith(shorter) for shorter, longer in permutations(choices, 2)):
            return [[*row, self._inputs.end_of_turn(self._vocabulary.ends)] for row in rows]
        return rows


class _Structured(Continuation):
    def __init__(self, request: Request, vocabulary: Vocabulary, observer: LogitsObserver | None, matcher: Any) -> None:
        super().__init__(request, vocabulary, observer)
        self._matcher = matcher

    def _choose(self, logits: torch.Tensor) -> int:
        bits = np.unpackbits(np.frombuffer(self._matcher.compute_bitmask(), np.uint8), bitorder="little")
        if self._matcher.is_error():
            raise BacError(f"the reply cannot be held to its schema: {self._matcher.get_error().splitlines()[0]}")
        forbidden = torch.from_numpy(bits[: len(logits)] == 0).to(logits.device)
        token = super()._choose(logits.masked_fill(forbidden, -torch.inf))
        self._matcher.consume_token(token)
        return token


class _Choice(Continuation):
    """Says one choice, and adds up how likely the model was to say it."""

    def __init__(
        self, request: Request, vocabulary: Vocabulary, text: str, script: list[int], rivals: Sequence["_Choice"]
    ) -> None:
        super().__init__(request, vocabulary)
        self._text, self._script, self._rivals = text, script, rivals

    def _choose(self, logits: torch.Tensor) -> int:
        super()._choose(logits)  # for its check that the logits are numbers
        return self._script[len(self.tokens)]

    def _ending(self) -> Reply | None:
        return Reply(self._text) if len(self.tokens) == len(self._script) else None

    @property
    def outcome(self) -> Reply | None:
        if not all(rival.reply for rival in self._rivals):
            return None
        shares = torch.tensor([rival._log_probability for rival in self._rivals], dtype=torch.float64).softmax(0)
        probabilities = dict(zip(self.request.choices, shares.tolist(), strict=True))
        return Reply(self.request.choices[int(shares.argmax())], probabilities=probabilities)
