"""What goes to a model and what comes back, whichever backend runs it."""

from dataclasses import dataclass
from functools import cached_property

from ..grounding import Decoding, Picture
from ..storage import digest


@dataclass(frozen=True, eq=False)
class Request:
    """One user turn: images, then text."""

    pictures: tuple[Picture, ...]
    text: str
    decoding: Decoding

    @cached_property
    def content_key(self) -> str:
        """Covers all that the reply depends on, apart from the model and from where the reply is stopped."""
        decoding = self.decoding.model_dump(exclude={"max_new_tokens", "answer_tokens"})
        return digest([[picture.digest for picture in self.pictures], self.text, decoding])

    @property
    def key(self) -> str:
        return f"{self.content_key}/{self.decoding.max_new_tokens}/{self.decoding.answer_tokens}"


@dataclass(frozen=True)
class Reply:
    """A reply with a `failure` is never scored and never stored."""

    text: str = ""
    failure: str | None = None
    clipped: bool = False  # the model would have gone on, but was not reasoning


def cut_off(text: str, decoding: Decoding) -> Reply:
    budget = decoding.max_new_tokens
    return Reply(
        text,
        f"the reply ended mid-thought, with a budget of {budget} tokens. Raise it with "
        f"--gen_kwargs max_new_tokens={4 * budget}, or with `max_new_tokens` in the BAC_PROTOCOL file",
    )
