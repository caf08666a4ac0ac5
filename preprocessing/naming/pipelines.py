"""Loads the models that hear speech and find names in text."""

from functools import cache
from typing import Any

from bac_tasks.models.weights import NO_OWN_CODE, loading


@cache
def load_pipeline(task: str, model: str, device: str, **settings: Any) -> Any:
    import transformers

    from bac_tasks.models.devices import choose_device, choose_dtype

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    chosen = choose_device(device)
    dtype = choose_dtype("auto", chosen)
    with loading(model, f"for {task}"):
        return transformers.pipeline(task, model, device=chosen, dtype=dtype, **NO_OWN_CODE | settings)
