"""`--model bac`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from lmms_eval.api.instance import Instance
from lmms_eval.api.model import lmms
from PIL import Image
from tqdm import tqdm

from ..errors import BacError
from ..grounding import Decoding, Picture
from ..models import Reply, Request
from ..models.opening import open_local
from ..models.settings import ModelSettings
from .generation import unknown_settings, with_overrides
from .jobs import Job, by_shot, requests_for
from .ranks import from_all_ranks, rank
from .task import BacTask


class BacBackend(lmms):
    is_simple = False

    def __init__(self, batch_size: int | str = 1, **arguments: Any) -> None:
        super().__init__()
        # lmms-eval passes a batch size of 1 when the user has set none, so only a larger one counts.
        if str(batch_size).isdecimal() and int(batch_size) > 1:
            arguments.setdefault("max_batch_size", int(batch_size))
        settings = ModelSettings.parse(arguments)
        is_launched = int(os.environ.get("WORLD_SIZE", 1)) > 1
        if is_launched and settings.device_map:
            raise BacError("device_map spreads one model over the GPUs, so run one process, without accelerate launch")
        if is_launched and ":" in (settings.device or ""):
            raise BacError(f"device={settings.device} would put every process on one GPU. Leave it out.")
        self.local = open_local(settings)
        self.device, self.facts, self.trained = self.local.model.device, self.local.facts, self.local.trained
        self._ranked = settings.answers == "likelihood"
        if self._ranked and self.local.must_think:
            raise BacError("answers=likelihood needs a model that answers at once. Try enable_thinking=false.")

    @property
    def reused(self) -> int:
        return self.local.reused

    def answer(self, jobs: Sequence[Job], tasks: Mapping[str, BacTask]) -> dict[Job, Reply]:
        """Answer this rank's share of BAC's questions. lmms-eval deals them out in turn; we deal whole shots."""
        for task in tasks.values():
            if task.backend_options:
                raise BacError(f"--gen_kwargs: --model bac has no setting {', '.join(task.backend_options)}")
        dealt = from_all_ranks(jobs)
        shots = by_shot((job for share in dealt for job in share), tasks)[rank() :: len(dealt)]
        answered = self.local.ask_each(shots, lambda shot: requests_for(shot, tasks, ranked=self._ranked))
        replies: dict[Job, Reply] = {}
        for shot, shot_replies in zip(
            shots, tqdm(answered, "Answering", len(shots), unit="shot", disable=rank() > 0), strict=True
        ):
            replies.update(zip(shot, shot_replies, strict=True))
        return replies

    def generate_until(self, requests: Sequence[Instance]) -> list[str]:
        """Other benchmarks' requests, as long as each is one turn of images and then text."""
        answered = self.local.ask_each(requests, lambda request: [self._foreign_request(request)])
        texts = []
        for request, (reply,) in zip(
            requests, tqdm(answered, "Answering", len(requests), disable=rank() > 0), strict=True
        ):
            if reply.failure:  # their scorers would count it as a wrong answer
                raise BacError(f"{request.task_name}, document {request.doc_id}: {reply.failure}")
            texts.append(reply.text)
        return texts

    def _foreign_request(self, request: Instance) -> Request:
        _, doc_to_messages, settings, doc_id, task, split = request.args
        messages = doc_to_messages(self.task_dict[task][split][doc_id])
        *images, last = messages[0]["content"]
        is_plain = last["type"] == "text" and all(isinstance(part.get("url"), Image.Image) for part in images)
        if len(messages) > 1 or not is_plain or unknown_settings(settings):
            raise BacError(f"{task}: --model bac takes one turn of images and then text, with plain decoding")
        decoding = with_overrides(Decoding(max_new_tokens=1024), settings)
        decoding = decoding.model_copy(update={"answer_tokens": decoding.max_new_tokens})
        return Request(tuple(Picture.of(part["url"].convert("RGB")) for part in images), last["text"], decoding)

    def loglikelihood(self, requests: Sequence[Instance]) -> list[tuple[float, bool]]:
        raise BacError("--model bac only generates text, and this task asks for likelihoods")

    def generate_until_multi_round(self, requests: Sequence[Instance]) -> list[str]:
        raise BacError("--model bac takes one turn, and this task has several")

    def clean(self) -> None:
        del self.local  # as stock backends do, to make room for a judge
        super().clean()
