"""The published systems: train, compile, infer and evaluate, on drawn data."""

import contextlib
import functools
import io
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
import skops.io
import torch
from PIL import Image

import lungsdk
from lungsdk.cli import main
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.readers.plane import read_mask, to_bytes
from lungsdk.tasks.prepared.steps import make_step
from lungsdk_compile import compile_run, run
from lungsdk_compile.head import TRUSTED_TYPES
from lungsdk_compile.source import read_run
from lungsdk_train.systems.heads import HEADS, linear_svm, voting
from lungsdk_train.systems.networks import Classifying
from lungsdk_train.systems.restoring import as_trained
from support import drawn
from support.common import ENGINES, RG1, code, edit_manifest
from support.dicoms import ct_slices, save

SLICE = "adenocarcinoma/patient 1/slice.png"
# Each recipe's data, options, and a file to classify.
RECIPES = {
    "dual-branch": (drawn.draw_slices, "--epochs 2 --folds 1 --mask-size 32", "4.png"),
    "cxr-patches": (drawn.draw_patch_films, "--epochs 2 --folds 2 --film-size 128 --patch-size 64", "1.png"),
    "ct-subtype": (drawn.draw_class_folders, "--epochs 2 --folds 1", SLICE),
    "clinical": (drawn.draw_clinical, "--folds 2", "case.csv"),
    "deep-ensemble": (drawn.draw_crops, "--backbone vgg16 --weights none --folds 1", "case.npy"),
    "radiomics": (drawn.draw_crops, "--folds 2", "case.npy"),
    "transfer": (drawn.draw_crops, "--epochs 3", "case.npy"),
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    @functools.cache
    def make(recipe, more=""):
        work, (draw, options, _) = tmp_path_factory.mktemp(recipe), RECIPES[recipe]
        (work / "data").mkdir()
        draw(work / "data")
        places = ["--data", str(work / "data"), "--out", str(work / "run")]
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            assert main(["train", recipe, *places, *options.split(), *more.split()]) == 0
        targets = ["onnx-int8" if recipe in ("ct-subtype", "transfer") else "onnx-fp32"]
        compile_run(work / "run", work / "bundle", targets=targets)
        return work

    return make


def assert_bundle_agrees(work, case, cli):
    step = make_step(read_run(work / "run").model.host)
    views = step.views(step.read(work / "data" / case), None)
    expected = step.answer(np.concatenate([as_trained(work / "run")(view.batch())["classes"] for view in views]))
    for runtime in ENGINES:
        engine = ["--runtime", runtime, "--precision", "fp32", "--format", "jsonl"]
        status, out, _ = cli("infer", work / "data" / case, "--model", work / "bundle", *engine)
        assert status == 0
        assert list(json.loads(out)["classes"].values()) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_bundle_agrees_with_the_trained_model(made, cli, recipe):
    assert_bundle_agrees(made(recipe), RECIPES[recipe][2], cli)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        *(("dual-branch", f"--network {name}") for name in ("cnn-mask", "dnn-mask", "svm-image", "svm-mask")),
        ("cxr-patches", "--network googlenet --selection threshold --folds 1"),
        ("cxr-patches", "--selection whole --folds 1"),
        ("cxr-patches", "--labels boxes --folds 1"),
        ("deep-ensemble", "--head dense --epochs 1"),
        pytest.param("transfer", "--network vgg16 --weights none --epochs 1", marks=pytest.mark.long),
        ("radiomics", "--classifier bagging --folds 1"),
    ],
)
def test_variants_agree_too(made, cli, recipe, options):
    assert_bundle_agrees(made(recipe, options), RECIPES[recipe][2], cli)


@pytest.mark.parametrize("recipe", RECIPES)
def test_evaluate_gives_the_figure_that_the_bundle_carries(made, cli, recipe):
    """None of this data states a split, so this also shows that training cases are left out."""
    work = made(recipe)
    _, out, _ = cli(
        "evaluate", "--model", work / "bundle", "--data", work / "data", "--precision", "fp32", "--format", "json"
    )
    carried = lungsdk.load(work / "bundle").bundle.manifest.figures
    measured, expected = json.loads(out)["figures"]["MAE"], carried["Test split, grouped"]["MAE"]
    assert (measured["count"], measured["value"]) == (expected["count"], pytest.approx(expected["value"], abs=2e-3))
    assert not [title for title in carried if "random" in title]


