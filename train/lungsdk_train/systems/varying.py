"""Augmentation for a batch of one view."""

import cv2
import numpy as np

from lungsdk_runtimes import Tensors


def mirrored(inputs: Tensors, rng: np.random.Generator) -> Tensors:
    step = rng.choice([1, -1])
    return {name: values[..., ::step] for name, values in inputs.items()}


def warped(inputs: Tensors, rng: np.random.Generator, degrees: float, zoom: float, shift: float) -> Tensors:
    """Mirrored, turned, zoomed and shifted. Every channel is the same grey picture."""
    picture = mirrored(inputs, rng)["input"][0, 0]
    side = len(picture)
    warp = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, rng.uniform(-degrees, degrees), 1 + rng.uniform(-zoom, zoom))
    warp[:, 2] = warp[:, 2] + rng.uniform(-shift, shift, 2) * side
    return {"input": np.broadcast_to(cv2.warpAffine(picture, warp, (side, side)), inputs["input"].shape)}
