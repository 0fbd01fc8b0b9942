"""CT volumes: every way of storing one gives the same HU at the same place in the patient."""

import nibabel
import numpy as np
import pytest
from pydicom import uid
from scipy.spatial.transform import Rotation

from lungsdk import Volume
from lungsdk.core.errors import Refusal
from lungsdk.readers.ct import read_volume
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.dicom.scan import scan
from lungsdk.readers.dicom.slices import Hounsfield, slices_of
from support.common import as_enhanced, report
from support.dicoms import ct_slices, dicom, item, save, save_series

EVEN = [(-30, -40, 2.0 * z) for z in range(12)]


def ramp(points):
    return points @ [9.0, -5, 13]


def assert_holds_the_ramp(volume):
    inner = np.random.default_rng(0).uniform(0.2, 0.8, (3, 200)) * np.array(volume.shape)[::-1, None]
    points = volume.affine @ np.vstack([inner, np.ones(200)])
    assert volume.contains(points).all()
    assert np.abs(volume.sample(points) - ramp(points.T)).max() < 1


def refusal(source, **options):
    with pytest.raises(Refusal) as caught:
        read_volume(source, **options)
    return caught.value


@pytest.mark.parametrize("seed", range(8))
def test_any_orientation_tilt_and_spacing(tmp_path, seed):
    rng = np.random.default_rng(seed)
    axes = Rotation.random(random_state=seed).as_matrix()
    table = axes[2] + rng.uniform(-0.4, 0.4) * axes[1]
    origins = rng.uniform(-50, 50, 3) + np.outer(np.cumsum(rng.uniform(1.7, 2.3, 14)) * rng.choice([-1, 1]), table)
    syntax = [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.JPEGLSLossless,
        uid.DeflatedExplicitVRLittleEndian,
    ][seed % 4]
    slices = ct_slices(ramp, origins, axes[:2].ravel(), syntax=syntax)
    from_files, from_datasets = read_volume(save_series(slices, tmp_path)), read_volume(slices)
    assert_holds_the_ramp(from_files)
    assert np.array_equal(from_files.origins, from_datasets.origins)


@pytest.mark.parametrize("name", ["volume.nii", "VOLUME.NII.GZ"])
@pytest.mark.parametrize("seed", range(3))
def test_nifti_and_arrays(tmp_path, seed, name):
    direction, spacing, origin = Rotation.random(random_state=seed).as_matrix() * [1, 1, -1], (0.7, 0.9, 2), (5, -60, 9)
    hu = ramp(np.moveaxis(np.indices((30, 40, 12)), 0, -1) @ (direction * spacing).T + origin).astype("f4")
    affine = nibabel.affines.from_matvec(direction * spacing, origin) * [[-1], [-1], [1], [1]]
    nibabel.Nifti1Image(hu, affine).to_filename(tmp_path / name)
    assert_holds_the_ramp(read_volume(tmp_path / name))
    assert_holds_the_ramp(Volume.from_array(hu.T, spacing=spacing, origin=origin, direction=direction))


def test_nifti_without_an_orientation(tmp_path):
    nibabel.Nifti1Image(np.zeros((9, 9, 9), "i2"), None).to_filename(tmp_path / "volume.nii")
    assert refusal(tmp_path / "volume.nii").code == "bad_geometry"


def test_enhanced_multi_frame(tmp_path):
    slices = [ct_slices(ramp, EVEN)[index] for index in np.random.default_rng(0).permutation(12)]
    enhanced = as_enhanced(slices)
    for source in (enhanced, save(enhanced, tmp_path / "ct.dcm"), tmp_path):
        assert_holds_the_ramp(read_volume(source))


