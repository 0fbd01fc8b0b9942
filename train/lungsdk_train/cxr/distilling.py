"""What the shipped detector learns from: worn films at half size, and a teacher's view of the same films unworn."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lungsdk_train.cxr.augment import wear_out
from lungsdk_train.cxr.contrast import Bands
from lungsdk_train.cxr.detection import WINDOW, Windows, detection_loss, window_of
from lungsdk_train.cxr.films import TrainingFilm
from lungsdk_train.cxr.network import Detector
from lungsdk_train.cxr.nodules import Shadows
from lungsdk_train.loop import mixed_precision

HALVING = np.array([1, 3, 3, 1], np.float32) / 8  # the host's bilinear filter
TEACHER_WEIGHT = 0.5


class Lessons(Windows):
    """Draws batches of (bands, the teacher's input, and the targets of `Windows`)."""

    def __init__(self, films: list[TrainingFilm], shadows: Shadows, teacher: Detector) -> None:
        super().__init__(films, shadows)
        self.teacher, self.bands = teacher, Bands()

    def views(self, image: np.ndarray, corner: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        smooth = cv2.sepFilter2D(wear_out(image, rng), -1, HALVING, HALVING, None, (1, 1), 0, cv2.BORDER_REPLICATE)
        halved = np.ascontiguousarray(smooth[corner[1] % 2 :: 2, corner[0] % 2 :: 2])
        return [
            window_of(self.bands, halved, corner // 2, WINDOW // 2),
            window_of(self.contrast, image, corner, WINDOW),
        ]

    def loss(
        self,
        maps: Tensor,
        unworn: Tensor,
        positive: Tensor,
        negative: Tensor,
        shapes: Tensor,
        unboxed: Tensor,
        _: float,
    ) -> Tensor:
        with torch.no_grad(), mixed_precision(maps.device):
            taught = self.teacher.to(maps.device)(unworn)[:, 0].sigmoid()
        entropy = functional.binary_cross_entropy_with_logits(maps[:, 0], taught, reduction="sum")
        divergence = entropy - functional.binary_cross_entropy(taught, taught, reduction="sum")
        # It starts from the teacher's weights, so its own marks are worth trusting from the first step.
        return detection_loss(maps, positive, negative, shapes, unboxed, 1) + TEACHER_WEIGHT * divergence / len(maps)
