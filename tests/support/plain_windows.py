"""The plain twin of the captioner's sharing of frames."""

import numpy as np
import torch

from bac_tasks.captioner.inputs import View


def encoding_afresh(model):
    """`model`, with each window's frames encoded for that window alone."""

    def encoded(window):
        pixels = np.stack([View().of(np.asarray(picture.image), model.config.crop) for picture in window])
        batches = torch.from_numpy(pixels).split(4 if model.model.device.type == "cpu" else len(pixels))
        return torch.cat(list(map(model.model.encode, batches)))

    model.features = lambda windows: torch.stack(list(map(encoded, windows)))
    return model
