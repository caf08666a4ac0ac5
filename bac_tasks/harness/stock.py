"""Asks lmms-eval's own backends, and tells their failures from their replies."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lmms_eval.api.instance import Instance, unwrap_generation_output
from tqdm import tqdm

from ..grounding import Decoding
from ..models import Reply
from ..models.interface import cut_off
from ..models.store import ReplyStore
from ..models.weights import folder_digest
from ..parallel import map_ahead, usable_cores
from ..reasoning import ends_mid_thought, has_thought, without_thoughts
from ..runs import ModelInfo
from ..runs.secrets import Secrets
from ..storage import cache_folder, digest
from .jobs import Job, by_shot, requests_for
from .qa_task import QaTask
from .ranks import from_all_ranks, rank

_FAILURE_MARKS = ("[LMMS_EVAL_REQUEST_FAILED", "[LMMS_EVAL_BUDGET_EXCEEDED")
# These catch an error and return "" for it.
_SILENT_ON_FAILURE = frozenset(
    [
        "_chat_base",
        "aria",
        "baichuan_omni",
        "claude",
        "gpt4v",
        "llava_hf",
        "minicpm_o",
        "ola",
        "omnivinci",
        "qwen2_5_omni",
        "qwen3_omni",
        "qwen_vl_api",
        "reka",
        "srt_api",
        "video_salmonn_2",
        "xcomposer2d5",
    ]
)
# Settings that change how a backend gets its replies, but not what they say.
_OPERATIONAL = re.compile(r"retr|timeout|concurren|adaptive|batch_size|prefix_|num_cpus|key$|token$")


def describe(backend: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As much as can be known of which model a stock backend runs."""
    facts: dict[str, Any] = {
        name: value
        for name, value in vars(backend).items()
        if isinstance(value, str | int | float) and not name.startswith("_") and not _OPERATIONAL.search(name)
    }
    if server := getattr(getattr(backend, "client", None), "base_url", None):
        facts["server"] = str(server)
    config = getattr(backend, "_config", None)
    for value in (*arguments.values(), getattr(config, "name_or_path", None)):
        if isinstance(value, str) and re.fullmatch(r"[^\0]{1,200}", value) and Path(value, "config.json").is_file():
            facts["weights"] = folder_digest(Path(value))
            break
    else:
        facts["weights"] = getattr(config, "_commit_hash", None)
    return facts


class StockBackend:
    """lmms-eval's `--use_cache` ignores pixels and replays failures, so BAC's requests never go through it.

    We cannot see a server's weights. So its replies are kept only while a run is incomplete, for the same command
    to finish it, unless the user asks for a cache.
    """

    def __init__(self, backend: Any, model: ModelInfo, secrets: Secrets, kept_in: Path | None) -> None:
        self._backend, self._secrets, self._kept_in = backend, secrets, kept_in
        arguments = {name: value for name, value in model.arguments.items() if not _OPERATIONAL.search(name)}
        self._identity = [type(backend).__module__, type(backend).__qualname__, arguments, model.loaded]
        switched_on = any(getattr(backend, name, None) is True for name in ("enable_thinking", "enable_thinking_kwarg"))
        self._set_to_think = switched_on or any("thinking" in str(value).lower() for value in arguments.values())
        self.reused = 0

    def answer(self, instances: Sequence[Instance], tasks: Mapping[str, QaTask]) -> dict[Job, Reply]:
        jobs = [Job(instance.task_name, instance.doc_id) for instance in instances]
        keys = _request_keys(jobs, tasks)
        if self._kept_in:
            store = ReplyStore(self._kept_in / "bac" / digest(self._identity)[:32])
        else:
            store = ReplyStore(cache_folder() / "unfinished" / digest([self._identity, sorted(keys.values())])[:32])
        replies = {job: reply for job, key in keys.items() if (reply := store.get(key))}
        self.reused = len(replies)
        waiting = [(job, instance) for job, instance in zip(jobs, instances, strict=True) if job not in replies]
        outputs = self._backend.generate_until([instance for _, instance in waiting]) if waiting else []
        if len(outputs) != len(waiting):  # nothing says which are missing, so none can be trusted
            failure = Reply(failure=f"the backend returned {len(outputs)} replies to {len(waiting)} requests")
            replies |= {job: failure for job, _ in waiting}
        else:
            answered = [unwrap_generation_output("" if output is None else output) for output in outputs]
            texts = [*(text or "" for text, _ in answered), *(reply.text for reply in replies.values())]
            thinks = any(map(has_thought, texts)) or self._set_to_think
            for (job, _), (text, tokens) in zip(waiting, answered, strict=True):
                replies[job] = self._reply(text or "", tokens, tasks[job.task].decoding, thinks)
        if any(from_all_ranks(any(reply.failure for reply in replies.values()))) or self._kept_in:
            for job, reply in replies.items():
                store.put(keys[job], reply)
        else:
            store.delete()
        return replies

    def _reply(self, text: str, tokens: Any, decoding: Decoding, thinks: bool) -> Reply:
        if text.startswith(_FAILURE_MARKS):
            return Reply(failure=self._secrets.hide(text))
        used = getattr(tokens, "output_tokens", None)
        spent = used is not None and used >= decoding.max_new_tokens
        # A server that hides the reasoning returns nothing; a template that opens the thought leaves no tag.
        unanswered = not without_thoughts(text) or (thinks and not has_thought(text))
        uncounted_and_empty = used is None and not text and thinks
        if ends_mid_thought(text) or (spent and unanswered) or uncounted_and_empty:
            return cut_off(text, decoding)
        modules = {kind.__module__.rpartition(".")[2] for kind in type(self._backend).__mro__}
        if not text and not used and modules & _SILENT_ON_FAILURE:
            return Reply(failure="the backend returned nothing, as it does after an error; see its log")
        return Reply(text, clipped=spent)


def _request_keys(jobs: Sequence[Job], tasks: Mapping[str, QaTask]) -> dict[Job, str]:
    """Draws every frame, which also finds a damaged one before anything has been paid for."""
    shots, cores = by_shot(jobs, tasks), usable_cores()

    def keys_of(shot: Sequence[Job]) -> dict[Job, str]:
        requests = zip(shot, requests_for(shot, tasks), strict=True)
        return {job: digest([request.key, tasks[job.task].backend_options]) for job, request in requests}

    done = tqdm(map_ahead(keys_of, shots, cores, cores), "Checking frames", len(shots), unit="shot", disable=rank() > 0)
    return {job: key for keys in done for job, key in keys.items()}
