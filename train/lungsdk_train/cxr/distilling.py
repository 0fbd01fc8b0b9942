"""What the shipped detector learns from: degraded films on its grid, and a teacher's view of the same films intact."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lungsdk.imaging.film import resized
from lungsdk_train.cxr.augment import degrade
from lungsdk_train.cxr.contrast import GRID, QUARTER, SIZE, Layers
from lungsdk_train.cxr.detection import WINDOW, Windows, detection_loss, window_of
from lungsdk_train.cxr.films import TrainingFilm
from lungsdk_train.cxr.network import Detector
from lungsdk_train.cxr.nodules import Shadows
from lungsdk_train.loop import mixed_precision

PITCH = SIZE // QUARTER
TEACHER_WEIGHT = 0.5


class StudentWindows(Windows):
    """Draws batches of (layers, the teacher's input, and the targets of `Windows`)."""

    attenuation = (0.006, 0.02)  # fewer are too faint to learn from

    def __init__(self, films: list[TrainingFilm], shadows: Shadows, teacher: Detector) -> None:
        super().__init__(films, shadows)
        self.teacher, self.layers = teacher, Layers()

    def views(self, image: np.ndarray, corner: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        x, y = corner % PITCH  # so that the window starts on a pixel of the layers
        shifted = cv2.copyMakeBorder(degrade(image, rng)[y:, x:], 0, y, 0, x, cv2.BORDER_REPLICATE)
        return [
            window_of(self.layers, resized(shifted, GRID), corner // PITCH, WINDOW // PITCH),
            window_of(self.contrast, image, corner, WINDOW),
        ]

    def loss(
        self,
        maps: Tensor,
        intact: Tensor,
        positive: Tensor,
        negative: Tensor,
        shapes: Tensor,
        unboxed: Tensor,
        _: float,
    ) -> Tensor:
        with torch.no_grad(), mixed_precision(maps.device):
            taught = self.teacher.to(maps.device)(intact)[:, 0].sigmoid()
        entropy = functional.binary_cross_entropy_with_logits(maps[:, 0], taught, reduction="sum")
        divergence = entropy - functional.binary_cross_entropy(taught, taught, reduction="sum")
        # It starts from the teacher's weights, so its own marks are worth trusting from the first step.
        return detection_loss(maps, positive, negative, shapes, unboxed, 1) + TEACHER_WEIGHT * divergence / len(maps)
