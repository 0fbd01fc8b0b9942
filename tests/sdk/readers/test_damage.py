"""Damaged files, in a real process with capped memory and time."""

import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from support.dicoms import ENCODERS, ct_slices, dicom, save, save_series

resource = pytest.importorskip("resource")
SYNTAXES = [*uid.UncompressedTransferSyntaxes, uid.RLELossless, *ENCODERS]


def damaged(data, rng, truncate):
    if truncate:
        return data[: int(len(data) * rng.random() ** 3 * 0.98)]
    changed = bytearray(data)
    for _ in range(rng.choice([1, 3, 20])):
        at = rng.integers(min(len(data), rng.choice([700, 700, len(data)])))
        changed[at : at + 4] = rng.choice(
            [rng.bytes(1) + data[at + 1 : at + 4], rng.bytes(4), b"\xff\xff\xff\x7f"]
        ).ljust(4, b"\0")
    return changed


def test_a_thousand_damaged_films(chest, tmp_path):
    small, whole = chest[::3, ::3].copy(), tmp_path / "whole"
    eight_bit = (small >> 4).astype(np.uint8)
    for syntax in SYNTAXES:
        pixels = eight_bit if syntax == uid.JPEGBaseline8Bit else small
        save(dicom(pixels, syntax, WindowCenter=2048, WindowWidth=4096), whole / f"{syntax.keyword}.dcm")
    Image.fromarray(small).save(whole / "film.png")
    Image.fromarray(small).save(whole / "plain.tif")
    Image.fromarray(small).save(whole / "packed.tif", compression="tiff_lzw")
    Image.fromarray(eight_bit).save(whole / "film.jpg")
    originals, rng = sorted(whole.iterdir()), np.random.default_rng(0)
    for number in range(1000):
        original, truncate = originals[number % len(originals)], rng.random() < 0.3
        name = f"{'cut' if truncate else 'changed'}-{number}-{original.name}"
        (tmp_path / name).write_bytes(damaged(original.read_bytes(), rng, truncate))

    run = subprocess.run(
        [sys.executable, "-m", "lungsdk", "infer", tmp_path, "--format", "jsonl", "--threads", "2"],
        capture_output=True,
        text=True,
        timeout=300,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31)),
    )
    assert run.returncode == 1
    assert "Traceback" not in run.stderr
    assert "Private" not in run.stderr + run.stdout
    statuses = {line["input"]: line["status"] for line in map(json.loads, run.stdout.splitlines())}
    assert len(statuses) == 1000 + len(originals)
    assert {statuses[str(path)] for path in originals} == {"ok"}
    assert {statuses[str(path)] for path in tmp_path.glob("cut-*")} == {"error"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["series/IM3", "volume.nii", "volume.nii.gz"])
def test_damaged_volumes_give_a_reason(ct_model, tmp_path, name):
    save_series(
        ct_slices(lambda at: at[..., 0] - 900, [(0, 0, z) for z in range(8)], shape=(24, 24)), tmp_path / "series"
    )
    if "nii" in name:
        nibabel.Nifti1Image(np.full((24, 24, 8), -900, np.int16), np.diag([-1, -1, 1, 1])).to_filename(tmp_path / name)
    original, rng = (tmp_path / name).read_bytes(), np.random.default_rng(0)
    for _ in range(80):
        truncate = rng.random() < 0.3
        (tmp_path / name).write_bytes(damaged(original, rng, truncate))
        result = ct_model.predict(tmp_path / name.split("/")[0], at=(8, 8, 4))
        assert result.status != "ok" or not truncate
        json.dumps(result.to_dict(), allow_nan=False)


def test_a_uid_that_runs_into_the_name_shows_nowhere(model, chest, tmp_path, caplog, recwarn):
    dataset = dicom(chest, SOPInstanceUID="1.2.34")
    data = save(dataset, tmp_path / "film.dcm").read_bytes()
    start, end = data.rindex(b"1.2.34"), data.index(b"Private^Name") + 12
    (tmp_path / "film.dcm").write_bytes(data[: start - 2] + (end - start).to_bytes(2, "little") + data[start:])
    result = model.predict(tmp_path / "film.dcm")
    assert (result.status, result.source["instance_uid"]) == ("ok", None)
    assert "Private" not in f"{result}{caplog.text}{[str(each.message) for each in recwarn]}"
