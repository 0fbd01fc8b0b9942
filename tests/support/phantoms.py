"""Drawn films for the tiny detector among the fixtures, which flags those with a nodule."""

import csv
import json

import numpy as np

from lungsdk.readers.dicom.instance import Dicom
from support.dicoms import dicom


def drawn_film(release, number, flagged=True, **elements):
    """Each `number` has its own pixels, study and patient."""
    pixels = Dicom.open(release / f"films/{1 if flagged else 2}.dcm").pixels().astype(np.uint8)
    pixels[-1, :4] = list(number.to_bytes(4))
    own = {"StudyInstanceUID": f"1.2.{number}", "SOPInstanceUID": f"1.3.{number}", "PatientID": f"P{number}"}
    return dicom(pixels, **own | elements)


def current_results(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def current_patients(folder):
    """Each current result's patient id, name and flag, from results.csv."""
    rows = csv.DictReader((folder / "results.csv").read_text("utf-8-sig").splitlines())
    return sorted((row["patient_id"], row["patient_name"], row["flagged"]) for row in rows)
