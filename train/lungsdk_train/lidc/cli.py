"""`lungsdk prepare`: LIDC-IDRI's DICOM and XML files as folders of cubes, crops and slices."""

import argparse
import csv
import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from lungsdk.cubes import UNDECIDED
from lungsdk.errors import DataError, LungSDKError
from lungsdk.outputs import write_whole
from lungsdk.patient import header_text, read_header
from lungsdk.pictures import save_png
from lungsdk.published import split_by_hash
from lungsdk.readers.ct import read_volume
from lungsdk.readers.plane import BLACK_HU, to_bytes
from lungsdk.steps import centred
from lungsdk.system import CROP_SIDE
from lungsdk.volume import Volume, interpolate
from lungsdk.window import MIDDLE, Window, to_level
from lungsdk_train import credits
from lungsdk_train.lidc.annotations import Nodule, read_nodules, series_of

CUBES, CROPS, SLICES = FOLDERS = ("lidc-cubes", "lidc-crops", "lidc-slices")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="lungsdk prepare", description=__doc__)
    parser.add_argument("lidc", type=Path, metavar="FOLDER", help="holds the series and their XML files, at any depth")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=f"gets {', '.join(FOLDERS)}")
    flags = parser.parse_args(arguments)
    if taken := [name for name in FOLDERS if (flags.out / name / "manifest.csv").exists()]:
        raise DataError(f"{flags.out} already holds {taken[0]}. Choose another --out.")
    rows, arrays = [], []
    for index, (patient, volume, nodule) in enumerate(_nodules(flags.lidc)):
        rows.append(_row(index, patient, volume, nodule))
        arrays.append(_cut(volume, nodule, flags.out / SLICES, index))
    if not rows:
        raise DataError(f"{flags.lidc} holds no CT series with an LIDC XML file that outlines a nodule.")
    cubes, cube_masks, crops, crop_masks = map(np.array, zip(*arrays, strict=True))
    np.savez_compressed(_begin(flags.out / CUBES) / "cubes.npz", image=cubes, mask=cube_masks)
    np.savez_compressed(_begin(flags.out / CROPS) / "crops.npz", hu=crops, mask=crop_masks)
    _begin(flags.out / SLICES)
    files = [{"file": f"images/{row['index']}.png", "mask": f"masks/{row['index']}.png", **row} for row in rows]
    for name, listed in ((CUBES, rows), (CROPS, rows), (SLICES, files)):
        table = io.StringIO()
        csv.writer(table).writerows([listed[0], *(row.values() for row in listed)])
        write_whole(flags.out / name / "manifest.csv", table.getvalue().encode(), private=False)
    print(f"Wrote {len(rows)} nodules to {', '.join(FOLDERS)} in {flags.out}.", file=sys.stderr)
    return 0


def _nodules(root: Path) -> Iterator[tuple[str, Volume, Nodule]]:
    annotations = {series_of(path): path for path in sorted(root.rglob("*.xml"))}
    for folder, file in tqdm(
        sorted({path.parent: path for path in root.rglob("*.dcm")}.items()), "series", mininterval=5
    ):
        try:
            volume = read_volume(folder)
            if (series := (volume.source or {}).get("series_uid")) is None or series not in annotations:
                raise DataError("No XML file is for this series.")
            nodules = read_nodules(annotations[series], volume)
            for nodule in nodules:  # a damaged slice shows here, before any of the series is written
                volume.sample(_around(volume, nodule).points())
        except LungSDKError as error:
            tqdm.write(f"Left out {folder}: {error}", sys.stderr)
            continue
        yield from ((header_text(read_header(file), "PatientID") or series, volume, nodule) for nodule in nodules)


def _begin(folder: Path) -> Path:
    write_whole(folder / credits.CREDIT, json.dumps(credits.PUBLIC[CUBES]).encode(), private=False)
    return folder


def _row(index: int, patient: str, volume: Volume, nodule: Nodule) -> dict[str, Any]:
    median = float(np.median(nodule.ratings))
    return {
        "index": index,
        "patient_id": patient,
        "split": split_by_hash(patient),
        "label": "indeterminate" if median == UNDECIDED else "malignant" if median > UNDECIDED else "benign",
        "ratings": " ".join(map(str, nodule.ratings)),
        "rating_median": median,
        "diameter_mm": round(nodule.diameter_mm, 2),
        "volume_mm3": round(len(nodule.voxels) * abs(np.linalg.det(volume.affine[:, :3])), 1),
    }


def _around(volume: Volume, nodule: Nodule) -> Window:
    centre = (volume.origins[nodule.voxels[:, 0]] + nodule.voxels[:, 1:] @ volume.steps).mean(0)
    x, y, z = centre - MIDDLE
    return Window((x, y, z), 1)


def _cut(volume: Volume, nodule: Nodule, slices: Path, index: int) -> tuple[np.ndarray, ...]:
    """The cube and crop with their masks. The slice, which is the nodule's largest section, is written at once."""
    points, corner = _around(volume, nodule).points(), nodule.voxels.min(0) - 1
    mask = np.zeros(np.ptp(nodule.voxels, axis=0) + 3, np.float32)
    mask[tuple((nodule.voxels - corner).T)] = 1
    inside = interpolate(mask, (volume.indices(points).T - corner).T)
    largest = int(np.bincount(nodule.voxels[:, 0]).argmax())
    hu, pixels = volume.block(slice(largest, largest + 1))[0], nodule.voxels[nodule.voxels[:, 0] == largest, 1:]
    section = np.zeros(hu.shape, bool)
    section[tuple(pixels.T)] = True
    size = np.rint(np.linalg.norm(volume.steps, axis=1) * hu.shape).astype(int)[::-1].tolist()
    shares = np.asarray(Image.fromarray(section * np.float32(1)).resize(size, Image.Resampling.BILINEAR))
    save_png(Image.fromarray(to_bytes(hu)).resize(size, Image.Resampling.BILINEAR), slices / f"images/{index}.png")
    save_png(Image.fromarray(shares >= shares.max() / 2), slices / f"masks/{index}.png")
    return (
        np.rint(to_level(volume.sample(points)) * 255).astype(np.uint8),
        inside >= inside.max() / 2,
        centred(hu, pixels.mean(0), CROP_SIDE, BLACK_HU).astype(np.int16),
        centred(section, pixels.mean(0), CROP_SIDE, False),
    )