@pytest.mark.parametrize(
    ("recipe", "words"),
    [("ct-subtype", ["at random", "Grad-CAM", "Learning curves"]), ("deep-ensemble", ["t-SNE", "important features"])],
)
def test_the_report_needs_no_other_file(made, recipe, words):
    page, links, parser = (made(recipe) / "run/report.html").read_text(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: links.extend(v for k, v in attributes if k in ("src", "href"))
    parser.feed(page)
    assert links
    assert all(link.startswith("data:image/png") for link in links)
    assert all(word in page for word in words)


def test_grad_cam_is_what_autograd_gives():
    torch.manual_seed(0)
    body, picture = (
        Classifying("SubtypeCnn", {"side": 64}, [False, True, True]).eval().body,
        torch.rand(1, 3, 64, 64) * 255,
    )
    maps = body.features(picture / 127.5 - 1)
    (slopes,) = torch.autograd.grad(body.last(body.hidden(maps.flatten(1)).relu()).max(), maps)
    expected = (maps * slopes.mean((2, 3), keepdim=True)).sum(1).relu()
    assert expected.max() > 0
    assert torch.allclose(body.explained(picture)[1]["heat"], expected / expected.max(), atol=1e-4)


def test_grad_cam_is_drawn_and_no_slice_is_called_normal(made, tmp_path):
    work = made("ct-subtype")
    result = lungsdk.load(work / "bundle").predict(work / "data" / SLICE, out=tmp_path)
    assert list(result.classes) == ["adenocarcinoma", "large cell carcinoma", "no finding"]
    assert Image.open(result.files[0]).mode == "RGB"


def test_a_mask_is_measured_in_the_slices_own_pixels(made):
    def hu_at(points):
        return np.where(np.hypot(points[..., 0] - 70, points[..., 1] - 40) < 6, 50, -850)

    (dataset,) = ct_slices(hu_at, [(0, 0, 0)], spacing=(0.5, 0.5), shape=(200, 240))
    (found,) = (
        lungsdk.load(made("dual-branch") / "bundle").predict(dataset, mask=drawn.disc(240, 80, 140, 12)[:200]).findings
    )
    assert found.centroid == pytest.approx([140.5, 80.5], abs=1)
    assert (found.diameter_mm, found.perimeter_mm) == pytest.approx((12, 37), rel=0.08)
    assert found.mean_hu > -100
    assert found.eccentricity < 0.4


def test_the_watershed_finds_the_nodule(made):
    work = made("dual-branch")
    step = lungsdk.load(work / "bundle").task.step
    mask = read_mask(work / "data/mask3.png", (200, 200))
    views = step.views(step.read(work / "data/3.png"), None)
    (hit,) = [view.region for view in views if mask[tuple(map(int, view.region["centroid"][::-1]))]]
    assert len(views) >= 4
    assert hit["diameter_mm"] == pytest.approx(18, abs=1.5)


def test_the_cascade_runs_the_second_model_only_when_it_must(made, tmp_path):
    work = made("dual-branch")
    bundle = shutil.copytree(work / "bundle", tmp_path / "bundle")
    for limits, parts in (({"confidence": 0, "risk": 1}, 1), ({"confidence": 1}, 2), ({"confidence": 0, "risk": 0}, 2)):
        edit_manifest(bundle, lambda manifest, limits=limits: manifest["cascade"].update(limits))
        assert len(lungsdk.load(bundle, threshold=1).predict(work / "data/4.png").parts) == parts
    edit_manifest(bundle / "first", lambda manifest: manifest.update(version="2"))
    with pytest.raises(lungsdk.BundleError, match="not the model"):
        lungsdk.load(bundle)


def test_what_cannot_be_assessed_gets_a_reason(made):
    slices, crops = (lungsdk.load(made(recipe) / "bundle") for recipe in ("dual-branch", "radiomics"))
    hu, mask = drawn.axial_slice(6, 0)
    assert code(slices.predict(RG1)) == "wrong_modality"
    assert code(slices.predict(np.full((200, 200), -1000))) == "no_image"
    assert code(slices.predict(np.where(drawn.disc(200, 100, 100, 90), 30, -1000))) == "no_lung"
    assert code(slices.predict(hu + 1024)) == code(slices.predict(to_bytes(hu) / 255)) == "not_hounsfield"
    assert code(slices.predict(hu, mask=mask[1:])) == code(slices.predict(hu, mask=~mask)) == "invalid_mask"
    assert code(crops.predict(hu)) == "no_point"
    assert code(crops.predict(np.where(drawn.disc(71, 0, 0, 20), 30, -900))) == "no_nodule"


def test_a_nodule_is_rated_alike_as_a_crop_on_a_slice_and_in_a_series(made, tmp_path):
    model, crop = lungsdk.load(made("transfer") / "bundle", precision="fp32"), drawn.crop(8, 1)
    Image.fromarray(to_bytes(crop)).save(tmp_path / "crop.png")
    whole = np.pad(crop, ((100, 30), (20, 110)), constant_values=-850)
    volume = lungsdk.Volume.from_array(np.stack([whole] * 3), spacing=(0.7, 0.7, 2))
    results = [
        model.predict(tmp_path / "crop.png"),
        model.predict(whole, mask=drawn.disc(201, 135, 55, 3)),
        model.predict(volume, at=(55 * 0.7, 135 * 0.7, 2)),
    ]
    assert [each.score for each in results] == pytest.approx([model.predict(crop).score] * 3, abs=0.01)


def test_each_row_gets_an_answer_or_names_its_fault(made, cli, tmp_path):
    (tmp_path / "t.csv").write_text("age,pack years,cough,fatigue\n61,30.5,3,2\n\n61,,3,2\n610,30,3,2\n")
    bundle = made("clinical") / "bundle"
    status, out, _ = cli("infer", tmp_path / "t.csv", "--model", bundle, "--format", "jsonl")
    good, empty, aged = map(json.loads, out.splitlines())
    assert (status, good["input"], list(good["classes"])) == (
        1,
        f"{tmp_path / 't.csv'}#row=2",
        ["low", "medium", "high"],
    )
    assert "row 4: pack_years is empty" in empty["reason"]["message"]
    assert "row 5: age must lie between" in aged["reason"]["message"]
    assert (
        lungsdk.load(bundle).predict({"Age": 61, "Pack years": 30.5, "cough": 3, "fatigue": 2}).score == good["score"]
    )


def test_a_slice_and_its_clinical_row_get_one_result(made, cli, tmp_path):
    for name in ("a", "b", "c"):
        (dataset,) = ct_slices(lambda points: points[..., 0] * 10 - 900, [(0, 0, 0)], PatientID=f"id-{name}")
        save(dataset, tmp_path / f"scans/{name}.dcm")
    (tmp_path / "t.csv").write_text("Patient Id,age,pack years,cough,fatigue\nID-B,61,39,3,2\nid-a,30,1,3,2\n")
    models = ["--model", made("ct-subtype") / "bundle", "--model", made("clinical") / "bundle"]
    status, out, _ = cli("infer", tmp_path / "scans", *models, "--clinical", tmp_path / "t.csv", "--format", "jsonl")
    a, b, c = map(json.loads, out.splitlines())
    assert [each["parts"]["clinical"]["input"][-5:] for each in (a, b)] == ["row=3", "row=2"]
    assert b["flagged"] == any(part["flagged"] for part in b["parts"].values())
    assert (status, c["reason"]["code"], c["parts"]["ct-subtype"]["status"]) == (1, "no_clinical_row", "ok")
    # One row for one image is still not taken for another patient's.
    (tmp_path / "t.csv").write_text("Patient Id,age,pack years,cough,fatigue\nid-b,61,39,3,2\n")
    assert "no_clinical_row" in cli("infer", tmp_path / "scans/a.dcm", *models, "--clinical", tmp_path / "t.csv")[1]


def test_a_copy_under_another_patient_is_not_learnt_from(cli, tmp_path):
    drawn.draw_slices(tmp_path)
    Image.open(tmp_path / "39.png").resize((300, 300)).save(tmp_path / "copy.jpg", quality=80)
    rows = [(f"{at}.png", at, "train" if at < 30 else "test", 1 + at % 5) for at in range(40)]
    drawn.write_manifest(tmp_path, "file,patient_id,split,label", [*rows, ("copy.jpg", "other", "train", 5)])
    options = ["--network", "svm-image", "--folds", "1"]
    status, _, err = cli("train", "dual-branch", "--data", tmp_path, "--out", tmp_path / "run", *options)
    assert (status, "repeat another patient's" in err) == (0, True)
    assert LabelledSet.read(tmp_path).splits(read_run(tmp_path / "run").model.split)[-2:] == ["test", "test"]


def test_every_head_can_be_stored_and_loaded():
    x, y = np.random.default_rng(0).normal(size=(40, 4)), np.arange(40) % 2
    folds = [(np.arange(20), np.arange(20, 40)), (np.arange(20, 40), np.arange(20))]
    for make in (*HEADS.values(), linear_svm, voting):
        head = make(folds, 0).fit(x, y)
        assert np.array_equal(
            skops.io.loads(skops.io.dumps(head), TRUSTED_TYPES).predict_proba(x), head.predict_proba(x)
        )


def test_a_run_that_holds_code_is_refused(release, cli, tmp_path):
    damaged = release / "runs/radiomics"
    skops.io.dump(functools.partial(shutil.which, "sh"), damaged / run.HEAD)
    assert "more than lungsdk's estimators" in cli("compile", damaged, "--out", tmp_path / "bundle")[2]


def test_a_mistyped_label_does_not_become_a_class(cli, tmp_path):
    drawn.draw_clinical(tmp_path)
    (tmp_path / "manifest.csv").write_text((tmp_path / "manifest.csv").read_text().replace("High", "Hihg", 1))
    assert "label is 'hihg'" in cli("train", "clinical", "--data", tmp_path, "--out", tmp_path / "run")[2]
