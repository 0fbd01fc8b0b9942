"""One click to a measured nodule, on drawn lungs and on a real series."""

import csv
import json
import shutil

import nibabel
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lungsdk import Volume, load
from lungsdk.core.errors import Refusal
from lungsdk.datasets.cubes import read_cubes
from lungsdk.readers.ct import read_volume
from lungsdk.readers.plane import read_plane
from lungsdk.tasks.ct.evaluation import MARGIN
from support.common import code, edit_manifest
from support.dicoms import ct_slices, save_series

CENTRE = np.array([-20.0, 10, -100])


def lung_with_ball(diameter, hu=20):
    def hu_at(points):
        inside = (0.5 + (diameter / 2 - np.linalg.norm(points - CENTRE, axis=-1)) / 1.5).clip(0, 1)
        return -860 + (hu + 860) * inside + np.random.default_rng(int(abs(points.sum()))).normal(0, 20, inside.shape)

    return hu_at


def scan(hu_at, step=1.25, axes=None, reach=60):
    axes = np.eye(3) if axes is None else axes
    origins = [CENTRE + np.array([-reach, -reach, depth]) @ axes for depth in np.arange(-reach, reach, step)]
    return ct_slices(hu_at, origins, axes[:2].ravel(), (0.8, 0.8), (int(reach * 2.5),) * 2, SliceThickness=step)


@pytest.mark.parametrize(("diameter", "hu"), [(4, 20), (8, 20), (16, 20), (14, -600), (28, 20), (45, 20), (60, 20)])
def test_balls_from_small_to_masses(ct_model, diameter, hu):
    (nodule,) = ct_model.predict(scan(lung_with_ball(diameter, hu)), at=CENTRE + np.array([2, -1.5, 1])).findings
    assert nodule.status == "ok", nodule.reason
    assert nodule.diameter_mm == pytest.approx(diameter, rel=0.15, abs=1.2)
    assert nodule.centre_mm == pytest.approx(CENTRE, abs=1.2)
    if diameter > 10:
        assert nodule.volume_mm3 == pytest.approx(np.pi / 6 * diameter**3, rel=0.3)
        assert nodule.mean_hu == pytest.approx(hu, abs=130)


@pytest.mark.parametrize("diameter", [50, 60, 70, 80])
def test_the_inside_of_a_mass_is_never_taken_for_a_small_nodule(ct_model, diameter):
    clicks = CENTRE + np.random.default_rng(diameter).uniform(-0.22, 0.22, (10, 3)) * diameter
    findings = ct_model.predict(scan(lung_with_ball(diameter)), at=clicks).findings
    assert [nodule.diameter_mm for nodule in findings] == pytest.approx([diameter] * 10, rel=0.25)


@pytest.mark.parametrize("diameter", [3, 5, 8, 14])
def test_a_tube_is_not_a_nodule(ct_model, diameter):
    for axis in Rotation.random(3, random_state=diameter).apply([0, 0, 1]):

        def hu_at(points, axis=axis):
            return lung_with_ball(diameter)(points - np.multiply.outer((points - CENTRE) @ axis, axis))

        assert ct_model.predict(scan(hu_at), at=CENTRE).reason.code == "no_nodule"


def test_an_oblique_scan_and_its_mask(ct_model, tmp_path):
    slices = scan(lung_with_ball(18), 1.5, Rotation.random(random_state=1).as_matrix())
    result = ct_model.predict(save_series(slices, tmp_path / "series"), at=[CENTRE], out=tmp_path / "out")
    assert result.findings[0].diameter_mm == pytest.approx(18, rel=0.15)
    picture, mask = Image.open(result.files[0]), nibabel.load(result.files[1])
    assert picture.width == 3 * picture.height
    voxels = np.argwhere(np.asarray(mask.dataobj) == 1)
    assert mask.shape == (150, 150, len(slices))
    assert nibabel.affines.apply_affine(mask.affine, voxels).mean(0) * [-1, -1, 1] == pytest.approx(CENTRE, abs=0.7)
    assert len(voxels) * 0.8 * 0.8 * 1.5 == pytest.approx(result.findings[0].volume_mm3, rel=0.1)
    assert np.stack([each.pixel_array for each in slices]).T[tuple(voxels.T)].mean() - 1024 > -150


