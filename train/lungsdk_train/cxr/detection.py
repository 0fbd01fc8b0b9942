"""A detector's targets, and its loss under labels that are often wrong."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lungsdk_train.cxr.network import BOX_UNIT, STRIDE

SELF_LABEL_SCORE = 0.12
SELF_LABEL_WEIGHT = 0.6
EXCUSED_SHARE = 0.06  # of a batch's films


class Targets(NamedTuple):
    """For each cell (n, 48, 48) of a detector's maps, but for `unboxed` (n)."""

    positive: Tensor  # weights that sum to 1 around each box's centre
    negative: Tensor  # weights of the cells that are clear of every box
    shapes: Tensor  # (n, 4, 48, 48), the nearest box
    unboxed: Tensor  # the film holds a nodule, at an unknown place
    excusable: Tensor  # a mark here may be a nodule that the film's label missed


def box_targets(boxes: Tensor, cells: Tensor, framings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Positive weights, the cells clear of every box, and each cell's box. An empty box is none.

    `boxes` (n, k, 4) and the `cells`' centres (n, 2, 48, 48) are in the pixels of films that `framings` (n, 2, 2) map.
    """
    start, end = boxes[..., None, None].chunk(2, 2)
    exists = (end > start).all(2)
    offsets = torch.einsum("nij,nkjyx->nkiyx", framings, (start + end) / 2 - cells[:, None])
    sides = ((end - start) * framings.norm(dim=1)[:, None, :, None, None]).clamp(min=1)
    weights = (-0.5 * (offsets / (sides / 9).clamp(min=3.2)).square().sum(2)).clamp(min=-30).exp() * exists
    weights = weights / weights.sum((2, 3), keepdim=True).clamp(min=0.2)
    is_covered = ((offsets / (sides / 2 + STRIDE * 0.75)).square().sum(2) < 1) & exists
    positive, nearest = weights.max(1)
    shapes = torch.cat([offsets / BOX_UNIT, (sides / BOX_UNIT).log().expand_as(offsets)], 2)
    return positive, ~is_covered.any(1), shapes.take_along_dim(nearest[:, None, None], 1)[:, 0]


def detection_loss(maps: Tensor, targets: Targets, trusts_itself: bool) -> Tensor:
    """A focal loss. A detector that `trusts_itself` mends the labels with its own marks."""
    logits, positive, negative = maps[:, 0], targets.positive, targets.negative
    scores = logits.sigmoid()
    box_errors = functional.smooth_l1_loss(maps[:, 1:], targets.shapes, reduction="none", beta=0.1).sum(1)
    if trusts_itself:
        found, excused = _self_labelled(scores.detach(), targets), _excused(scores.detach(), targets)
        positive = positive + SELF_LABEL_WEIGHT * found
        negative = negative * (1 - functional.max_pool2d(torch.maximum(found, excused), 5, 1, 2))
    missed = positive * (1 - scores) * functional.softplus(-logits)
    false = negative * scores**2 * functional.softplus(logits)
    return (missed + false + 0.3 * box_errors * targets.positive).sum() / (3 * len(maps))


def distillation_loss(maps: Tensor, taught: Tensor) -> Tensor:
    """How far the heat map is from a teacher's probabilities."""
    entropy = functional.binary_cross_entropy_with_logits(maps[:, 0], taught, reduction="sum")
    return (entropy - (torch.special.entr(taught) + torch.special.entr(1 - taught)).sum()) / len(maps)


def _self_labelled(scores: Tensor, targets: Targets) -> Tensor:
    """The best mark of a positive film without a box counts as its nodule."""
    best = scores.amax((1, 2), keepdim=True)
    return ((scores == best) & (best > SELF_LABEL_SCORE) & targets.unboxed[:, None, None]).float()


def _excused(scores: Tensor, targets: Targets) -> Tensor:
    """Reports leave many nodules out, so the strongest few marks on a batch's negative films go unpunished."""
    scores = scores * (targets.excusable & (targets.negative > 0))
    best = scores.amax((1, 2), keepdim=True)
    stronger_films = (best.flatten() > best).sum(2, keepdim=True)
    return ((scores == best) & (best > 0) & (stronger_films < round(EXCUSED_SHARE * len(scores)))).float()
