"""Which model judges."""

import os
from dataclasses import dataclass, field
from typing import Self

from ..errors import BacError


@dataclass(frozen=True)
class JudgeSettings:
    model: str  # a Hub id or folder or, with a `url`, the server's name for it
    url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    concurrency: int = 8

    @classmethod
    def from_environment(cls, model: str | None = None, url: str | None = None) -> Self:
        """`model` and `url` take the place of their variables."""
        model = model or os.environ.get("BAC_JUDGE_MODEL", "").strip()
        if not model:
            raise BacError(
                "there is no judge. Set BAC_JUDGE_MODEL, and BAC_JUDGE_URL if it is behind a server; "
                "`bac` commands also take --model and --url. The task bac_caption_text needs no judge."
            )
        usual = os.environ.get("BAC_JUDGE_URL", "").strip()
        url = usual if url is None else url.strip()
        # The key belongs to the server that is set beside it.
        key = os.environ.get("BAC_JUDGE_API_KEY", "").strip() if usual in ("", url) else ""
        concurrency = os.environ.get("BAC_JUDGE_CONCURRENCY", "8").strip()
        if not concurrency.isdecimal() or not 1 <= int(concurrency) <= 256:
            raise BacError(f"BAC_JUDGE_CONCURRENCY must be from 1 to 256, not {concurrency!r}")
        return cls(model, url or None, key or None, int(concurrency))
