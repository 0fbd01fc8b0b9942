"""One slice for each place, where a series holds copies of its slices or acquisitions that overlap."""

import hashlib
from collections import Counter
from collections.abc import Callable

import numpy as np

from lungsdk.core.errors import Refusal
from lungsdk.readers.dicom.slices import Hounsfield, Slice

SAME_POSITION_MM = 0.01
EVEN = 1.1  # the longest step over the shortest
NEAR = 0.75  # of an acquisition's step. A slice that is farther from all of its slices fills a hole in it


def without_overlaps(stack: list[Slice], normal: np.ndarray, decode: Callable[[Slice], Hounsfield]) -> list[Slice]:
    """`stack` is in order along `normal`. Rivals within one acquisition are left for the caller to refuse."""
    steps = np.diff(_depths(stack, normal))
    if steps.min() >= SAME_POSITION_MM and steps.max() <= EVEN * steps.min():
        return stack
    return _largest_acquisitions(_without_copies(stack, normal, decode), normal)


def _without_copies(stack: list[Slice], normal: np.ndarray, decode: Callable[[Slice], Hounsfield]) -> list[Slice]:
    sizes = Counter(each.acquisition for each in stack)
    starts = np.flatnonzero(np.diff(_depths(stack, normal)) >= SAME_POSITION_MM) + 1
    kept = []
    for place in np.split(np.arange(len(stack)), starts):
        distinct: dict[bytes, int] = {}
        for index in sorted(place.tolist(), key=lambda index: -sizes[stack[index].acquisition]):
            pixels = decode(stack[index])[:, :].tobytes() if len(place) > 1 else b""
            distinct.setdefault(hashlib.sha256(pixels).digest(), index)
        kept += sorted(distinct.values())
    return [stack[index] for index in kept]


def _largest_acquisitions(stack: list[Slice], normal: np.ndarray) -> list[Slice]:
    """Each stretch goes to the largest acquisition that covers it, so that two breaths are never interleaved."""
    depths = _depths(stack, normal)
    _, acquisitions, sizes = np.unique([each.acquisition for each in stack], return_inverse=True, return_counts=True)
    kept, waiting = np.ones((2, len(stack)), bool)
    for acquisition in np.argsort(-sizes, kind="stable"):
        own = depths[kept & (acquisitions == acquisition)]
        waiting &= acquisitions != acquisition
        rivals = kept & waiting & _covered(depths, own)
        if len(np.unique(depths[rivals])) > len(own) / 2:  # another phase or breath, and nothing says which is meant
            low, high = depths[rivals][[0, -1]]
            raise Refusal("duplicate_slices", f"Several acquisitions of the series cover {low:g} to {high:g} mm")
        kept &= ~rivals
    return [each for each, keep in zip(stack, kept, strict=True) if keep]


def _covered(depths: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Which `depths` lie among the slices at `own`."""
    if not len(own):
        return np.zeros(len(depths), bool)
    reach = max(NEAR * np.median(np.diff(own)) if len(own) > 1 else 0, SAME_POSITION_MM)
    is_near = np.searchsorted(own, depths + reach) > np.searchsorted(own, depths - reach)
    return is_near & (depths > own[0] - SAME_POSITION_MM) & (depths < own[-1] + SAME_POSITION_MM)


def _depths(stack: list[Slice], normal: np.ndarray) -> np.ndarray:
    return np.array([each.origin for each in stack]) @ normal
