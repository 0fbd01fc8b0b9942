"""Assemble slices into one volume by their geometry alone, or say why they are not one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.imaging.volume import Volume
from lungsdk.readers.dicom.instance import Dicom, valid_uid
from lungsdk.readers.dicom.overlaps import SAME_POSITION_MM, without_overlaps
from lungsdk.readers.dicom.slices import Hounsfield, Slice

MIN_SLICES = 3  # fewer are scouts, whatever their header says
GAP = 1.5  # times the usual step
LISTED = 8
TOO_FEW = f"There is no CT series of {MIN_SLICES} or more slices here"


def assemble(slices: list[Slice], series: str | None, files: int = 0) -> Volume:
    """`files` is how many were looked at, if the slices come from a folder."""
    stack = _choose(_stacks(slices), series)
    first = stack[0]
    along_row, down_column = np.reshape(first.orientation, (2, 3))
    normal = np.cross(along_row, down_column)
    if not (abs(np.linalg.norm(normal) - 1) < 0.01 and min(first.spacing) > 0):
        raise Refusal("bad_geometry", "The slices' orientation or pixel spacing cannot be right")
    stack.sort(key=lambda each: normal.dot(each.origin))
    opened = _opener(stack)

    def decode(one: Slice) -> Hounsfield:
        return Hounsfield(opened(one), one.frame)

    def read(indices: Sequence[int]) -> list[Hounsfield]:
        return [decode(stack[index]) for index in indices]

    stack = without_overlaps(stack, normal, decode)
    if len(stack) < MIN_SLICES:
        raise Refusal("no_series", TOO_FEW)
    origins = np.array([each.origin for each in stack])
    _check_positions(stack, origins @ normal)
    is_one_instance = all(each.file is stack[0].file for each in stack)

    steps = np.array([down_column * first.spacing[0], along_row * first.spacing[1]])
    with refusing_damage():
        source = opened(stack[0]).source() | ({} if is_one_instance else {"instance_uid": None})
    thickness = float(np.median([each.thickness for each in stack]))
    return Volume(
        (len(stack), *first.shape),
        origins,
        steps,
        read,
        thickness,
        source,
        max(0, files - (1 if is_one_instance else len(stack))),
        lambda index: (opened(stack[index]).header, stack[index].frame),
    )


def _opener(stack: list[Slice]) -> Callable[[Slice], Dicom]:
    """Every frame of an enhanced instance shares one parsed header."""
    enhanced = {id(each.file): each for each in stack if each.frame}
    shared = {key: _open(each) for key, each in enhanced.items()}
    return lambda one: shared.get(id(one.file)) or _open(one)


def _open(one: Slice) -> Dicom:
    with refusing_damage():
        return Dicom.open(one.file) if isinstance(one.file, Path) else Dicom(one.file)


def _stacks(slices: list[Slice]) -> list[list[Slice]]:
    """Slices of one series, size and direction. Directions are rounded differently from slice to slice."""
    alike: dict[object, list[Slice]] = defaultdict(list)
    for each in slices:
        alike[each.series, each.shape, each.orientation + each.spacing].append(each)
    stacks: dict[object, list[list[Slice]]] = defaultdict(list)
    for group in alike.values():
        one = group[0]
        peers = stacks[one.series, one.shape]
        near = (
            s
            for s in peers[-LISTED:]
            if np.allclose(s[0].orientation + s[0].spacing, one.orientation + one.spacing, atol=1e-3)
        )
        if stack := next(near, None):
            stack += group
        else:
            peers.append(group)
    # Bolus tracking scans one place again and again.
    return [stack for peers in stacks.values() for stack in peers if len({each.origin for each in stack}) >= MIN_SLICES]


def _choose(stacks: list[list[Slice]], series: str | None) -> list[Slice]:
    if not stacks:
        raise Refusal("no_series", TOO_FEW)
    chosen = [stack for stack in stacks if series in (None, stack[0].series)]
    if len(chosen) == 1:
        return chosen[0]
    listing = _listing(
        f"{valid_uid(stack[0].series) or 'no UID'} ({len(stack)} slices, {stack[0].thickness:g} mm thick)"
        for stack in chosen or stacks
    )
    if not chosen:
        raise Refusal("no_series", f"No series has that UID. There are: {listing}")
    if len({stack[0].series for stack in chosen}) == 1:
        raise Refusal("bad_geometry", f"One series holds stacks of different sizes or directions: {listing}")
    raise Refusal("several_series", f"There are {len(chosen)} CT series: {listing}")


def _check_positions(stack: list[Slice], depths: np.ndarray) -> None:
    steps = np.diff(depths)
    if len(twice := np.flatnonzero(steps < SAME_POSITION_MM)):
        places = _listing(f"{depths[at]:g} mm ({_name(stack[at])} and {_name(stack[at + 1])})" for at in twice)
        raise Refusal("duplicate_slices", f"Two slices lie at {places}")
    # A longer step between thicker slices is how the series was scanned. Otherwise something is missing.
    thicknesses = np.array([each.thickness or 1 for each in stack])
    pitches = steps / np.maximum(thicknesses[:-1], thicknesses[1:])
    usual_step, usual_pitch = (np.quantile(values, 0.5, method="lower") for values in (steps, pitches))
    if len(gaps := np.flatnonzero((steps > GAP * usual_step) & (pitches > GAP * usual_pitch))):
        places = _listing(f"{depths[at]:g} and {depths[at + 1]:g} mm" for at in gaps)
        raise Refusal("missing_slices", f"Slices are {usual_step:.3g} mm apart, but there is none between {places}")


def _listing(items: Iterable[str]) -> str:
    listed = list(items)
    return "; ".join(listed[:LISTED]) + (f"; and {len(listed) - LISTED} more" if len(listed) > LISTED else "")


def _name(one: Slice) -> str:
    return ascii(one.file.name) if isinstance(one.file, Path) else f"frame {one.frame + 1}"
