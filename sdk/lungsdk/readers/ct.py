"""The one path from a folder, a zip, a file or pydicom Datasets to a `Volume`."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from pydicom import Dataset

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.core.limits import MAX_SERIES_FILES
from lungsdk.imaging.volume import Volume
from lungsdk.readers.archive import is_zip
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.readers.dicom.scan import scan
from lungsdk.readers.dicom.series import assemble
from lungsdk.readers.dicom.slices import may_be_ct, slices_of
from lungsdk.readers.file_types import check_file_size, file_format
from lungsdk.readers.folders import files_in

METAIMAGE_SUFFIXES, NRRD_SUFFIXES = (".mha", ".mhd"), (".nrrd", ".nhdr")
VOLUME_SUFFIXES = (".nii", ".nii.gz", ".hdr", *METAIMAGE_SUFFIXES, *NRRD_SUFFIXES)
OTHER_ARCHIVE_SUFFIXES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
FILE_SUFFIXES = (*VOLUME_SUFFIXES, ".zip", ".dcm")

type VolumeSource = str | os.PathLike[str] | Dataset | Sequence[Dataset] | Volume


def read_volume(source: VolumeSource, series: str | None = None) -> Volume:
    """`series` is the UID to take where there are several. Raises `Refusal`."""
    if isinstance(source, Volume):
        return source
    with refusing_damage():
        if not isinstance(source, str | os.PathLike):
            datasets = [source] if isinstance(source, Dataset) else source
            return assemble([each for dataset in datasets for each in slices_of(Dicom(dataset), dataset)], series)
        path = Path(source)
        if path.is_dir():
            with os.scandir(path):  # a folder that cannot be listed says so
                return _series_volume(path, series)
        if path.name.upper() == "DICOMDIR" or is_zip(path):
            return _series_volume(path, series)
        return _file_volume(path, series)


def _file_volume(path: Path, series: str | None) -> Volume:
    kind, suffix = file_format(path), path.suffix.lower() if path.is_file() else ""
    check_file_size(path)
    if suffix in METAIMAGE_SUFFIXES:
        from lungsdk.readers.metaimage import read_metaimage

        return read_metaimage(path)
    if suffix in NRRD_SUFFIXES:
        from lungsdk.readers.nrrd import read_nrrd

        return read_nrrd(path)
    if kind == "nifti" or (suffix in (".hdr", ".img") and path.with_suffix(".hdr").is_file()):
        from lungsdk.readers.nifti import read_nifti

        return read_nifti(path)
    if kind is None and suffix in OTHER_ARCHIVE_SUFFIXES:
        raise Refusal("unknown_format", "Of archives, only a zip is read, so this one must be unpacked first")
    if kind is None:
        raise Refusal("unknown_format", "The file is empty or damaged, or of another format")
    if kind == "dicom":
        dicom = Dicom.open(path)
        dicom.check_is_image()
        if may_be_ct(dicom):
            return assemble(slices_of(dicom, path), series)
    raise Refusal("wrong_modality", "This image is not CT")


def _series_volume(folder: Path, series: str | None) -> Volume:
    files = list(islice(files_in(folder), MAX_SERIES_FILES + 1))
    if len(files) > MAX_SERIES_FILES:
        raise Refusal("too_large", f"The folder holds more than the limit of {MAX_SERIES_FILES:,} files")
    slices = scan(files)
    if not slices and any(path.name.lower().endswith((*VOLUME_SUFFIXES, ".zip")) for path in files):
        raise Refusal("no_series", "There are no slices here, but a volume file or zip that must be named by itself")
    return assemble(slices, series, len(files))
