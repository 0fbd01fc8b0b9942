"""Fit the last word on whether a click is on a nodule, from the finder's logit and the outline's measurements.

The finder is unsure of faint or pleural nodules and of bright vessels alike. What it is unsure of tells them apart.
"""

import numpy as np
import torch
from scipy import ndimage
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neural_network import MLPClassifier

from lungsdk.cubes import Cube
from lungsdk.window import MIDDLE, to_level
from lungsdk_train.ct.finding import ERASABLE_MM, erase_nodule
from lungsdk_train.ct.network import VERIFIER_WIDTH, CtNodule
from lungsdk_train.ct.rating import FOLDS
from lungsdk_train.ct.views import OFFSETS, sample

REFUSED_NODULES = 0.015
REACH = 11  # how far from a cube's middle a click on something else may lie


@torch.no_grad()
def gather_evidence(network: CtNodule, cubes: list[Cube], rng: np.random.Generator) -> list[np.ndarray]:
    """The verifier's inputs, whether each is a nodule, and its cube's place in `cubes`."""
    rows = []
    for number, cube in enumerate(cubes):
        on = [sample(to_level(cube.hu)[None], OFFSETS + np.rint(rng.normal(0, 1, 3))) for _ in range(2)]
        windows = torch.from_numpy(np.stack(on + (_off_nodule(cube, rng) if cube.diameter_mm < ERASABLE_MM else [])))
        evidence = network.look(windows, torch.ones(len(windows), 1))[2].numpy()
        rows += [(row, index < len(on), number) for index, row in enumerate(evidence)]
    return [np.array(column) for column in zip(*rows, strict=True)]


@torch.no_grad()
def fit_verifier(network: CtNodule, cubes: list[Cube], rng: np.random.Generator) -> None:
    evidence, is_nodule, numbers = gather_evidence(network, cubes, rng)
    patients, held_out = (
        np.array(each)[numbers] for each in zip(*((c.patient, c.split == "val") for c in cubes), strict=True)
    )
    model = MLPClassifier([VERIFIER_WIDTH], alpha=0.5, max_iter=400, random_state=0)
    chances = cross_val_predict(
        model, evidence, is_nodule, groups=patients, cv=GroupKFold(FOLDS), method="predict_proba"
    )
    # The level is set on nodules that the finder has not trained on either.
    level = torch.logit(torch.tensor(np.quantile(chances[is_nodule & held_out, 1], REFUSED_NODULES)), 1e-6)
    model.fit(evidence, is_nodule)
    for layer, weight, bias in zip(network.verifier[::2], model.coefs_, model.intercepts_, strict=True):
        layer.load_state_dict({"weight": torch.from_numpy(weight.T), "bias": torch.from_numpy(bias)})
    network.verifier[-1].get_parameter("bias").sub_(level)


def _off_nodule(cube: Cube, rng: np.random.Generator) -> list[np.ndarray]:
    """Windows on up to three vessels, and on one place of any kind."""
    levels = erase_nodule(cube)[0]
    allowed = (np.abs(OFFSETS).max(-1) <= REACH) & (ndimage.distance_transform_edt(~cube.mask) > 4)
    vessel = allowed & (levels > 0.55) & (ndimage.uniform_filter(levels, 9) < 0.5)
    clicks = [*rng.permutation(np.argwhere(vessel))[:3], rng.choice(np.argwhere(allowed))]
    return [sample(levels[None], OFFSETS + np.floor(click - MIDDLE)) for click in clicks]
