"""The captioner's settings. The defaults are those of the SoccerNet 2023 report, where it gives one."""

from dataclasses import dataclass

from ..settings import ABOVE_0, SEED, UNDER_1, Settings, from_to_under, setting


@dataclass(frozen=True)
class CaptionerRecipe(Settings):
    encoder: str = setting("facebook/dinov2-small", "a pretrained image model: a ViT or a convolutional one")
    decoder: str = setting(
        "distilbert/distilgpt2", "a pretrained text model that takes cross-attention, as GPT-2 and BERT do"
    )
    train_encoder: bool = setting(False, "train the encoder too, on a new crop of each window each time")
    crop: int = setting(256, "the side of the random crops, in pixels", from_to_under(32, 2048))
    views: int = setting(
        2, "for a frozen encoder, how many crops of each video are encoded; every other is mirrored", ABOVE_0
    )
    grid: int = setting(4, "a frame's features are pooled to this many cells each way", ABOVE_0)
    temporal: bool = setting(True, "add a learned embedding of each frame's time")
    latents: int = setting(32, "of the resampler; 0 leaves it out", from_to_under(0, 4096))
    masked: float = setting(0.0, "above 0, it learns to fill in this share of masked tokens, as SwinBERT does", UNDER_1)
    grounding: str = setting("none", "what is drawn on the frames, such as mask")
    learning_rate: float = setting(2e-4, "AdamW's peak, which falls on a cosine", ABOVE_0)
    weight_decay: float = setting(0.05, "AdamW's", UNDER_1)
    warmup_steps: int = setting(200, "at most half of all steps", from_to_under(0, 2**32))
    epochs: int = setting(10, "passes over the windows", ABOVE_0)
    batch: int = setting(16, "windows a step", ABOVE_0)
    seed: int = setting(42, "for the new weights, the order, the crops and the shifts", SEED)
    validation_share: float = setting(0.05, "of the windows, as whole videos; 0 keeps the last checkpoint", UNDER_1)
    checks: int = setting(10, "how often the validation loss is measured", ABOVE_0)
