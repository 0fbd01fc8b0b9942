"""Volumes in one file or two: zips, MetaImage, NRRD, and NIfTI whose header says two things."""

import gzip
import tempfile
import zipfile
import zlib

import nibabel
import numpy as np
import pytest
from pydicom import uid
from scipy.spatial.transform import Rotation

from lungsdk.core.errors import Refusal
from lungsdk.readers.ct import read_volume
from support.dicoms import ct_slices, save_series

HU = np.random.default_rng(0).integers(-1000, 400, (5, 6, 7)).astype("<i2")
DIRECTION, SPACING, ORIGIN = Rotation.random(random_state=0).as_matrix() * [1, 1, -1], (0.7, 0.9, 2), (5, -60, 9)
AFFINE = np.column_stack([DIRECTION * SPACING, ORIGIN])


def assert_is_the_volume(path):
    volume = read_volume(path)
    assert np.array_equal(volume.block(slice(None)), HU)
    assert volume.affine == pytest.approx(AFFINE, abs=1e-4)


def assert_refused(path, code, cause):
    with pytest.raises(Refusal, match=cause) as caught:
        read_volume(path)
    assert caught.value.code == code


def write(path, lines, data, data_name):
    header = "".join(f"{line}\n" for line in lines).encode()
    path.write_bytes(header if data_name else header + data)
    if data_name:
        (path.parent / data_name).write_bytes(data)
    return path


def metaimage(path, data, data_name=None, **changes):
    fields = {"ObjectType": "Image", "NDims": 3, "TransformMatrix": DIRECTION.T.ravel(), "Offset": ORIGIN}
    fields |= {"ElementSpacing": SPACING, "DimSize": HU.shape[::-1], "ElementType": "MET_SHORT"} | changes
    fields["ElementDataFile"] = data_name or "LOCAL"
    lines = [f"{name} = {' '.join(map(str, np.ravel(value)))}" for name, value in fields.items() if value is not None]
    return write(path, lines, data, data_name)


def packed(data):
    return {"data": zlib.compress(data), "CompressedData": True, "CompressedDataSize": len(zlib.compress(data))}


def nrrd(path, data, data_name=None, signs=(1, 1, 1), **changes):
    *axes, origin = (f"({','.join(map(str, column * signs))})" for column in AFFINE.T)
    fields = {"type": "short", "dimension": 3, "space": "left-posterior-superior", "sizes": "7 6 5", "endian": "little"}
    fields |= {"space_directions": " ".join(axes), "space_origin": origin, "encoding": "raw", "data_file": data_name}
    lines = [f"{name.replace('_', ' ')}: {value}" for name, value in (fields | changes).items() if value is not None]
    return write(path, ["NRRD0004", *lines, ""], data, data_name)


def test_metaimage(tmp_path):
    assert_is_the_volume(metaimage(tmp_path / "a.mha", HU.tobytes()))
    assert_is_the_volume(metaimage(tmp_path / "b.MHA", **packed(HU.tobytes())))
    assert_is_the_volume(metaimage(tmp_path / "c.mhd", HU.byteswap().tobytes(), "thé c.raw", ElementByteOrderMSB=True))
    assert_is_the_volume(metaimage(tmp_path / "my%20scan.mha", HU.tobytes(), **{"0010|0010": "Thé^Zoë"}))
    assert_is_the_volume(metaimage(tmp_path / "e.mha", Comment="thé", **packed(HU.tobytes())))
    floats = packed(HU.astype("<f4").tobytes())
    assert_is_the_volume(metaimage(tmp_path / "d.mhd", data_name="d.zraw", ElementType="MET_FLOAT", **floats))


@pytest.mark.parametrize(
    ("changes", "code", "cause"),
    [
        ({"data": HU.tobytes()[:-2]}, "corrupt_file", "not of the size"),
        (packed(bytes(2**24)), "corrupt_file", "not of the size"),
        ({"DimSize": (9000, 9000, 9)}, "too_large", "limit"),
        ({"ElementNumberOfChannels": 3}, "no_series", "one grey volume"),
        ({"ElementSpacing": None}, "bad_geometry", "size of its voxels"),
    ],
)
def test_a_metaimage_that_cannot_be_trusted(tmp_path, changes, code, cause):
    assert_refused(metaimage(tmp_path / "a.mha", **{"data": HU.tobytes()} | changes), code, cause)


def test_nrrd(tmp_path):
    data = HU.tobytes()
    assert_is_the_volume(nrrd(tmp_path / "a.nrrd", data, content="thé"))
    assert_is_the_volume(
        nrrd(tmp_path / "b.nrrd", gzip.compress(data), None, (-1, -1, 1), encoding="gzip", space="RAS")
    )
    assert_is_the_volume(nrrd(tmp_path / "c.nhdr", gzip.compress(data), "thé c.raw.gz", encoding="gzip"))
    assert_is_the_volume(nrrd(tmp_path / "d.nhdr", b"skipped" + data, "d.raw", (1, -1, 1), space="LAS", byte_skip=-1))
    in_cm = {"signs": (0.1,) * 3, "space_units": '"cm" "cm" "cm"'}
    assert_is_the_volume(nrrd(tmp_path / "e.nrrd", HU.byteswap().tobytes(), endian="big", **in_cm))


