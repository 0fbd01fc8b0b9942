"""Data as users and publishers lay it out, and how it is split."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from lungsdk import DataError
from lungsdk.datasets.cubes import read_cubes
from lungsdk.datasets.labelled_set import SPLITS, LabelledSet
from lungsdk.readers.plane import Picture
from lungsdk.tasks.prepared.steps.candidates import WholeSlice
from lungsdk.tasks.prepared.steps.clinical import ClinicalRow
from lungsdk.tasks.prepared.steps.crops import MaskedCrop
from lungsdk.tasks.prepared.steps.patches import Patches
from lungsdk_train.recipes.clinical import PUBLISHED_RANGES
from lungsdk_train.splitting import folds, grouped, hold_out
from support.common import RG1, assert_same_answer, read_labelled_films
from support.dicoms import dicom, save, shown_pixels


def test_jsrt_as_published(tmp_path, model, cli):
    bones_white = shown_pixels(RG1, (2048, 2048))
    (tmp_path / "All247images").mkdir()
    for name, pixels in (("JPCLN001.IMG", bones_white), ("JPCNN001.IMG", bones_white[:, ::-1])):
        (4095 - pixels).astype(">u2").tofile(tmp_path / "All247images" / name)
    table = "JPCLN001.IMG\t5\t14\t?\tMale\t1634\t692\tmalignant\tlung cancer\tl.upper lobe\t\t\r\rJPCLN002.IMG\t1\t9\r"
    (tmp_path / "CLNDAT_EN.txt").write_bytes(table.encode())
    nodule, other = read_labelled_films(tmp_path)
    assert (nodule.positive, other.positive) == (True, False)
    assert nodule.boxes[0].corners == pytest.approx((1594, 652, 1674, 732))
    assert_same_answer(model.predict(nodule.path), model.predict(bones_white))
    assert json.loads(cli("evaluate", "--data", tmp_path, "--format", "json")[1])["cases"] == 2


def test_nih_as_published(tmp_path):
    (tmp_path / "images_001/images").mkdir(parents=True)
    for name in ("00000001_000.png", "00000001_001.png"):
        (tmp_path / "images_001/images" / name).touch()
    (tmp_path / "Data_Entry_2017.csv").write_text(
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,View Position,"
        "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y],\n"
        "00000001_000.png,Effusion|Mass,0,1,058Y,M,PA,2682,2749,0.143,0.143,\n"
        "00000001_001.png,No Finding,1,1,59,M,AP,2894,2729,0.143,0.143,\n"
        "00009999_000.png,Nodule,0,9999,40,F,PA,2500,2048,0.168,0.168,\n"
    )
    (tmp_path / "BBox_List_2017.csv").write_text(
        "Image Index,Finding Label,Bbox [x,y,w,h],,,\n"
        "00000001_000.png,Mass,10,20,30,40\n00000001_000.png,Effusion,1,1,9,9\n"
    )
    mass, other = read_labelled_films(tmp_path)
    assert (mass.positive, mass.age, mass.sex, other.positive, other.view) == (True, 58, "M", False, "AP")
    assert [box.corners for box in mass.boxes] == [(10, 20, 40, 60)]
    assert len(set(LabelledSet.read(tmp_path).stated_splits)) == 1


def test_lidc_as_published_gives_the_nodules_of_the_shared_folders(shared, lidc_series, tmp_path, cli):
    assert "lungsdk prepare" in cli("train", "radiomics", "--data", lidc_series, "--out", tmp_path / "run")[2]
    assert cli("prepare", lidc_series.parent, "--out", tmp_path)[0] == 0
    (split,) = set(LabelledSet.read(tmp_path / "lidc-cubes", ["index"]).stated_splits)
    ours, theirs = (
        sorted(
            (cube for cube in read_cubes(folder, [own]) if cube.patient == "lidc-idri-0003"),
            key=lambda cube: cube.diameter_mm,
        )
        for folder, own in ((tmp_path / "lidc-cubes", split), (shared / "lidc-cubes", "test"))
    )
    assert [(cube.ratings, cube.diameter_mm) for cube in ours] == [(cube.ratings, cube.diameter_mm) for cube in theirs]
    for one, other in zip(ours, theirs, strict=True):
        assert one.volume_mm3 == pytest.approx(other.volume_mm3, rel=0.05)
        assert one.hu[one.mask].mean() == pytest.approx(other.hu[other.mask].mean(), abs=40)
    for step, folder in ((MaskedCrop(), "lidc-crops"), (WholeSlice(), "lidc-slices")):
        cases = step.labelled(step.labelled_set(tmp_path / folder).rows)
        assert [len(step.views(step.read(case.source), None)) for case in cases] == [1] * 4
    assert "already holds" in cli("prepare", lidc_series, "--out", tmp_path)[2]


def test_the_published_clinical_table_reads_alike_as_csv_and_xlsx(shared):
    step = ClinicalRow(PUBLISHED_RANGES)
    text, book = (step.labelled_set(shared / f"clinical/cancer-patients.{suffix}") for suffix in ("csv", "xlsx"))
    assert (len(text.rows), text.digest) == (1000, book.digest)
    assert step.read(book.rows[0]).pixels[:4].tolist() == [33, 1, 2, 4]


def test_class_folders_with_splits_patients_and_strays(tmp_path):
    for name in ("Train/Nodule/p1/a.png", "Train/no_nodule/p2/a.png", "valid/Nodule/p3/a.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        Image.new("L", (4, 4)).save(tmp_path / name)
    save(dicom(np.zeros((4, 4), np.uint8), PatientID="P4"), tmp_path / "valid/no_nodule/IM1")
    (tmp_path / "Train/Nodule/Thumbs.db").write_bytes(b"x")
    labelled = LabelledSet.read(tmp_path)
    assert (labelled.stated_splits, labelled.patients) == (["train", "train", "val", "val"], ["p1", "p2", "p3", "p4"])
    assert [film.positive for film in read_labelled_films(tmp_path)] == [True, False, True, False]
    with pytest.raises(DataError, match="neither a manifest"):
        LabelledSet.read(tmp_path / "Train/Nodule")


@pytest.mark.parametrize("seed", range(5))
def test_no_patient_or_duplicate_lies_on_two_sides(seed):
    rng = np.random.default_rng(seed)
    patients, rows, labels = rng.integers(150, size=200), rng.integers(30, size=(200, 2)), rng.integers(3, size=200)
    groups = grouped(patients.tolist(), list(rows))
    stated = [SPLITS[patient % 3] for patient in patients]
    dealt = np.zeros(200, int)
    for number, fold in enumerate(folds(np.arange(200), labels, groups, 4, seed)):
        dealt[fold] = number
    for sides in (hold_out(None, labels, groups, seed), hold_out(stated, labels, groups, seed), dealt):
        assert len(set(sides)) >= 3
        for keys in (patients, list(map(tuple, rows))):
            assert len(set(zip(keys, sides, strict=True))) == len(set(keys))


@pytest.mark.parametrize(("rating", "level"), [("0", 0), ("1.5", 1), ("2,5", 2), ("3", 3), ("3.5", 4), ("4.5", 5)])
def test_a_half_rating_rounds_away_from_three(tmp_path, rating, level):
    with (tmp_path / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "rating_median"), ("a.png", rating)])
    assert WholeSlice().label(WholeSlice().labelled_set(tmp_path).rows[0]) == f"level {level}"


@pytest.mark.parametrize(("selection", "kept"), [("t-test", 6), ("threshold", 6), ("none", 9)])
def test_patches_of_flat_bright_tissue_are_dropped(selection, kept):
    film = np.random.default_rng(0).integers(100, size=(256, 256)).astype(np.uint8)
    film[128:] = 200 + film[128:] // 50
    assert len(Patches(256, 128, selection).views(Picture(film), None)) == kept
