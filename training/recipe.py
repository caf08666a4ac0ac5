"""The settings of a training run. The defaults are the paper's, and `bac train` has a flag for each."""

from dataclasses import dataclass

from .settings import ABOVE_0, SEED, SHARE, UNDER_1, Settings, one_of, setting


@dataclass(frozen=True)
class Recipe(Settings):
    rank: int = setting(16, "LoRA's rank", ABOVE_0)
    alpha: float = setting(32.0, "LoRA's alpha", ABOVE_0)
    dropout: float = setting(0.05, "LoRA's dropout", UNDER_1)
    learning_rate: float = setting(5e-5, "AdamW's peak, which falls on a cosine", ABOVE_0)
    warmup: float = setting(0.03, "the share of the steps that warm up", UNDER_1)
    epochs: int = setting(1, "passes over the shots", ABOVE_0)
    batch: int = setting(8, "shots a step, over all processes", ABOVE_0)
    seed: int = setting(42, "for the adapter's start, the order of the shots and what is changed in each", SEED)
    targets: str = setting("captions", "captions, questions or both", one_of("captions", "questions", "both"))
    average: str = setting(
        "auto",
        "the loss over tokens, over replies, or auto: as the Trainer does for the family",
        one_of("auto", "tokens", "replies"),
    )
    permute: float = setting(0.0, "the share of shots whose labels are dealt anew", SHARE)
    withhold: float = setting(0.0, "the share of shots in which one person loses their label", SHARE)
    groundings: str = setting("fvb_ftc", "one, or several with commas, of which each shot gets one")
    validation_share: float = setting(0.05, "of the shots, as whole movies; 0 keeps the last checkpoint", UNDER_1)
    checks: int = setting(10, "how often the validation loss is measured", ABOVE_0)

    @property
    def grounding_ids(self) -> list[str]:
        return [name.strip() for name in self.groundings.split(",")]