@pytest.mark.parametrize(
    ("changes", "code", "cause"),
    [
        ({"data": HU.tobytes()[:-2]}, "corrupt_file", "not of the size"),
        ({"data": gzip.compress(bytes(2**24)), "encoding": "gzip"}, "corrupt_file", "not of the size"),
        ({"sizes": "9000 9000 9"}, "too_large", "limit"),
        ({"sizes": "3 7 6 5", "dimension": 4}, "no_series", "one grey volume"),
        ({"space": None}, "bad_geometry", "how it lies"),
        ({"encoding": "bzip2"}, "unsupported_encoding", "gzip"),
        ({"data_file": "gone.raw"}, "file_not_found", "data file"),
    ],
)
def test_an_nrrd_file_that_cannot_be_trusted(tmp_path, changes, code, cause):
    assert_refused(nrrd(tmp_path / "a.nrrd", **{"data": HU.tobytes()} | changes), code, cause)


def nifti(path, sform, qform, pixdim=None):
    image = nibabel.Nifti1Image(HU.T, None)
    for affine, put in ((sform, image.header.set_sform), (qform, image.header.set_qform)):
        if affine is not None:
            put(np.vstack([affine * [[-1], [-1], [1]], [0, 0, 0, 1]]), 1)
    if pixdim:
        image.header["pixdim"][1:4] = pixdim
    image.to_filename(path)
    return path


def test_nifti_forms_that_agree_or_stand_alone(tmp_path):
    for sform, qform in ((AFFINE, AFFINE), (AFFINE, None), (None, AFFINE)):
        assert_is_the_volume(nifti(tmp_path / "a.nii.gz", sform, qform))


def test_a_header_and_image_pair(tmp_path):
    nibabel.save(nibabel.load(nifti(tmp_path / "a.nii", AFFINE, AFFINE)), tmp_path / "b.hdr")
    assert_is_the_volume(tmp_path / "b.hdr")
    assert_is_the_volume(tmp_path / "b.img")
    nibabel.AnalyzeImage(HU.T, np.eye(4)).to_filename(tmp_path / "c.hdr")
    assert_refused(tmp_path / "c.hdr", "bad_geometry", "Analyze")


@pytest.mark.parametrize("degrees", [5, 30])
def test_a_tilted_gantry_is_no_conflict(tmp_path, degrees):
    tilted = AFFINE.copy()
    tilted[:, 2] += DIRECTION[:, 1] * SPACING[2] * np.tan(np.radians(degrees))
    for qform in (AFFINE, tilted):
        assert read_volume(nifti(tmp_path / "a.nii", tilted, qform)).affine == pytest.approx(tilted, abs=1e-4)


@pytest.mark.parametrize(
    ("sform", "qform", "pixdim", "cause"),
    [
        (AFFINE * (1, 1, 4 / 3, 1), AFFINE, None, "2.667, and its pixdim 0.7 x 0.9 x 2"),
        (np.eye(4)[:3], AFFINE, None, "1 x 1 x 1, and its pixdim"),
        (AFFINE, None, (0.7, 0.9, 2.5), "pixdim 0.7 x 0.9 x 2.5"),
        (AFFINE * (-1, 1, 1, 1), AFFINE, None, "place it differently"),
        (AFFINE * (1, 1, 1, 0), AFFINE, None, "place it differently"),
        (None, AFFINE, (0.7, 0.9, 0), "size of its voxels"),
    ],
)
def test_nifti_forms_in_conflict(tmp_path, sform, qform, pixdim, cause):
    assert_refused(nifti(tmp_path / "a.nii", sform, qform, pixdim), "bad_geometry", cause)


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


@pytest.mark.parametrize("syntax", [*uid.UncompressedTransferSyntaxes, uid.JPEGLSLossless])
def test_a_zip_is_read_where_it_lies(tmp_path, monkeypatch, syntax):
    slices = ct_slices(lambda at: at.sum(-1), [(0, 0, z) for z in range(6)], shape=(200, 200), syntax=syntax)
    folder = save_series(slices, tmp_path / "series")
    members = {f"../Study 1/CT/{path.name}": path.read_bytes() for path in folder.iterdir()}
    litter = {"Study 1/": b"", "__MACOSX/CT/._IM1": b"\0\5\x16\7", ".DS_Store": b"\0\0\0\1Bud1", "read me.txt": b"CT"}
    path = zipped(tmp_path / "download", members | litter)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    volume = read_volume(path)
    assert np.array_equal(volume.block(slice(None)), read_volume(folder).block(slice(None)))
    assert (volume.set_aside, volume.header(2)[0].SOPInstanceUID) == (3, slices[2].SOPInstanceUID)
    assert set(tmp_path.iterdir()) == {folder, path}


def test_zips_that_cannot_be_read(tmp_path):
    def claiming(offset, value):
        """With a field of the directory's entry changed."""
        data = bytearray(zipped(tmp_path / "a.zip", {"IM1": b"DICM"}).read_bytes())
        start = data.index(b"PK\1\2") + offset
        data[start : start + len(value)] = value
        (tmp_path / "a.zip").write_bytes(data)
        return tmp_path / "a.zip"

    assert_refused(claiming(24, (2**30).to_bytes(4, "little")), "too_large", "unpacks to more")
    assert_refused(claiming(8, b"\1"), "unsupported_encoding", "password")
    assert_refused(claiming(0, b"junk"), "corrupt_file", "damaged")
    assert_refused(zipped(tmp_path / "b.zip", {"IM1": b""}, zipfile.ZIP_BZIP2), "unsupported_encoding", "Deflate")
    assert_refused(zipped(tmp_path / "c.zip", {"ct.nrrd": b"NRRD"}), "no_series", "named by itself")
    (tmp_path / "d.tar.gz").write_bytes(gzip.compress(bytes(1024)))
    assert_refused(tmp_path / "d.tar.gz", "unknown_format", "only a zip")