def test_each_point_gets_its_own_answer(cli, tmp_path):
    series = save_series(scan(lung_with_ball(12)), tmp_path / "series")
    (tmp_path / "points.csv").write_text("x;y;z\n15,5;40;-70\n0;0;500\n")
    status, out, _ = cli(
        "infer",
        series,
        "--model",
        "ct-nodule",
        "--at",
        "-20,10,-100",
        "--points",
        tmp_path / "points.csv",
        "--format",
        "jsonl",
    )
    result = json.loads(out)
    assert (status, result["status"], result["score"], result["flagged"]) == (1, "not_assessed", None, None)
    assert [each["reason"] and each["reason"]["code"] for each in result["findings"]] == [
        None,
        "no_nodule",
        "outside_volume",
    ]


def test_the_manifests_settings_are_followed(ct_model, tmp_path):
    bundle, slices = shutil.copytree(ct_model.path, tmp_path / "bundle"), scan(lung_with_ball(45))
    settings = ct_model.bundle.manifest.settings | {"spacings_mm": [1.0]}
    edit_manifest(bundle, lambda manifest: manifest.update(format_version=2, settings=settings))
    assert code(ct_model.predict(slices, at=CENTRE)) is None
    assert code(load(bundle).predict(slices, at=CENTRE)) in ("nodule_cut_off", "no_nodule")


def test_what_cannot_be_measured(ct_model):
    def reason(slices):
        return code(ct_model.predict(slices, at=CENTRE))

    assert reason(scan(lung_with_ball(20), step=7.5)) == "thick_slices"
    assert reason(scan(lung_with_ball(7), step=5)) == "thick_slices"
    assert reason(scan(lung_with_ball(20), step=5)) is None
    assert reason(scan(lung_with_ball(20))[45:]) == "nodule_cut_off"
    assert reason(scan(lambda points: lung_with_ball(20)(points) + 1024)) == "not_hounsfield"
    assert reason(scan(lambda points: lung_with_ball(20)(points).clip(-160, 240))) == "not_hounsfield"


@pytest.mark.parametrize("padding", [-1024, -1500, -2048, -3024])
def test_values_that_are_off_by_an_intercept(ct_model, padding):
    points = np.moveaxis(np.indices((40, 120, 120))[::-1], 0, -1) + CENTRE - (60, 60, 20)
    radius = np.linalg.norm((points - CENTRE)[..., :2], axis=-1)
    hu = np.select([radius < 35, radius < 48], [lung_with_ball(12)(points), 40], -1000)

    def padded(offset):
        return np.where(radius < 60, hu + offset, padding)

    def result(offset):
        return ct_model.predict(Volume.from_array(padded(offset), spacing=(1, 1, 1)), at=(60, 60, 20))

    assert result(0).findings[0].diameter_mm == pytest.approx(12, rel=0.15)
    assert read_plane(padded(0)[20]).pixels.max() > 0
    for offset, cause in ((1024, "too high"), (1000, "too high"), (-1024, "too low"), (-1000, "too low")):
        assert (code(result(offset)), cause in result(offset).reason.message) == ("not_hounsfield", True)
        with pytest.raises(Refusal, match="neither HU"):
            read_plane(padded(offset)[20])


@pytest.fixture(scope="module")
def listed(shared):
    rows = list(csv.DictReader((shared / "lidc-series/nodules.csv").read_text().splitlines()))
    return np.array([[float(row[key]) for key in ("x_mm", "y_mm", "z_mm", "diameter_mm")] for row in rows])