def test_scouts_reports_and_strays_are_set_aside(tmp_path):
    scouts = ct_slices(ramp, [(0, 0, 300)], (1, 0, 0, 0, 0, -1))
    scouts += ct_slices(ramp, [(-30, -40, 99)], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    save_series([*ct_slices(ramp, EVEN), *scouts, report(), dicom(np.zeros((9, 9), "u2"))], tmp_path)
    (tmp_path / "Thumbs.db").write_text("thumbnails")
    assert read_volume(tmp_path).origins.tolist() == [list(origin) for origin in EVEN]
    assert read_volume(tmp_path).set_aside == 5


def test_gaps_and_duplicates_are_listed(tmp_path):
    gap = refusal(ct_slices(ramp, EVEN[:4] + EVEN[5:], SliceThickness=2))
    assert (gap.code, "between 6 and 10 mm" in gap.message) == ("missing_slices", True)
    twice = refusal(save_series(ct_slices(ramp, EVEN) + ct_slices(lambda at: ramp(at) + 9, EVEN[3:4]), tmp_path))
    assert (twice.code, "at 6 mm ('IM" in twice.message) == ("duplicate_slices", True)


def brighter(points):
    return ramp(points) + 500


def test_exact_copies_count_once(tmp_path):
    slices = ct_slices(ramp, EVEN)
    save_series(slices, tmp_path / "export")
    save_series(ct_slices(ramp, EVEN[2:], syntax=uid.JPEGLSLossless, AcquisitionNumber=2), tmp_path / "export (1)")
    assert (read_volume(tmp_path).shape[0], read_volume(tmp_path).set_aside) == (12, 10)
    assert_holds_the_ramp(read_volume(tmp_path))
    assert read_volume([as_enhanced(slices), as_enhanced(slices)]).source["instance_uid"]
    assert refusal(slices[:1] * 5).code == "no_series"


@pytest.mark.parametrize(
    ("others", "added"), [([22, 24, 26], [24, 26]), ([19, 21, 23, 25], [23, 25]), ([10], []), ([-2, 0], [-2])]
)
def test_the_larger_acquisition_keeps_what_two_cover(tmp_path, others, added):
    other = ct_slices(brighter, [(-30, -40, z) for z in others], AcquisitionNumber=2)
    volume = read_volume(save_series(other + ct_slices(ramp, EVEN, AcquisitionNumber=1), tmp_path))
    assert volume.origins[:, 2].tolist() == sorted([*range(0, 24, 2), *added])
    points = np.array([(0.0, 0, z) for z in range(0, 24, 2)])
    assert np.abs(volume.sample(points.T) - ramp(points)).max() < 1


@pytest.mark.parametrize("offset", [0, 0.6])
def test_two_phases_in_one_series_are_not_mixed(offset):
    second = ct_slices(brighter, np.add(EVEN, (0, 0, offset)), AcquisitionNumber=2)
    both = refusal(ct_slices(ramp, EVEN, AcquisitionNumber=1) + second)
    assert (both.code, "Several acquisitions" in both.message) == ("duplicate_slices", True)


def test_acquisitions_that_only_take_turns_are_one_volume():
    origins = [*EVEN, (-30, -40, 24.5)]
    slices = [
        ct_slices(ramp, [origin], AcquisitionNumber=2 if index % 5 == 4 else 1)[0]
        for index, origin in enumerate(origins)
    ]
    assert read_volume(slices).shape[0] == 13


@pytest.mark.parametrize(
    ("sop_class", "modality"), [("1.3.46.670589.11.0.0.12.2", "MR"), ("1.3.12.2.1107.5.9.1", "CT")]
)
def test_what_else_an_export_leaves_beside_the_slices(tmp_path, sop_class, modality):
    private = dicom(np.zeros((2, 2), "u2"), SOPClassUID=sop_class, Modality=modality)
    del private.PixelData
    save(private, save_series(ct_slices(ramp, EVEN), tmp_path) / "XX_0001")
    for name in ("LOCKFILE", "preview1.bmp"):
        (tmp_path / name).touch()
    (tmp_path / "loop1").symlink_to("loop1")
    assert (read_volume(tmp_path).shape[0], read_volume(tmp_path).set_aside) == (12, 4)
    (tmp_path / "IM99").touch()
    assert refusal(tmp_path).message.startswith("'IM99'")


def test_bolus_tracking_is_no_second_series():
    tracking = ct_slices(brighter, EVEN[4:5] * 6, SeriesInstanceUID="1.2.9")
    assert_holds_the_ramp(read_volume(tracking + ct_slices(ramp, EVEN)))


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path):
    save_series(ct_slices(ramp, EVEN) + ct_slices(ramp, EVEN[::2], SeriesInstanceUID="1.2.9"), tmp_path)
    several = refusal(tmp_path)
    assert several.code == "several_series"
    assert all(part in several.message for part in ("1.2.3.4 (12 slices", "1.2.9 (6 slices", "--series"))
    assert read_volume(tmp_path, "1.2.9").shape[0] == 6
    assert refusal(tmp_path, series="1.2.8").code == "no_series"


def test_a_damaged_slice_is_named(tmp_path):
    save_series(ct_slices(ramp, EVEN), tmp_path)
    (tmp_path / "IM4").write_bytes((tmp_path / "IM4").read_bytes()[:300])
    assert refusal(tmp_path).message.startswith("'IM4'")


def test_only_the_slices_that_are_needed_are_read_and_once(monkeypatch):
    frames = []
    monkeypatch.setattr(
        "lungsdk.readers.dicom.series.Hounsfield", lambda *arguments: frames.append(1) or Hounsfield(*arguments)
    )
    volume = read_volume(ct_slices(ramp, EVEN))
    for _ in range(2):
        volume.sample(np.array([[0.0], [0], [5]]))
    assert len(frames) == 2


def test_too_many_slices():
    with pytest.raises(Refusal, match="limits are"):
        Volume.from_array(np.zeros((5000, 2, 2)), spacing=(1, 1, 1))


def test_a_real_tilted_series_with_uneven_spacing(shared):
    volume = read_volume(shared / "dicom/tilt_ge")
    for index, hu in enumerate(volume.block(slice(None))):
        point = volume.origins[index] + np.array([300, 200]) @ volume.steps
        assert volume.sample(point[:, None])[0] == pytest.approx(hu[300, 200], abs=0.1)
        assert hu.min() >= -1024  # its padding of -1500 reads as air


@pytest.mark.parametrize("seed", range(6))
def test_the_quick_scan_finds_what_a_full_parse_does(tmp_path, seed):
    rng = np.random.default_rng(seed)
    choices = {
        "SeriesInstanceUID": ["1.2.3", "1.2.4"],
        "SliceThickness": [1, 2],
        "AcquisitionNumber": [1, 2, 10, 100, None],
        "ImageType": [["ORIGINAL", "PRIMARY", "AXIAL    "], ["ORIGINAL", "PRIMARY", "LOCALIZER"]],
        "ImageComments": ["ab", "cd", "longer"],
        "ReferencedSeriesSequence": [[item(SeriesInstanceUID=other)] for other in ("1.2.3", "1.2.4")],
    }
    slices = []
    for origin in rng.uniform(-9, 9, (60, 3)).round():
        elements = {keyword: values[rng.integers(len(values))] for keyword, values in choices.items()}
        syntax = [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian][seed % 2]
        slices += ct_slices(ramp, [origin], shape=(4, 4), syntax=syntax, SOPInstanceUID="1.2", **elements)
        slices[-1]["ReferencedSeriesSequence"].is_undefined_length = seed > 2
    files = sorted(save_series(slices, tmp_path).iterdir())
    assert scan(files) == [each for path in files for each in slices_of(Dicom.open(path), path)]
