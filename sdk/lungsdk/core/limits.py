"""Sizes past which input is refused before it is decoded. Each lies well above real use."""

from lungsdk.core.errors import Refusal

MAX_PIXELS = 64_000_000  # a 43 cm detector at 0.07 mm has 38 million
MAX_FILE_BYTES = 2**31
MAX_INFLATED_BYTES = 2**29
MAX_UNPACKED_BYTES = 2**32
MAX_UPLOAD_BYTES = 2**30
MAX_UPLOADS = 32  # that HTTP has in hand at once
MAX_VOLUME_HEADER_BYTES = 2**16
MAX_SLICES = 4096
MAX_SERIES_FILES = 20_000
MAX_POINTS = 1000
MAX_VOXELS = 2**30
MAX_TABLE_BYTES = 2**28
MAX_POINTS_TABLE_BYTES = 2**22
MAX_POINTS_TABLE_ROWS = 20_000  # LUNA16 lists 1,186 nodules


def check_pixels(rows: int, columns: int) -> None:
    if rows * columns > MAX_PIXELS:
        raise Refusal("too_large", f"The image claims {columns} x {rows} pixels, and the limit is {MAX_PIXELS:,}")
    if min(rows, columns) < 1:
        raise Refusal("corrupt_file", "The image claims to have no pixels")


def check_volume(slices: int, rows: int, columns: int) -> None:
    check_pixels(rows, columns)
    if slices > MAX_SLICES or slices * rows * columns > MAX_VOXELS:
        raise Refusal(
            "too_large",
            f"The volume claims {slices} slices of {columns} x {rows}, "
            f"and the limits are {MAX_SLICES} slices and {MAX_VOXELS:,} voxels",
        )
