"""Loads the models that hear speech and find names in text."""

from functools import cache
from typing import Any

from bac_tasks.errors import BacError, first_line


@cache
def load_pipeline(task: str, model: str, device: str, **settings: Any) -> Any:
    import transformers

    from bac_tasks.models.devices import choose_device, choose_dtype

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    chosen = choose_device(None if device == "auto" else device)
    try:
        return transformers.pipeline(task, model, device=chosen, dtype=choose_dtype("auto", chosen), **settings)
    except Exception as error:  # transformers passes on the errors of every library under it
        raise BacError(f"{model}: cannot be loaded for {task}: {first_line(error)}") from error
