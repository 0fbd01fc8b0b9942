"""The locator's scenes tell the truth, and its recipe ends in a bundle that a detector can carry."""

import numpy as np
import pytest
from PIL import Image

import lungsdk
from lungsdk.bundle import Bundle
from lungsdk.core.errors import CompileError
from lungsdk.imaging.film import Film
from lungsdk.imaging.straightening import straightened
from lungsdk_compile import compile_run
from lungsdk_train.cxr.phantom import phantom
from lungsdk_train.locator.chests import SIDE, Chest
from lungsdk_train.locator.scenes import Scenes
from lungsdk_train.recipes import cxr_locator
from support.drawn import write_manifest


def test_a_scenes_truth_puts_its_film_right():
    film = phantom(SIDE, [])
    film[:, : SIDE // 2] *= 0.5
    scenes, rng, agreeing = Scenes([([Chest.of(film)], 1)], [], lambda rng: film), np.random.default_rng(0), []
    for _ in range(60):
        scene = scenes.draw("chest", rng)
        corners = 288 * np.roll(scene.corners, scene.turn, 0)
        found = straightened(Film(scene.picture[0]), (0, 0, 288, 288), corners, scene.inverted, SIDE)
        found = found[:, ::-1] if scene.mirrored else found
        rivals = [film, film[:, ::-1], 1 - film, *(np.rot90(film, turn) for turn in (1, 2, 3))]
        agreeing.append(np.argmax([np.corrcoef(found.ravel(), rival.ravel())[0, 1] for rival in rivals]) == 0)
    assert np.mean(agreeing) > 0.9  # glare, a shutter or a close crop may outweigh the film


def test_a_trained_locator_is_compiled_and_attached(cli, tmp_path, monkeypatch, chest):
    monkeypatch.setattr(cxr_locator, "CALIBRATION_SCENES", 4)
    monkeypatch.setattr(cxr_locator, "VALIDATION_SCENES", 32)
    rows = [(f"{at}.png", 0, "val" if at % 2 else "train", 5 + 20 * (at > 1)) for at in range(6)]
    for seed, (name, *_) in enumerate(rows):
        Image.fromarray((phantom(300, [], seed) * 255).astype(np.uint8)).save(tmp_path / name)
    write_manifest(tmp_path, "file,label,split,age", rows)
    alone = [word for name in ("bedside", "children", "scans", "slices") for word in (f"--{name}", "none")]
    brief = ("--steps", 2, "--device-steps", 1, "--batch", 32)
    assert cli("train", "cxr-locator", "--data", tmp_path, "--out", tmp_path / "run", *brief, *alone)[0] == 0
    locator = Bundle.open(compile_run(tmp_path / "run", tmp_path / "locator", targets=["onnx-fp32"]).path)

    shipped = Bundle.open("cxr-nodule").manifest
    for _ in range(2):  # the second replaces the first
        assert cli("compile", "cxr-nodule", "--locator", locator.path, "--out", tmp_path / "both")[0] == 0
    model = lungsdk.load(tmp_path / "both")
    manifest = model.bundle.manifest
    assert (manifest.locator, manifest.files, manifest.artifacts) == (
        locator.manifest.digest,
        shipped.files,
        shipped.artifacts,
    )
    assert model.predict(chest).status == "not_assessed"  # two steps teach it nothing, and that must not pass

    assert Bundle.open(compile_run(tmp_path / "both", tmp_path / "bare", locator="none").path).manifest.locator is None
    assert Bundle.open(compile_run(tmp_path / "bare", tmp_path / "bare").path).manifest.locator == shipped.locator


@pytest.mark.parametrize(("bundle", "locator"), [("ct-nodule", "cxr-nodule"), ("cxr-nodule", "ct-nodule")])
def test_only_a_detector_takes_a_locator_and_only_a_locator_will_do(tmp_path, bundle, locator):
    with pytest.raises(CompileError, match="locator"):
        compile_run(bundle, tmp_path / "out", locator=locator)
