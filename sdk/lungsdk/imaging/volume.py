"""A CT volume: where each slice lies in the patient, and HU at any position. Slices are read when first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from lungsdk.core.errors import Refusal
from lungsdk.core.limits import check_volume

MAX_SLICE_DRIFT = 0.75  # sine of the steepest gantry tilt


class Plane(Protocol):
    """A slice in HU, as an array or as anything that gives parts of one."""

    def __getitem__(self, part: tuple[slice, slice], /) -> np.ndarray: ...


@dataclass
class Volume:
    """Positions are x, y, z in patient coordinates (LPS, mm), and indices are slice, row, column.

    Each slice has its own origin, so gantry tilt and uneven spacing need no special case.
    """

    shape: tuple[int, int, int]
    origins: np.ndarray  # (slices, 3): each slice's first pixel, in order along the stack
    steps: np.ndarray  # (2, 3): the move to the next row, and to the next column
    read: Callable[[Sequence[int]], Sequence[Plane]]  # these slices
    thickness: float = 0.0  # as stated, if it is
    source: dict[str, str | None] | None = None
    set_aside: int = 0  # files of its folder that are not its slices
    header: Callable[[int], tuple[Any, int]] | None = None  # a slice's DICOM data set, and its frame there
    _slices: dict[int, Plane] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        check_volume(*self.shape)
        if self.shape[0] < 2:
            raise Refusal("no_series", "There is only one slice")
        normal, along = np.cross(*self.steps), self.origins[-1] - self.origins[0]
        lengths = np.linalg.norm(normal) * np.linalg.norm(along)
        if not (np.isfinite(self.origins).all() and abs(normal @ along) > lengths * np.sqrt(1 - MAX_SLICE_DRIFT**2)):
            raise Refusal("bad_geometry", "The slices' positions and directions do not make a volume")
        self._normal = normal / np.linalg.norm(normal) * np.sign(normal @ along)
        self._depths = self.origins @ self._normal
        self._to_pixels = np.linalg.pinv(self.steps).T

    @classmethod
    def from_array(
        cls,
        hu: np.ndarray,
        *,
        spacing: Sequence[float],
        origin: Sequence[float] = (0, 0, 0),
        direction: Sequence[Sequence[float]] = ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    ) -> "Volume":
        """`hu` is (slices, rows, columns). As in ITK, `spacing` is for (columns, rows, slices), the columns of
        `direction` are those three axes, and `origin` is the first voxel's position."""
        if hu.ndim != 3 or hu.dtype.kind not in "iuf":
            raise Refusal("invalid_array", f"An array of {hu.dtype} shaped {hu.shape} is not a volume")
        return cls.from_voxels(hu, np.column_stack([np.array(direction) * spacing, origin]))

    @classmethod
    def from_affine(
        cls,
        shape: Sequence[int],
        affine: np.ndarray,
        read: Callable[[Sequence[int]], Sequence[Plane]],
    ) -> "Volume":
        """`affine` (3, 4) takes (column, row, slice, 1) to a position."""
        slices, rows, columns = shape
        check_volume(slices, rows, columns)
        return cls(
            (slices, rows, columns), affine[:, 3] + np.outer(range(slices), affine[:, 2]), affine.T[[1, 0]], read
        )

    @classmethod
    def from_voxels(cls, hu: np.ndarray, affine: np.ndarray) -> "Volume":
        return cls.from_affine(hu.shape, affine, lambda indices: [hu[index] for index in indices])

    @property
    def affine(self) -> np.ndarray:
        """(3, 4), for evenly spaced slices from the first to the last."""
        step = (self.origins[-1] - self.origins[0]) / (self.shape[0] - 1)
        return np.column_stack([self.steps[1], self.steps[0], step, self.origins[0]])

    def indices(self, points: np.ndarray) -> np.ndarray:
        """Positions (3, ...) as fractional indices. The slice index stops at the first and last slice."""
        flat = points.reshape(3, -1)
        slices = np.interp(np.einsum("i,in", self._normal, flat), self._depths, range(self.shape[0]))
        pixels = np.einsum("ai,in", self._to_pixels, flat)  # not @, whose threads would spin on the network's cores
        for axis, drift in zip(pixels, self._to_pixels @ self.origins.T, strict=True):
            axis -= np.interp(slices, range(self.shape[0]), drift) if np.ptp(drift) > 1e-3 else drift[0]
        return np.vstack([slices, pixels]).reshape(points.shape)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Whether each position (3, ...) lies within half a voxel of the volume."""
        depth, gaps = points.T @ self._normal, np.diff(self._depths)
        pixels = self.indices(points)[1:].T
        between = (depth >= self._depths[0] - gaps[0] / 2) & (depth <= self._depths[-1] + gaps[-1] / 2)
        return between & ((pixels >= -0.5) & (pixels <= np.array(self.shape[1:]) - 0.5)).all(-1)

    def coarseness(self, point: np.ndarray) -> float:
        """The widest of the slice thickness, the gap between slices at `point`, and a pixel, in mm."""
        gap = np.diff(self._depths)[min(int(self.indices(point)[0]), self.shape[0] - 2)]
        return float(max(self.thickness, gap, *np.linalg.norm(self.steps, axis=1)))

    def block(self, slices: slice, rows: slice = slice(None), columns: slice = slice(None)) -> np.ndarray:
        """These voxels in HU, as float32."""
        wanted = range(self.shape[0])[slices]
        if missing := [index for index in wanted if index not in self._slices]:
            self._slices.update(zip(missing, self.read(missing), strict=True))
        block = np.stack([self._slices[index][rows, columns] for index in wanted], dtype=np.float32)
        if not np.isfinite(block).all():
            raise Refusal("corrupt_file", "The volume holds values that are not finite")
        return block

    def sample(self, points: np.ndarray) -> np.ndarray:
        """HU at positions (3, ...). Past an edge, the edge's value goes on."""
        indices = self.indices(points).astype(np.float32)
        axes, last = tuple(range(1, indices.ndim)), np.array(self.shape) - 1
        low = np.floor(indices.min(axes)).clip(0, last).astype(int)
        high = np.ceil(indices.max(axes)).clip(0, last).astype(int) + 1
        block = self.block(*map(slice, low, high))
        return interpolate(block, (indices.T - low.astype(np.float32)).T)


def interpolate(block: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Trilinear values of `block` at fractional `indices` (3, ...), which are held to its edges."""
    padded = np.pad(block, ((0, 1),) * 3, "edge")
    flat, strides = padded.ravel(), (padded[0].size, padded.shape[2], 1)
    held = [axis.clip(0, size - 1) for axis, size in zip(indices, block.shape, strict=True)]
    first = sum(axis.astype(np.intp) * stride for axis, stride in zip(held, strides, strict=True))
    values = [flat[z + y + x :].take(first) for z in (0, strides[0]) for y in (0, strides[1]) for x in (0, 1)]
    for axis in reversed(held):
        share = axis - np.floor(axis)
        values = [near + (far - near) * share for near, far in zip(values[::2], values[1::2], strict=True)]
    return values[0]
