"""The software that a result depends on."""

import platform
from importlib.metadata import version

import cv2

from . import __version__


def software_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("lmms_eval", "transformers", "peft", "torch", "pillow")}
    return {"bac": __version__, "python": platform.python_version(), "opencv": cv2.__version__, **libraries}
