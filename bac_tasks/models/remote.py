"""A model behind any OpenAI-compatible server."""

import base64
import io
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import openai
from PIL import Image

from ..errors import BacError, first_line
from ..grounding import Decoding, Picture
from ..parallel import map_ahead
from ..reasoning import ends_mid_thought, without_thoughts
from ..secrets import Secrets
from ..storage import cache_folder, digest
from .interface import Form, Item, Reply, Request
from .store import ReplyStore

_RETRIES = 5  # the client waits as long as a Retry-After header says, and else backs off
_TIMEOUT = 600
_FAILURES_IN_A_ROW = 20  # after these the server is taken to be gone, not busy
_ANSWER = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}
_TRIAL_FORM = Form({**_ANSWER, "additionalProperties": False}, lambda _: None)


class RemoteModel:
    """Makes a trial request at once, so a server that cannot serve us is known before other work is done."""

    def __init__(self, name: str, url: str, api_key: str | None = None, concurrency: int = 8) -> None:
        self._secrets = Secrets({"api_key": api_key or ""})
        shown = self._secrets.hide(url)
        if not url.startswith(("http://", "https://")):
            raise BacError(f"{shown}: a server's address starts with http:// or https://, and mostly ends in /v1")
        # Always a key of our own: the client would else send OPENAI_API_KEY to whichever server this is.
        self._client = openai.OpenAI(base_url=url, api_key=api_key or "none", max_retries=_RETRIES, timeout=_TIMEOUT)
        self._name, self._concurrency = name, concurrency
        self._unsupported: set[str] = set()
        self._failures = 0
        self._counting = threading.Lock()
        self._try_server(shown)
        self.facts = {"model": name, "server": shown, "unsupported": sorted(self._unsupported)}
        self._store = ReplyStore(cache_folder() / "replies" / digest([name, url, sorted(self._unsupported)])[:32])

    def ask_each(self, items: Iterable[Item], build: Callable[[Item], Sequence[Request]]) -> Iterator[list[Reply]]:
        """An item's requests go one after another, so that the later ones find its frames in the server's cache."""
        return map_ahead(
            lambda item: list(map(self._ask, build(item))), items, self._concurrency, 4 * self._concurrency
        )

    def _ask(self, request: Request) -> Reply:
        if stored := self._store.get(request.content_key, request.decoding):
            return stored
        if self._failures >= _FAILURES_IN_A_ROW:
            return Reply(failure=f"not sent, after {_FAILURES_IN_A_ROW} requests in a row had failed")
        try:
            reply = self._send(request)
        except (openai.OpenAIError, ValueError) as error:
            with self._counting:
                self._failures += 1
            return Reply(failure=self._secrets.hide(first_line(error))[:300])
        self._failures = 0
        reply = request.checked(reply)
        self._store.put(request.content_key, request.decoding, reply)
        return reply

    def _send(self, request: Request) -> Reply:
        decoding = request.decoding
        content = [*map(_image_part, request.pictures), {"type": "text", "text": request.text}]
        budget = "max_completion_tokens" if "max_tokens" in self._unsupported else "max_tokens"
        options: dict[str, Any] = {budget: decoding.max_new_tokens, "temperature": decoding.temperature}
        if request.form:
            schema = {"name": "reply", "strict": True, "schema": request.form.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        options = {name: value for name, value in options.items() if name not in self._unsupported}
        messages: Any = [{"role": "user", "content": content}]
        response = self._client.chat.completions.create(model=self._name, messages=messages, **options)
        try:
            choice = response.choices[0]
            text, spent = choice.message.content or "", choice.finish_reason == "length"
            unanswered = ends_mid_thought(text) or (spent and not without_thoughts(text))
        except (AttributeError, IndexError, TypeError) as error:  # the client does not validate what it gets
            raise ValueError("the server's answer is not a chat completion") from error
        if unanswered:
            return Reply(text, f"the reply ended mid-thought, with a budget of {decoding.max_new_tokens} tokens")
        return Reply(text, clipped=spent)

    def _try_server(self, shown: str) -> None:
        """Also finds the options that it rejects: structured output, or those that reasoning models do not take."""
        picture = Picture.of(Image.new("RGB", (64, 64), "red"))
        trial = Request((picture,), "Name this colour, in JSON.", Decoding(max_new_tokens=64), form=_TRIAL_FORM)
        while True:
            try:
                self._send(trial)
                return
            except (openai.OpenAIError, ValueError) as error:
                left = [
                    name for name in ("max_tokens", "temperature", "response_format") if name not in self._unsupported
                ]
                # A rejection that names no option is most likely of the schema.
                named = [name for name in left if name in str(error)] or [n for n in left if n == "response_format"]
                if getattr(error, "status_code", None) not in (400, 422) or not named:
                    cause = self._secrets.hide(first_line(error))[:300]
                    raise BacError(
                        f"{self._name} at {shown} does not answer a request with an image: {cause}"
                    ) from error
                self._unsupported.add(named[0])


def _image_part(picture: Picture) -> dict[str, Any]:
    encoded = io.BytesIO()
    picture.image.save(encoded, "PNG", compress_level=1)
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(encoded.getvalue()).decode()}"},
    }
