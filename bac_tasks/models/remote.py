"""A model behind any OpenAI-compatible server."""

import base64
import json
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import cv2
import numpy as np
import openai

from ..errors import BacError, first_line
from ..grounding import Picture
from ..parallel import map_ahead
from ..reasoning import ends_mid_thought
from ..secrets import Secrets
from ..storage import cache_folder, digest
from .interface import Item, Reply, Request
from .store import ReplyStore

_RETRIES = 5  # the client waits as long as a Retry-After header says, up to two minutes, and else backs off
_TIMEOUT = openai.Timeout(600, connect=10)
_FAILURES_IN_A_ROW = 20  # after these the server is taken to be of no use, and not just busy
_UNFINISHED = ("length", "content_filter", "error", "abort")


class RemoteModel:
    """Sends `trial` at once, which should be as demanding as real requests, to learn whether and how it is served."""

    def __init__(self, name: str, url: str, trial: Request, api_key: str | None = None, concurrency: int = 8) -> None:
        self._secrets = Secrets({"api_key": api_key or ""})
        shown = self._secrets.hide(url)
        if not url.startswith(("http://", "https://")):
            raise BacError(f"{shown}: a server's address starts with http:// or https://, and mostly ends in /v1")
        self._client = _client(url, api_key or "none")
        self._name, self._concurrency = name, concurrency
        self._unsupported: list[str] = []
        self._failures: list[str] = []  # since the last reply
        self.reused = 0
        self._counting = threading.Lock()
        served = self._try_server(trial, shown)
        self.facts = {"model": name, "served_as": served, "server": shown, "unsupported": self._unsupported}
        self._store = ReplyStore(cache_folder() / "replies" / digest([self.facts, url])[:32])

    def ask_each(self, items: Iterable[Item], build: Callable[[Item], Sequence[Request]]) -> Iterator[list[Reply]]:
        """An item's requests go one after another, so that the later ones find its frames in the server's cache."""
        workers = self._concurrency
        return map_ahead(lambda item: self._ask_all(build(item)), items, workers, 4 * workers)

    def _ask_all(self, requests: Sequence[Request]) -> list[Reply]:
        images = _Images()
        return [self._ask(request, images) for request in requests]

    def _ask(self, request: Request, images: "_Images") -> Reply:
        with self._counting:
            if stored := self._store.get(request.content_key, request.decoding):
                self.reused += 1
                return stored
            if len(self._failures) >= _FAILURES_IN_A_ROW:
                return Reply(failure=f"not sent, after {_FAILURES_IN_A_ROW} failures in a row: {self._failures[-1]}")
        try:
            first = self._reply(self._send(request, images))
            reply = request.checked(first)
            if reply.failure and not first.failure:  # at temperature 0, asking the same again would get the same
                reminder = f"{request.text}\nWrite nothing but the JSON object, with every key that is listed above."
                reply = request.checked(self._reply(self._send(replace(request, text=reminder), images)))
        except (openai.OpenAIError, ValueError) as error:
            reply = Reply(failure=self._cause(error))
        with self._counting:
            self._failures = [*self._failures, reply.failure] if reply.failure else []
            self._store.put(request.content_key, request.decoding, reply)
        return reply

    def _options(self, request: Request) -> dict[str, Any]:
        """Some servers reject some. Without a budget, a server allows what its context has room for."""
        decoding = request.decoding
        budget = "max_completion_tokens" if "max_tokens" in self._unsupported else "max_tokens"
        options: dict[str, Any] = {budget: decoding.max_new_tokens, "temperature": decoding.temperature}
        if decoding.temperature:
            options |= {"top_p": decoding.top_p, "seed": decoding.seed}
            options |= {"top_k": decoding.top_k} if decoding.top_k else {}
        if decoding.until:
            options["stop"] = decoding.until
        if request.wants_confidence:
            options["logprobs"] = True
        if request.form:
            schema = {"name": "reply", "strict": True, "schema": request.form.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {name: value for name, value in options.items() if name not in self._unsupported}

    def _send(self, request: Request, images: "_Images") -> Any:
        content = [*map(images.part, request.pictures), {"type": "text", "text": request.text}]
        messages: Any = [{"role": "user", "content": content}]
        options = self._options(request)  # the client has no argument for top_k, which vLLM and SGLang take
        return self._client.chat.completions.create(model=self._name, messages=messages, extra_body=options)

    def _reply(self, response: Any) -> Reply:
        try:
            choice = response.choices[0]
            text, ending = choice.message.content, f"(finish_reason {choice.finish_reason})"
            # A thought that its template opened has no tag, so a reply that was cut off cannot be trusted at all.
            if choice.finish_reason in _UNFINISHED or choice.message.refusal or ends_mid_thought(text or ""):
                return Reply(text or "", f"the reply was refused or not finished {ending}")
            if not isinstance(text, str):  # as when a server takes all of it for reasoning
                return Reply(failure=f"the reply has no text {ending}")
            tokens = choice.logprobs and choice.logprobs.content
            confidence = math.exp(min(0, fmean(token.logprob for token in tokens))) if tokens else None
        except (AttributeError, LookupError, TypeError) as error:  # the client does not validate what it gets
            said = response.to_dict(warnings=False) if isinstance(response, openai.BaseModel) else response
            raise ValueError(f"the server's answer is not a chat completion: {_quoted(said)}") from error
        return Reply(text, confidence=confidence)

    def _try_server(self, trial: Request, shown: str) -> str | None:
        """The server's own name for the model."""
        while True:
            try:
                response = self._send(trial, _Images())
                self._reply(response)
                return getattr(response, "model", None)
            except (openai.OpenAIError, ValueError) as error:
                sent, said = self._options(trial), _quoted(getattr(error, "body", ""))
                # A rejection that names no option is most likely of the schema.
                named = [name for name in sent if name in said] or [n for n in sent if n == "response_format"]
                if getattr(error, "status_code", None) not in (400, 422) or not named:
                    what = f"a request with {len(trial.pictures)} images"
                    raise BacError(f"{self._name} at {shown} does not answer {what}: {self._cause(error)}") from error
                self._unsupported.append(named[0])

    def _cause(self, error: Exception) -> str:
        cause = first_line(error)
        if isinstance(error, json.JSONDecodeError):
            cause = f"the server's answer is not JSON, or is cut short: {_quoted(error.doc)}"
        elif isinstance(error, openai.APIStatusError):  # its message has the body only if that is in OpenAI's shape
            cause = f"HTTP {error.status_code}: {_quoted(error.body)}"
        elif isinstance(error, openai.APIConnectionError) and error.__cause__:
            cause = f"{cause.rstrip('.')}: {first_line(error.__cause__)}"
        hint = " (check the model's name, and that the address ends in /v1)" * isinstance(error, openai.NotFoundError)
        return self._secrets.hide(cause)[:300] + hint


def _quoted(body: object) -> str:
    """What a server said, on one line."""
    return " ".join(str(body.get("message") or body if isinstance(body, dict) else body).split())


def _client(url: str, api_key: str) -> openai.OpenAI:
    """One that sends nothing from the OPENAI_ variables, which are meant for another server."""
    ambient = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    headers: Any = {name: openai.Omit() for name in ambient if name and name.lower() != "authorization"}
    headers |= {"OpenAI-Organization": openai.Omit(), "OpenAI-Project": openai.Omit()}
    headers["Authorization"] = f"Bearer {api_key}"
    return openai.OpenAI(base_url=url, api_key=api_key, default_headers=headers, max_retries=_RETRIES, timeout=_TIMEOUT)


class _Images(dict[str, str]):
    """Each picture is encoded once for an item's requests, and without loss, so that a server sees the same pixels."""

    def part(self, picture: Picture) -> dict[str, Any]:
        if picture.digest not in self:
            png = cv2.imencode(".png", cv2.cvtColor(np.asarray(picture.image), cv2.COLOR_RGB2BGR))[1]
            self[picture.digest] = f"data:image/png;base64,{base64.b64encode(png.data).decode()}"
        return {"type": "image_url", "image_url": {"url": self[picture.digest]}}
