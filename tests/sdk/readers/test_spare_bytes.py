"""Bytes that are no part of the image: in the pixel data, after the data set, or where its header should be."""

import numpy as np
import pydicom.filereader
import pytest
from pydicom import uid

from lungsdk.core.errors import Refusal
from lungsdk.readers.film import read_film
from support.dicoms import dicom, item, save

PIXELS = (np.add.outer(np.arange(256) * 5, np.arange(200) * 3) + 100).astype("u2")
NOISE = np.random.default_rng(0).bytes(2**20)
SYNTAXES = [*uid.UncompressedTransferSyntaxes, uid.JPEGLSLossless, uid.RLELossless]


@pytest.fixture
def parsed(monkeypatch):
    """Every element that pydicom has parsed."""
    elements, parse = [], pydicom.filereader.data_element_generator

    def counting(*arguments, **options):
        for element in parse(*arguments, **options):
            elements.append(element.tag)
            yield element

    monkeypatch.setattr(pydicom.filereader, "data_element_generator", counting)
    return elements


@pytest.mark.parametrize("tail", [bytes(2**20), b"\xff" * 2**20, NOISE, b"\1\0\0\0\0\0\0\0" * 2**17], ids=range(4))
@pytest.mark.parametrize("syntax", SYNTAXES)
def test_a_tail_is_not_read(tmp_path, parsed, syntax, tail):
    path = save(dicom(PIXELS, syntax), tmp_path / "film.dcm")
    path.write_bytes(path.read_bytes() + tail)
    assert np.array_equal(read_film(path).pixels, PIXELS)
    assert len(parsed) < 100


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_zeros_from_anywhere_in_the_header_end_the_parse(tmp_path, parsed, syntax):
    dataset = dicom(PIXELS, syntax, ReferencedStudySequence=[item(ReferencedSOPInstanceUID="1.2")])
    dataset["ReferencedStudySequence"].is_undefined_length = True
    dataset.ReferencedStudySequence[0].is_undefined_length_sequence_item = True
    data = save(dataset, tmp_path / "film.dcm").read_bytes()
    for end in range(0, data.index(b"\xe0\x7f\x10\x00"), 2):
        parsed.clear()
        (tmp_path / "film.dcm").write_bytes(data[:end] + bytes(2**17))
        with pytest.raises(Refusal) as caught:
            read_film(tmp_path / "film.dcm")
        assert (caught.value.status, len(parsed) < 200) == ("error", True)


@pytest.mark.parametrize(
    "spare",
    [bytes(4096), bytes(4000), bytes(PIXELS.nbytes), b"\xff" * 4000, NOISE[:4000], NOISE[:30_002], b"v2" + bytes(998)],
    ids=range(7),
)
def test_spare_bytes_in_the_pixel_data(tmp_path, spare):
    dataset = dicom(PIXELS)
    dataset.PixelData += spare
    assert np.array_equal(read_film(save(dataset, tmp_path / "film.dcm")).pixels, PIXELS)


@pytest.mark.parametrize(
    "wrong",
    [{"Rows": 250}, {"Columns": 199}, {"Rows": 128, "Columns": 100}, {"BitsAllocated": 8}, {"Rows": 257}],
)
def test_a_header_that_describes_another_image(wrong):
    with pytest.raises(Refusal, match="not of the size"):
        read_film(dicom(PIXELS, **wrong))


@pytest.mark.parametrize(("rows", "columns"), [(256, 199), (256, 192), (199, 199)])
def test_a_wrong_width_is_not_hidden_by_a_black_border(chest, rows, columns):
    with pytest.raises(Refusal, match="not of the size"):
        read_film(dicom(np.pad(chest[300 : 280 + rows, 100:300], ((0, 20), (0, 0))), Columns=columns))
