"""`--model bac_2b`, `bac_4b` and `bac_8b`: the paper's adapters on their bases."""

from typing import Any

from .backend import BacBackend

_ADAPTERS = "momentslab/beyond-anonymous-captions"


class Bac2B(BacBackend):
    size = "2B"

    def __init__(self, **arguments: Any) -> None:
        usual = {"pretrained": f"Qwen/Qwen3-VL-{self.size}-Instruct", "adapter": f"{_ADAPTERS}/{self.size.lower()}"}
        super().__init__(**usual | arguments)


class Bac4B(Bac2B):
    size = "4B"


class Bac8B(Bac2B):
    size = "8B"
