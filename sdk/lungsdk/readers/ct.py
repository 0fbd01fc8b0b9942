"""The one path from a folder, a file or pydicom Datasets to a `Volume`."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from pydicom import Dataset

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.core.limits import MAX_SERIES_FILES
from lungsdk.imaging.volume import Volume
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.dicom.scan import scan
from lungsdk.readers.dicom.series import assemble
from lungsdk.readers.dicom.slices import may_be_ct, slices_of
from lungsdk.readers.file_types import file_format
from lungsdk.readers.folders import files_in

type VolumeSource = str | os.PathLike[str] | Dataset | Sequence[Dataset] | Volume


def read_volume(source: VolumeSource, series: str | None = None) -> Volume:
    """Reads headers only. `series` is the UID to take where there are several. Raises `Refusal`."""
    if isinstance(source, Volume):
        return source
    with refusing_damage():
        if not isinstance(source, str | os.PathLike):
            datasets = [source] if isinstance(source, Dataset) else source
            return assemble([each for dataset in datasets for each in slices_of(Dicom(dataset), dataset)], series)
        path = Path(source)
        if path.is_dir() or path.name.upper() == "DICOMDIR":
            return _folder_volume(path, series)
        return _file_volume(path, series)


def _file_volume(path: Path, series: str | None) -> Volume:
    kind = file_format(path)
    if kind == "nifti":
        from lungsdk.readers.nifti import read_nifti

        return read_nifti(path)
    if kind is None:
        raise Refusal("unknown_format", "The file is empty or damaged, or of another format")
    if kind == "dicom":
        dicom = Dicom.open(path)
        dicom.check_is_image()
        if may_be_ct(dicom):
            return assemble(slices_of(dicom, path), series)
    raise Refusal("wrong_modality", "This image is not CT")


def _folder_volume(folder: Path, series: str | None) -> Volume:
    files = list(islice(files_in(folder), MAX_SERIES_FILES + 1))
    if len(files) > MAX_SERIES_FILES:
        raise Refusal("too_large", f"The folder holds more than the limit of {MAX_SERIES_FILES:,} files")
    return assemble(scan(files), series, len(files))
