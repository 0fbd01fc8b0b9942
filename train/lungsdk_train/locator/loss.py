"""The locator's loss. Each part counts only on the scenes where its truth is defined."""

import torch
from torch import Tensor
from torch.nn import functional

from lungsdk.tasks.cxr.locator import CONTENTS
from lungsdk_train.locator.network import Heads

CHILD_BELOW, ADULT_FROM = 12, 17  # a chest between these ages can look like either


def locator_loss(
    output: Tensor,
    content: Tensor,
    corners: Tensor,
    turn: Tensor,
    inverted: Tensor,
    mirrored: Tensor,
    age: Tensor,
    lungs: Tensor,
    covered: Tensor,
    progress: float,
) -> Tensor:
    heads = Heads.of(output)
    whole = content == CONTENTS.index("chest")
    anatomy = content != CONTENTS.index("not_frontal_chest")
    single = anatomy & (content != CONTENTS.index("several_chests"))
    size = (corners.amax(1) - corners.amin(1)).mean(1)
    # Age and the heart's side are read from the last look, which is close, upright and positive.
    close = whole & (size > 0.7) & (turn == 0) & (inverted == 0)

    error = (heads.corners - corners).abs().mean((1, 2))
    voted_error = (heads.weights.softmax(3) * (heads.votes - corners[..., None]).abs()).sum(3).mean((1, 2))
    # Labels that were burnt into the films are not in `covered`, and nearly all lie away from the lungs.
    near_lungs = functional.max_pool2d(lungs, 5, 1, 2)
    cover_weight = torch.maximum(near_lungs, 2 * covered) + 0.05
    is_child, is_adult = age < CHILD_BELOW, ~(age < ADULT_FROM)
    years = (age.nan_to_num(40).clamp(2.0, 80.0) / 30).log()
    return (
        functional.cross_entropy(heads.content, content.long(), label_smoothing=0.005)
        + 8 * _mean((error + 0.5 * voted_error) / size, single)
        + 0.5 * _mean(functional.cross_entropy(heads.turn, turn.long(), reduction="none"), single)
        + 0.5 * _mean(_binary(heads.inverted[:, 0], inverted), single)
        + 0.3 * _mean(_binary(heads.mirrored[:, 0], mirrored), close)
        + 0.7 * _mean(_binary(heads.child[:, 0], is_child.float()), close & (is_child | is_adult))
        + 0.5 * _mean((heads.age[:, 0] - years).abs(), close & age.isfinite())
        + 2 * _mean(_binary(heads.lungs, lungs).mean((1, 2)), single)
        + 25 * _mean((_binary(heads.covered, covered) * cover_weight).mean((1, 2)), single)
    )


def _binary(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")


def _mean(losses: Tensor, counted: Tensor) -> Tensor:
    return (losses * counted).sum() / counted.sum().clamp(min=4)
