"""Train, compile and infer, on drawn data that takes seconds."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import lungsdk
from lungsdk.bundle import Bundle
from lungsdk.cli import main
from lungsdk.datasets.cubes import read_cubes
from lungsdk.imaging.film import to_grid
from lungsdk.imaging.window import graph_inputs
from lungsdk.readers.film import read_film
from lungsdk_compile import run
from lungsdk_compile.against import changes
from lungsdk_compile.export import as_session
from lungsdk_compile.rounding import MAX_LEVEL, round_with_feedback
from lungsdk_compile.source import read_run
from lungsdk_train.ct.network import CtNodule
from lungsdk_train.ct.settings import SETTINGS
from lungsdk_train.cxr.network import CxrNodule, pick_peaks
from lungsdk_train.cxr.phantom import phantom
from lungsdk_train.cxr.recovering import recover
from lungsdk_train.loop import Stage, Watch, fit
from support.common import ENGINES

QUICK = {
    "cxr-nodule": "--steps 2 --student-steps 3 --check-steps 150 --batch 3 --no-pretrained "
    "--cubes ../ct-nodule --slices none",
    "ct-nodule": "--steps 60 --refiner-steps 40 --finder-steps 20 --slices none",
}


def draw_films(folder):
    manifest, boxes = ["file,patient_id,split,label"], ["file,x0,y0,x1,y1"]
    for number, split in enumerate(["train"] * 6 + ["val"] * 4 + ["test"] * 4):
        nodules = [(0.3, 0.4, 0.04, 0.25)] * (number % 2)
        Image.fromarray((phantom(400, nodules, number) * 255).astype(np.uint8)).save(folder / f"{number}.png")
        manifest.append(f"{number}.png,{number},{split},{number % 2}")
        boxes += [f"{number}.png,104,144,136,176"] * (number % 4 == 1)
    (folder / "manifest.csv").write_text("\n".join(manifest))
    (folder / "boxes.csv").write_text("\n".join(boxes))


def draw_cubes(folder):
    radii = np.linspace(3, 8, 16)[np.random.default_rng(0).permutation(16)]
    masks = np.linalg.norm(np.indices((32,) * 3) - 15.5, axis=0) < radii[:, None, None, None]
    grain = np.random.default_rng(0).random(masks.shape) * np.linspace(10, 70, 16)[:, None, None, None]
    np.savez(folder / "cubes.npz", image=(np.where(masks, 185, 10) + grain).astype(np.uint8), mask=masks)
    rows = [
        f"{index},{index},{'val' if index % 2 else 'train'},{'4 5' if radius > 5.5 else '2'},{2 * radius},{mask.sum()}"
        for index, (radius, mask) in enumerate(zip(radii, masks, strict=True))
    ]
    (folder / "manifest.csv").write_text("\n".join(["index,patient_id,split,ratings,diameter_mm,volume_mm3", *rows]))


def train_command(work, recipe):
    return ["train", recipe, "--data", str(work / recipe), "--out", str(work / "runs" / recipe), *QUICK[recipe].split()]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    work = tmp_path_factory.mktemp("work")
    for recipe, draw in (("ct-nodule", draw_cubes), ("cxr-nodule", draw_films)):
        (work / recipe).mkdir()
        draw(work / recipe)
        assert main(train_command(work, recipe)) == 0
        assert (
            main(
                [
                    "compile",
                    str(work / "runs" / recipe),
                    "--out",
                    str(work / "bundles" / recipe),
                    "--targets",
                    "onnx-fp32",
                    "onnx-int8",
                ]
            )
            == 0
        )
    return work


def trained_graph(work, recipe):
    network = {"cxr-nodule": CxrNodule, "ct-nodule": CtNodule}[recipe]().eval()
    network.load_state_dict(load_file(work / "runs" / recipe / run.WEIGHTS))
    return as_session(network)


@pytest.mark.parametrize("runtime", ENGINES)
def test_the_film_bundle_agrees_with_the_trained_model(work, runtime):
    film = work / "cxr-nodule/11.png"
    expected = trained_graph(work, "cxr-nodule")({"film": to_grid(read_film(film), 288).image[None, None]})
    result = lungsdk.load(work / "bundles/cxr-nodule", runtime=runtime, precision="fp32").predict(film)
    assert result.score == pytest.approx(expected["score"][0], abs=1e-3)


@pytest.mark.parametrize("runtime", ENGINES)
def test_the_ct_bundle_agrees_with_the_trained_model(work, runtime):
    inputs = graph_inputs(read_cubes(work / "ct-nodule", ["val"])[3].hu, 1.5, SETTINGS.hu_range)
    outputs = lungsdk.load(work / "bundles/ct-nodule", runtime=runtime, precision="fp32").engine.run(inputs)
    for name, expected in trained_graph(work, "ct-nodule")(inputs).items():
        assert np.allclose(outputs[name], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("recipe", "split", "figure"), [("cxr-nodule", "test", "AUC"), ("ct-nodule", "val", "mean Dice")]
)
def test_evaluate(work, cli, recipe, split, figure):
    status, out, _ = cli(
        "evaluate", "--model", work / "bundles" / recipe, "--data", work / recipe, "--split", split, "--format", "json"
    )
    measured = json.loads(out)["figures"][figure]
    assert status == 0
    assert 0 <= measured["low"] <= measured["value"] <= measured["high"] <= 1


def test_a_shipped_model_is_tuned_to_a_site_from_image_labels_alone(cli, tmp_path):
    for number in range(12):
        folder = tmp_path / "site" / ["no nodule", "nodule"][number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        film = phantom(400, [(0.3, 0.4, 0.04, 0.25)] * (number % 2), number)[number * 4 :, : 400 - number * 3]
        Image.fromarray((film * 255).astype(np.uint8)).save(folder / f"{number}.png")
    tuning = ["--init", "cxr-nodule", "--data", tmp_path / "site", "--student-steps", 2, "--batch", 4]
    status, _, err = cli("train", "cxr-nodule", *tuning, "--out", tmp_path / "run")
    assert (status, "threshold, so it is rough" in err) == (0, True)
    start, tuned = recover("cxr-nodule"), recover(str(tmp_path / "run"))
    assert tuned.model.data[1:] == start.model.data
    heads = [each.network.detector.head.weight for each in (start, tuned)]
    assert 0 < (heads[0] - heads[1]).abs().max() < 0.01


@pytest.mark.slow
def test_the_large_model_grows_from_the_small_and_healthy_films_set_its_threshold(cli, tmp_path):
    work = tmp_path / "work"
    (work / "cxr-nodule").mkdir(parents=True)
    draw_films(work / "cxr-nodule")
    healthy = [f"{work}/cxr-nodule/{number}.png,val,none" for number in (10, 12)] + ["absent.png,test,none"]
    (tmp_path / "manifest.csv").write_text("\n".join(["file,split,finding", *healthy]))
    options = "--init cxr-nodule --teachers convnext,cxr-nodule --no-pretrained --cubes none --batch 2"
    lengths = ["--steps", 1, "--student-steps", 1]
    places = ["--data", work / "cxr-nodule", "--healthy", tmp_path, "--out", tmp_path / "run"]
    assert cli("train", "cxr-nodule-large", *options.split(), *lengths, *places)[0] == 0
    assert cli("compile", tmp_path / "run", "--out", tmp_path / "bundle", "--targets", "onnx-fp32")[0] == 0
    assert str(tmp_path) not in (tmp_path / "bundle/manifest.json").read_text()
    source = read_run(tmp_path / "run")
    films = np.stack([to_grid(read_film(work / f"cxr-nodule/{at}.png"), 288).image[None] for at in (10, 12)])
    scores = run.each_case(lungsdk.load(tmp_path / "bundle").engine.run, {"film": films})["score"]
    assert source.model.threshold == pytest.approx(scores.max(), abs=1e-3)
    shrinking = ["--init", tmp_path / "bundle", "--data", work / "cxr-nodule", "--out", tmp_path / "other"]
    assert "is the large model" in cli("train", "cxr-nodule", *shrinking)[2]


def test_nothing_of_the_users_is_overwritten(work, cli):
    assert "other data or options" in cli(*train_command(work, "cxr-nodule"), "--seed", "1")[2]
    assert "not empty" in cli(*train_command(work, "cxr-nodule"), "--out", work)[2]
    assert "Choose another --out" in cli("compile", work / "runs/cxr-nodule", "--out", work / "cxr-nodule")[2]


def test_a_run_holds_its_graph_and_settings_and_names_no_code(work):
    assert "lungsdk_train" not in (work / "runs/ct-nodule/run.json").read_text()
    for recipe in QUICK:
        manifest = json.loads((work / "bundles" / recipe / "manifest.json").read_text())
        assert (manifest["format_version"], manifest["settings"]) == (2, Bundle.open(recipe).manifest.settings)
        assert not any(path.stat().st_mode & 0o077 for path in (work / "runs" / recipe).glob("*.npz"))


def test_against_resizes_the_films_for_another_grid(work, release):
    report = changes(read_run(work / "runs/cxr-nodule"), release / "bundles/film")
    assert re.match(r"Against film 1, \d of 4 cases change", report)


def test_a_checkpoint_from_version_0_1_still_resumes(work, cli, tmp_path):
    old = shutil.copytree(work / "runs/ct-nodule", tmp_path / "run")
    description = run.read_description(old)
    for path in old.glob("checkpoints/*.safetensors"):
        save_file({name: value.clone() for name, value in load_file(path).items() if name != "loop/curve"}, path)
    assert cli(*train_command(work, "ct-nodule"), "--out", old)[0] == 0
    assert run.read_description(old)["reference"]["score"] == pytest.approx(description["reference"]["score"], abs=1e-3)


def test_a_damaged_run_is_refused(work, cli, tmp_path):
    damaged = shutil.copytree(work / "runs/ct-nodule", tmp_path / "run")
    description = json.dumps(run.read_description(damaged) | {"reference": {"score": [2]}})
    for name, text, message in ((run.DESCRIPTION, description, "no longer gives"), (run.GRAPH, "", "damaged")):
        (damaged / name).write_text(text)
        status, _, err = cli("compile", damaged, "--out", tmp_path / "bundle")
        assert status == 2
        assert message in err
    assert not (tmp_path / "bundle").exists()


def test_a_killed_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("lungsdk_train.loop.CHECKPOINT_SECONDS", -1)

    def train(folder, batches_before_the_kill):
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Dropout(), torch.nn.Linear(8, 1))
        left = iter(range(batches_before_the_kill))

        def batch(rng):
            next(left)
            return [rng.random((4, 3), np.float32)]

        fit(Stage("line", network, batch, lambda outputs, progress: outputs.square().mean(), 30, 0.01), folder, 0)
        return torch.nn.utils.parameters_to_vector(network.parameters())

    with pytest.raises(StopIteration):
        train(tmp_path / "killed", 12)
    assert torch.equal(train(tmp_path / "killed", 18), train(tmp_path / "whole", 30))


def test_a_stage_that_would_overrun_runs_its_whole_schedule_in_the_time_given(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr("lungsdk_train.loop.time", SimpleNamespace(monotonic=lambda: len(seen)))

    def loss(outputs, progress):
        seen.append(progress)
        return outputs.square().mean()

    stage = Stage("line", torch.nn.Linear(1, 1), lambda rng: [np.ones((1, 1), "f4")], loss, 1000, 0.01, seconds=10)
    for _ in range(2):  # the second finds it finished
        assert fit(stage, tmp_path, 0)[-1, 0] == 11
    assert seen[2:] == pytest.approx(np.arange(1, 10) / 10)


def test_feedback_rounding_beats_nearest_on_correlated_inputs():
    rng = np.random.default_rng(0)
    inputs = (rng.normal(size=(2000, 8)) @ rng.normal(size=(8, 40)) + 0.1 * rng.normal(size=(2000, 40))).astype("f4")
    weight = rng.normal(size=(16, 40)).astype("f4")
    rounded, step = round_with_feedback(weight, torch.from_numpy(inputs.T @ inputs))
    levels, nearest = rounded / step[:, None], np.rint(weight / step[:, None]) * step[:, None]
    assert np.allclose(levels, np.rint(levels).clip(-MAX_LEVEL, MAX_LEVEL), atol=1e-3)
    assert (inputs @ (rounded - weight).T).std() < 0.5 * (inputs @ (nearest - weight).T).std()


def test_one_mass_gets_one_mark():
    heat, shapes = torch.zeros(1, 1, 48, 48), torch.zeros(1, 4, 48, 48)
    heat[0, 0, 10, 20], heat[0, 0, 12, 22], heat[0, 0, 30, 5] = 0.9, 0.8, 0.7
    shapes[0, 2:, 10, 20] = np.log(2)
    scores, boxes = pick_peaks(heat, shapes)
    assert scores[0, :3].tolist() == pytest.approx([0.9, 0.7, 0])
    assert (boxes[0, :2] * 384).round().tolist() == [[140, 60, 188, 108], [32, 232, 56, 256]]


def test_training_stops_early_and_keeps_the_best_weights(tmp_path):
    def train():
        network = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.zeros_(network.weight)
        watch = Watch(lambda network: abs(network.weight.item() - 1), every=5, patience=3)
        stage = Stage(
            "line", network, lambda rng: [np.ones((1, 1), "f4")], lambda y, _: -y.sum(), 200, 0.03, watch=watch
        )
        return fit(stage, tmp_path, 0), network.weight.item()

    curve, weight = train()
    assert curve[-1, 0] < 100
    assert abs(weight - 1) == curve[:, 2].min() == curve[-4, 2]
    assert train()[1] == weight
