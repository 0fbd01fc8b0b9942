"""Films with seeded changes to their header values, mixed with good ones, through a batch and through a node."""

import random

import pydicom
import pytest
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element, write_file_meta_info
from pydicom.tag import Tag
from pynetdicom import _config

from support.dicoms import save
from support.node import running_node, wait_until
from support.phantoms import current_results, drawn_film

pytestmark = pytest.mark.filterwarnings("ignore")

KEYWORDS = """
    AccessionNumber BitsAllocated BitsStored BodyPartExamined Columns HighBit ImageType ImagerPixelSpacing
    LossyImageCompression Manufacturer Modality NumberOfFrames PatientAge PatientBirthDate PatientID PatientName
    PatientOrientation PatientSex PhotometricInterpretation PixelAspectRatio PixelIntensityRelationship
    PixelIntensityRelationshipSign PixelPaddingValue PixelRepresentation PixelSpacing PresentationIntentType
    PresentationLUTShape RescaleIntercept RescaleSlope Rows SamplesPerPixel SeriesDescription SeriesInstanceUID
    ShutterLeftVerticalEdge ShutterShape SpecificCharacterSet StudyDate StudyInstanceUID StudyTime VOILUTFunction
    ViewPosition WindowCenter WindowWidth
""".split()  # noqa: SIM905
VALUES = [
    *(b"", b"N/A ", b"NaN ", b"inf ", b"-1", b"0 ", b"1e999 ", b"1,5 ", b"0\\0 ", b"1\\2\\3 ", b"\\ ", b"20201345"),
    *(b"\0\0", b"\1\0", b"\3\0", b"\xff\xff", b"\1\0\2\0", b"\xff\x1b$B", b"=^=^=^=\n", b"9" * 300),
    *(b"RECTANGULAR ", b"FOR PROCESSING", b"SIGMOID ", b"ISO 2022 IR 87", b"PALETTE COLOR "),
]


def mixed_films(release, odd):
    """The paths of `odd` changed films, and of a good one for every ten. A good film's name starts with `good`."""
    rng, paths = random.Random(0), []
    for number in range(1, odd + odd // 10 + 1):
        is_good = number % 11 == 0
        path = save(drawn_film(release, number), release / f"in/{'good' if is_good else 'odd'}{number}.dcm")
        if not is_good:
            changes = {Tag(keyword): rng.choice(VALUES) for keyword in rng.sample(KEYWORDS, rng.randint(1, 3))}
            path.write_bytes(with_values(path, changes))
        paths.append(path)
    return paths


def with_values(path, changes):
    """Element by element, since pydicom would check the values, or mend them."""
    dataset, file = pydicom.dcmread(path), DicomBytesIO()
    file.is_little_endian, file.is_implicit_VR = True, False
    file.write(bytes(128) + b"DICM")
    write_file_meta_info(file, dataset.file_meta)
    elements = {tag: dataset.get_item(tag) for tag in dataset.keys()}  # noqa: SIM118 (a Dataset iterates over values)
    for tag, value in changes.items():
        elements[tag] = RawDataElement(tag, dictionary_VR(tag)[:2], len(value), value, 0, False, True)
    for _, element in sorted(elements.items()):
        write_data_element(file, element)
    return file.getvalue()


def check(results, paths):
    good = {f"1.3.{path.stem.removeprefix('good')}" for path in paths if path.stem.startswith("good")}
    flagged = {each["source"]["instance_uid"] for each in results if each["flagged"]}
    assert (len(results), good - flagged) == (len(paths), set())
    assert all((each["score"] is None) == bool(each["reason"]) for each in results)


SIZES = pytest.mark.parametrize("odd", [60, pytest.param(5000, marks=[pytest.mark.slow, pytest.mark.long])])


@SIZES
def test_a_batch_gives_each_a_result_or_a_reason(release, cli, odd):
    paths = mixed_films(release, odd)
    status, _, _ = cli("infer", release / "in", "--model", release / "bundles/film", "--out", release / "out")
    assert status == 1
    check(current_results(release / "out"), paths)


@SIZES
def test_a_node_gives_each_a_result_or_a_reason(release, monkeypatch, odd):
    paths = mixed_films(release, odd)
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)  # the console sends each file as it is
    with running_node(release / "bundles/film", release / "cases", with_pacs=False) as site:
        assert site.send(*paths) == [0] * len(paths)
        wait_until(site.idle, 1200)
    check(current_results(site.folder), paths)


def test_a_header_that_cannot_be_parsed_gets_a_reason_and_holds_up_no_forwarding(release, monkeypatch):
    damaged, good = (save(drawn_film(release, number), release / f"in/{number}.dcm") for number in (1, 2))
    damaged.write_bytes(with_values(damaged, {Tag("SpecificCharacterSet"): b"\1\0\2\0"}))
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)
    with running_node(release / "bundles/film", release / "cases", forward=True) as site:
        assert site.send(damaged, good) == [0, 0]
        wait_until(site.idle)
    assert {each["flagged"] or each["reason"]["code"] for each in current_results(site.folder)} == {
        "corrupt_file",
        True,
    }
    assert [each.PatientID for each in site.stored] == ["P2"] * 3
    assert "1 could not be delivered" in (site.folder / "index.html").read_text()
