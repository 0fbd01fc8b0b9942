"""Muon (Jordan et al., 2024) for convolutions, which torch's own does not take."""

from typing import Any

import torch
from torch import Tensor

from lungsdk_train.loop import mixed_precision

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
LEAST_WIDTH = 32  # narrower layers are the first and the last, for which AdamW is better


class Muon(torch.optim.AdamW):
    """Hidden layers step along their orthogonalised momentum, scaled like an AdamW step. The rest is AdamW."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.ndim > 1 and len(weights) >= LEAST_WIDTH:
                    self._step_layer(weights, group["lr"], group["weight_decay"])
        return super().step(closure)

    def _step_layer(self, weights: Tensor, rate: float, decay: float) -> None:
        state, gradient = self.state[weights], weights.grad
        assert gradient is not None
        if not state:
            state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weights)}  # AdamW loads none without `step`
        direction = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM).flatten(1)
        update = _orthogonalised(direction).reshape(weights.shape)
        weights.mul_(1 - rate * decay).sub_(update, alpha=0.2 * rate * max(direction.shape) ** 0.5)
        weights.grad = None  # so that AdamW leaves it alone


def _orthogonalised(matrix: Tensor) -> Tensor:
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    with mixed_precision(matrix.device):
        for _ in range(4):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
