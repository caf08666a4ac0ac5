"""Opens a model that runs here: a VLM, or the compact captioner."""

from typing import TYPE_CHECKING

from ..captioner import MODEL_TYPE
from .settings import ModelSettings
from .weights import locate

if TYPE_CHECKING:
    from ..captioner.running import CaptionerModel
    from .local import LocalModel


def is_captioner(name: str, revision: str | None = None) -> bool:
    from transformers import PreTrainedConfig

    found = locate(name, revision, "config.json")
    try:
        settings, _ = PreTrainedConfig.get_config_dict(found.source, revision=revision, subfolder=found.subfolder)
    except (OSError, TypeError):  # loading it will say what is wrong with it
        return False
    return settings.get("model_type") == MODEL_TYPE


def open_local(settings: ModelSettings) -> "LocalModel | CaptionerModel":
    if settings.pretrained and is_captioner(settings.pretrained, settings.revision):
        from ..captioner.running import CaptionerModel

        return CaptionerModel(settings)
    from .local import LocalModel

    return LocalModel(settings)
