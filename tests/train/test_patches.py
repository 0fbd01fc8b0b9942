import numpy as np
from PIL import Image

from lungsdk.datasets.films import Box
from lungsdk.datasets.labelled_set import LabelledCase
from lungsdk.tasks.prepared.steps.patches import Patches
from lungsdk_train.recipes.cxr_patches import by_boxes


def test_only_patches_with_a_box_are_positive(tmp_path):
    film, path = np.random.default_rng(0).integers(100, size=(300, 400), dtype=np.uint8), tmp_path / "film.png"
    film[200:212, 40:52] = 255
    Image.fromarray(film).save(path)
    step, case = Patches(256, 64), LabelledCase(path, "nodule")
    samples = by_boxes(step, {path: [Box((40, 200, 52, 212), "")]}, {}, case, None)
    assert {(view.inputs["input"].shape, view.inputs["input"].max()) for view, _ in samples} == {((1, 64, 64), 255)}
    assert by_boxes(step, {path: []}, {}, case, None) == []


def test_one_strong_patch_is_not_outvoted():
    probabilities = np.array([[0.9, 0.1], [0.2, 0.8], [1, 0]])
    assert Patches(pooling="strongest").answer(probabilities).tolist() == [0.2, 0.8]
    assert Patches().answer(probabilities)[1] < 0.5
