"""Which of a model's arguments bear on its replies."""

import re
from collections.abc import Mapping
from typing import Any

# Settings that change how a backend gets its replies, but not what they say.
_OPERATIONAL = re.compile(
    r"max_retries|retry_\w+|timeout|num_concurrent|num_cpus|adaptive_\w+|prefix_\w+|\w*batch_size\w*|work_dir"
    r"|\w*api_key|\w+_token|token"
)


def without_operational(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if not _OPERATIONAL.fullmatch(name)}
