"""Random values for each film of a batch, drawn on the device that holds it."""

import math

import numpy as np
import torch
from torch import Tensor


class Chance:
    """Every draw has one value for each picture of `pictures` (n, 1, h, w), and broadcasts against it."""

    def __init__(self, pictures: Tensor) -> None:
        self.shape, self.device = (len(pictures), 1, 1, 1), pictures.device

    def uniform(self, low: float, high: float) -> Tensor:
        return torch.empty(self.shape, device=self.device).uniform_(low, high)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def happens(self, probability: float) -> Tensor:
        """1 with that probability, and otherwise 0."""
        return torch.empty(self.shape, device=self.device).bernoulli_(probability)


def sent(array: np.ndarray, device: torch.device) -> Tensor:
    """A copy on `device`, made without waiting for the work that is queued there."""
    tensor = torch.from_numpy(array.astype(np.float32) if array.dtype == np.float64 else array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor
