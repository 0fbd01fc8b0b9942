"""`lungsdk prepare`: LIDC-IDRI's DICOM and XML files as folders of cubes, crops and slices."""

import csv
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np
from PIL import Image
from tqdm import tqdm

from lungsdk.core.errors import DataError, LungSDKError
from lungsdk.core.files import write_whole
from lungsdk.datasets.cubes import HU_RANGE, UNDECIDED
from lungsdk.datasets.published import split_by_hash
from lungsdk.imaging.volume import Volume, interpolate
from lungsdk.imaging.window import MIDDLE, Window, scale_hu
from lungsdk.readers.ct import read_volume
from lungsdk.readers.dicom.patient import header_text, read_header
from lungsdk.readers.plane import BLACK_HU, to_bytes
from lungsdk.tasks.prepared import CROP_SIDE
from lungsdk.tasks.prepared.steps import centred
from lungsdk.writers.pictures import as_png
from lungsdk_train import credits
from lungsdk_train.lidc.annotations import Nodule, read_nodules, series_of

CUBES, CROPS, SLICES = FOLDERS = ("lidc-cubes", "lidc-crops", "lidc-slices")


@click.command()
@click.argument("lidc", type=click.Path(path_type=Path), metavar="FOLDER")
@click.option(
    "--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help=f"Gets {', '.join(FOLDERS)}."
)
def prepare(lidc: Path, out: Path) -> None:
    """Make training folders from LIDC-IDRI. FOLDER holds its series and their XML files, at any depth."""
    if taken := [name for name in FOLDERS if (out / name / "manifest.csv").exists()]:
        raise DataError(f"{out} already holds {taken[0]}. Choose another --out.")
    rows, arrays = [], []
    for index, (patient, volume, nodule) in enumerate(_nodules(lidc)):
        rows.append(_row(index, patient, volume, nodule))
        arrays.append(_cut(volume, nodule, out / SLICES, index))
    if not rows:
        raise DataError(f"{lidc} holds no CT series with an LIDC XML file that outlines a nodule.")
    cubes, cube_masks, crops, crop_masks = map(np.array, zip(*arrays, strict=True))
    np.savez_compressed(_begin(out / CUBES) / "cubes.npz", image=cubes, mask=cube_masks)
    np.savez_compressed(_begin(out / CROPS) / "crops.npz", hu=crops, mask=crop_masks)
    _begin(out / SLICES)
    files = [{"file": f"images/{row['index']}.png", "mask": f"masks/{row['index']}.png", **row} for row in rows]
    for name, listed in ((CUBES, rows), (CROPS, rows), (SLICES, files)):
        table = io.StringIO()
        csv.writer(table).writerows([listed[0], *(row.values() for row in listed)])
        write_whole(out / name / "manifest.csv", table.getvalue().encode(), private=False)
    print(f"Wrote {len(rows)} nodules to {', '.join(FOLDERS)} in {out}.", file=sys.stderr)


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
    write_whole(folder / credits.CREDIT, msgspec.json.encode(credits.PUBLIC[CUBES]), private=False)
    return folder


def _row(index: int, patient: str, volume: Volume, nodule: Nodule) -> dict[str, Any]:
    median = float(np.median(nodule.ratings))
    decided = "malignant" if median > UNDECIDED else "benign"
    return {
        "index": index,
        "patient_id": patient,
        "split": split_by_hash(patient),
        "label": "indeterminate" if median == UNDECIDED else decided,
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
    picture = Image.fromarray(to_bytes(hu)).resize(size, Image.Resampling.BILINEAR)
    write_whole(slices / f"images/{index}.png", as_png(picture))
    write_whole(slices / f"masks/{index}.png", as_png(Image.fromarray(shares >= shares.max() / 2)))
    return (
        np.rint(scale_hu(volume.sample(points), HU_RANGE) * 255).astype(np.uint8),
        inside >= inside.max() / 2,
        centred(hu, pixels.mean(0), CROP_SIDE, BLACK_HU).astype(np.int16),
        centred(section, pixels.mean(0), CROP_SIDE, False),
    )