def test_the_real_series(ct_model, lidc_series, listed, tmp_path):
    points, diameters = listed[1:, :3], listed[1:, 3]  # the nodules that all four readers outlined
    result = ct_model.predict(lidc_series, at=points)
    assert [each.diameter_mm for each in result.findings] == pytest.approx(diameters, rel=0.25)
    assert result.findings[0].flagged

    (tmp_path / "shuffled").mkdir()
    for number, path in enumerate(np.random.default_rng(0).permutation(list(lidc_series.glob("*.dcm")))):
        shutil.copy(path, tmp_path / "shuffled" / str(number))
    assert ct_model.predict(tmp_path / "shuffled", at=points).findings == result.findings

    volume = read_volume(lidc_series)
    affine = np.vstack([volume.affine * [[-1], [-1], [1]], [0, 0, 0, 1]])
    image = nibabel.Nifti1Image(volume.block(slice(None)).T.astype(np.int16), affine)
    nibabel.as_closest_canonical(image).to_filename(tmp_path / "series.nii")
    for ours, theirs in zip(
        ct_model.predict(tmp_path / "series.nii", at=points).findings, result.findings, strict=True
    ):
        assert ours.score == pytest.approx(theirs.score, abs=0.01)
        assert (ours.diameter_mm, ours.volume_mm3) == pytest.approx((theirs.diameter_mm, theirs.volume_mm3), rel=0.02)


def clicks_off_nodules(volume, listed, count):
    """Model-labelled clicks of each kind, by thresholds on HU, at least 10 mm outside every listed nodule."""
    hu = volume.block(slice(None))[:, ::2, ::2]
    air = ndimage.label(hu < -500)[0]
    outside = np.isin(air, np.concatenate([air[:, [0, -1]].ravel(), air[:, :, [0, -1]].ravel()])) | (air == 0)
    lung = ~outside & (np.bincount(air.ravel())[air] > 20000)
    field = ndimage.binary_closing(lung, np.ones((1, 7, 7)))
    kinds = {
        "vessel": ndimage.binary_erosion(field, np.ones((3, 5, 5))) & (hu > -200),
        "chest wall": ndimage.binary_dilation(field, np.ones((1, 21, 21)))
        & ~ndimage.binary_dilation(field)
        & (hu > -150),
        "empty lung": lung & (hu < -800),
    }
    rng = np.random.default_rng(0)
    for kind, mask in kinds.items():
        voxels = rng.permutation(np.argwhere(mask))[: 2 * count, ::-1] * [2, 2, 1]
        points = voxels @ volume.affine[:, :3].T + volume.affine[:, 3]
        clear = (np.linalg.norm(points[:, None] - listed[:, :3], axis=2) > listed[:, 3] / 2 + 10).all(1)
        yield kind, points[clear][:count]


@pytest.mark.slow
def test_clicks_on_vessels_wall_and_lung_are_refused(ct_model, lidc_series, listed):
    volume = read_volume(lidc_series)
    refused = {
        kind: np.mean([each.status != "ok" for each in ct_model.predict(volume, at=points).findings])
        for kind, points in clicks_off_nodules(volume, listed, 200)
    }
    print(refused)
    assert min(refused.values()) >= 0.9


@pytest.mark.slow
def test_real_nodules_enlarged_to_45_mm(ct_model, shared):
    diameters = []
    for cube in read_cubes(shared / "lidc-cubes", ["test"]):
        if 15 <= cube.diameter_mm <= 28:
            zoom = 45 / cube.diameter_mm
            volume = Volume.from_array(np.pad(cube.hu, MARGIN, "edge"), spacing=(zoom,) * 3)
            diameters.append(ct_model.predict(volume, at=[(15.5 + MARGIN) * zoom] * 3).findings[0].diameter_mm or 0)
    within = np.mean(np.abs(np.array(diameters) / 45 - 1) <= 0.25)
    print(f"{within:.0%} of {len(diameters)} within 25%, median {np.median(diameters):.1f} mm")
    assert within >= 0.8
