"""Fit the last word on whether a click is on a nodule, from the finder's logit and the outline's measurements.

The finder is unsure of faint or pleural nodules and of bright vessels alike. What it is unsure of tells them apart.
"""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import ndimage
from scipy.special import logit
from sklearn.model_selection import GroupKFold
from sklearn.neural_network import MLPClassifier

from lungsdk.core.errors import DataError
from lungsdk.datasets.cubes import Cube
from lungsdk.imaging.outline import Outline
from lungsdk.imaging.window import MIDDLE, Window
from lungsdk_train.ct.finding import ERASABLE_MM, erase_nodule, on_slice
from lungsdk_train.ct.network import FOLDS, VERIFIER_WIDTH, CtNodule
from lungsdk_train.ct.settings import SETTINGS, to_level
from lungsdk_train.ct.views import OFFSETS, random_pose, sample

REFUSED_NODULES = 0.012
ENLARGED = 0.2
REACH = 11  # how far from a cube's middle a click on something else may lie


@torch.no_grad()
def gather_evidence(
    network: CtNodule, cubes: list[Cube], slices: list[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray]:
    """The verifier's inputs, whether each is a nodule, and its cube's place in `cubes`."""
    rows = []
    for number, cube in enumerate(cubes):
        scenes = [(to_level(cube.hu), np.rint(rng.normal(0, 1, 3)), True)]
        if cube.diameter_mm < ERASABLE_MM:
            erased = erase_nodule(cube)[0]
            scenes += [(erased, click, False) for click in _off_nodule(erased, cube.mask, rng)]
        if slices and number % 2:
            scenes.append((on_slice(slices, rng), np.zeros(3), False))
        for levels, click, is_nodule in scenes:
            rows += [(row, is_nodule, number) for row in _looks(network, levels, click, rng)]
    if len({cubes[number].patient for _, is_nodule, number in rows if is_nodule}) < FOLDS:
        raise DataError("The segmenter outlines almost no nodule. Train it for more --steps, with another --out.")
    return [np.array(column) for column in zip(*rows, strict=True)]


@torch.no_grad()
def fit_verifier(network: CtNodule, cubes: list[Cube], slices: list[np.ndarray], rng: np.random.Generator) -> None:
    """The mean logit of one small network for each fold. One alone is erratic in the tail where the level lies."""
    evidence, is_nodule, numbers = gather_evidence(network, cubes, slices, rng)
    patients, probabilities, models = np.array([cube.patient for cube in cubes])[numbers], np.zeros(len(evidence)), []
    for fold, (inside, outside) in enumerate(GroupKFold(FOLDS).split(evidence, groups=patients)):
        model = MLPClassifier([VERIFIER_WIDTH], alpha=0.1, max_iter=400, random_state=fold)
        probabilities[outside] = model.fit(evidence[inside], is_nodule[inside]).predict_proba(evidence[outside])[:, 1]
        models.append([*model.coefs_, *model.intercepts_])
    first, second, first_bias, second_bias = (np.array(part) for part in zip(*models, strict=True))
    level = logit(np.quantile(probabilities[is_nodule], REFUSED_NODULES).clip(1e-6, 1 - 1e-6))
    joined = {
        "0.weight": np.concatenate(first, 1).T,
        "0.bias": first_bias.ravel(),
        "2.weight": second.reshape(1, -1) / FOLDS,
        "2.bias": second_bias.mean(0) - level,
    }
    network.verifier.load_state_dict({name: torch.from_numpy(values) for name, values in joined.items()})


def _looks(network: CtNodule, levels: np.ndarray, click: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The evidence at the click, and then centred on its outline, as the SDK looks. None without an outline."""
    # Cubes hold few large vessels, so some scenes are enlarged: nodules too, or blur would give vessels away.
    pose = random_pose(rng, rng.uniform(1.2, 2.4) if rng.random() < ENLARGED else 1)
    shift = np.zeros(3)
    for _ in range(2):
        window = torch.from_numpy(sample(levels[None], (OFFSETS + shift) @ pose.T + click))[None]
        mask, _, evidence = network.look(window, torch.ones(1, 1))
        outline = Outline.nearest(Window((0, 0, 0), 1), mask[0, 0].numpy(), MIDDLE - shift[::-1], SETTINGS.outline)
        if not outline:
            return
        yield evidence[0].numpy()
        shift = shift + np.rint(outline.centre[::-1] - MIDDLE)


def _off_nodule(levels: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Clicks on a few vessels, thick ones above all, in solid tissue, and on one place of any kind."""
    allowed = (np.abs(OFFSETS).max(-1) <= REACH) & (ndimage.distance_transform_edt(~mask) > 4)
    vessel = allowed & (levels > 0.55) & (ndimage.uniform_filter(levels, 9) < 0.5)
    thick = vessel & (ndimage.uniform_filter(levels, 3) > 0.55) & (ndimage.uniform_filter(levels, 17) < 0.36)
    solid = allowed & (ndimage.uniform_filter(levels, 7) > 0.65)
    counts = ((vessel, 2), (thick, 3), (solid, 1), (allowed, 1))
    places = [rng.permutation(np.argwhere(kind))[:count] for kind, count in counts]
    return list(np.floor(np.concatenate(places) - MIDDLE))
