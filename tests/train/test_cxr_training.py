"""The X-ray recipes' parts: taking up a bundle's weights, drawing batches, and the loss."""

from pathlib import Path

import numpy as np
import pytest
import torch

import lungsdk
from lungsdk.core.errors import DataError
from lungsdk.datasets.films import LabelledFilm
from lungsdk.imaging.film import resized
from lungsdk_train.cxr.batches import Batches
from lungsdk_train.cxr.contrast import GRID
from lungsdk_train.cxr.detection import Targets, detection_loss
from lungsdk_train.cxr.films import TrainingFilm
from lungsdk_train.cxr.network import BOX_UNIT, STRIDE
from lungsdk_train.cxr.nodules import drawn_shadows
from lungsdk_train.cxr.recovering import grown, recover, restore_statistics


def as_batch(chest, side):
    return torch.from_numpy(resized(chest.astype(np.float32), side))[None, None]


@torch.no_grad()
def test_recovered_weights_give_the_bundles_marks(chest):
    network = recover("cxr-nodule").network
    film = as_batch(chest, GRID)
    expected = lungsdk.load(precision="fp32").engine.run({"film": film.numpy()})
    restore_statistics(network.detector, network.view(film.flip(2)))
    outputs = network(film)
    assert np.allclose(outputs["check"], expected["check"], atol=1e-3)
    assert np.allclose(outputs["boxes"][:, :5], expected["boxes"][:, :5], atol=1e-3)


@torch.no_grad()
def test_training_starts_from_the_same_answers_in_either_size(chest):
    small, film = recover("cxr-nodule").network, as_batch(chest, GRID)
    expected, large = small.detector(small.layers(film))[:, 0].sigmoid(), grown(small)
    restore_statistics(large.detector, large.layers(film))
    assert expected.max() > 0.5
    assert torch.allclose(large.detector.train()(large.layers(film))[:, 0].sigmoid(), expected, atol=0.02)


def test_another_kind_of_model_is_not_taken_up():
    with pytest.raises(DataError, match="not an X-ray detector"):
        recover("ct-nodule")


def test_targets_follow_real_and_inserted_nodules_through_every_warp():
    def film(patient, boxes):
        image = np.zeros((384, 384), np.float32)
        image[90:110, 250:270] = len(boxes)
        label = LabelledFilm(Path(), patient, bool(boxes), frozenset(), "", "", None)
        sites = np.random.default_rng(0).uniform(0.25, 0.75, (99, 2))
        return TrainingFilm(label, image, np.reshape(boxes, (-1, 4)) / 384, np.array([0.1, 0.1, 0.9, 0.9]), sites)

    rng = np.random.default_rng(0)
    batches = Batches([film("a", [250, 90, 270, 110]), film("b", [])], drawn_shadows(rng), 16)
    batches.chances = np.array([0.4, 0.6])
    films, targets = batches(rng)
    positive, shapes = targets.positive.cpu(), targets.shapes.cpu()
    peaks = ((positive == torch.nn.functional.max_pool2d(positive, 3, 1, 1)) & (positive > 0.01)).nonzero()
    assert len(peaks) > 20
    for number, row, column in peaks.tolist():
        x, y = ((torch.tensor([column, row]) + 0.5) * STRIDE + shapes[number, :2, row, column] * BOX_UNIT).int()
        assert films[number, 0, y, x] > 0.005
        assert targets.negative[number, row, column] == 0


def test_the_strongest_mark_on_negative_films_is_excused_and_an_unboxed_one_is_learnt():
    maps = torch.full((16, 5, 12, 12), -5.0)
    maps[:4, 0, 6, 6] = torch.tensor([3.0, 2, 1, 0])
    maps.requires_grad_()
    cells, unboxed = torch.ones(16, 12, 12), torch.arange(16) == 3
    excusable = (cells > 0) & ~unboxed[:, None, None]
    excusable[0] = False  # as at the first rib
    detection_loss(maps, Targets(0 * cells, cells, maps[:, 1:].detach(), unboxed, excusable), True).backward()
    assert maps.grad[:4, 0, 6, 6].sign().tolist() == [1, 0, 1, -1]
