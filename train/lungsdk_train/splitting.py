"""The one splitter. A group is a patient together with anyone whose picture or row is a duplicate of theirs."""

import sys
import warnings
from collections import Counter
from collections.abc import Hashable, Sequence

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.model_selection import StratifiedGroupKFold

from lungsdk.core.errors import DataError
from lungsdk.datasets.labelled_set import SPLITS

THUMBNAIL = 32
SAME_PICTURE = 0.011  # between thumbnails; a real picture that is shrunk and saved as JPEG moves by up to 0.009
TEST_PARTS, VAL_PARTS = 5, 7  # a fifth is tested on, and a seventh of the rest watched


def grouped(patients: Sequence[Hashable], cases: Sequence[np.ndarray | None]) -> np.ndarray:
    """A group number for each case. A case is a thumbnail, a row of numbers, or None if it was not read."""
    first: dict[Hashable, int] = {}
    links = [(index, first.setdefault(("patient", patient), index)) for index, patient in enumerate(patients)]
    copies = [
        (index, first.setdefault(case.tobytes(), index))
        for index, case in enumerate(cases)
        if case is not None and case.ndim == 1
    ]
    copies += _same_pictures({index: case for index, case in enumerate(cases) if case is not None and case.ndim == 2})
    if shared := {max(pair) for pair in copies if patients[pair[0]] != patients[pair[1]]}:
        print(f"{len(shared)} cases repeat another patient's. Each stays on that patient's side.", file=sys.stderr)
    pairs = np.transpose(links + copies)
    return connected_components(coo_matrix((np.ones(pairs.shape[1]), pairs), (len(patients),) * 2), False)[1]


def kept_together(splits: Sequence[str], groups: np.ndarray) -> list[str]:
    """A group that the data puts on two sides goes to the later, so that no test case is ever learnt from."""
    latest = np.zeros(groups.max() + 1, int)
    np.maximum.at(latest, groups, [SPLITS.index(split) for split in splits])
    return [SPLITS[number] for number in latest[groups]]


def hold_out(
    stated: Sequence[str] | None, labels: Sequence[Hashable], groups: np.ndarray, seed: int, with_test: bool = True
) -> list[str]:
    """The splits that the data states, with whichever of `test` and `val` it lacks taken from `train`."""
    splits = np.array(kept_together(stated, groups) if stated else ["train"] * len(groups))
    for split, parts in (("test", TEST_PARTS), ("val", VAL_PARTS)):
        if split not in splits and (with_test or split == "val"):
            splits[held_back(np.flatnonzero(splits == "train"), labels, groups, parts, seed)] = split
    return splits.tolist()


def held_back(cases: np.ndarray, labels: Sequence[Hashable], groups: np.ndarray, parts: int, seed: int) -> np.ndarray:
    """About one in `parts` of `cases`, or more where fewer groups than that have the rarest label."""
    rarest = min(Counter(label for label, _ in {(labels[case], groups[case]) for case in cases}).values(), default=0)
    options = folds(cases, labels, groups, max(2, min(parts, rarest)), seed)
    return max(options, key=lambda fold: len({labels[case] for case in fold}))


def folds(cases: np.ndarray, labels: Sequence[Hashable], groups: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """`cases` dealt into `count` folds by group, each with about the same mix of labels."""
    names = [str(labels[case]) for case in cases]
    if len(set(groups[cases])) < count or max(Counter(names).values()) < count:
        raise DataError(f"There are too few patients ({len(set(groups[cases]))}) to split {count} ways.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a rare label missing from a fold is no fault
        dealt = StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(cases, names, groups[cases])
        return [cases[inside] for _, inside in dealt if len(inside)]


def thinned(kinds: Sequence[Hashable], most: int) -> list[int]:
    if len(kinds) > most:
        print(f"Taking {most:,} of {len(kinds):,} cases. --most-films sets the number.", file=sys.stderr)
    return in_turn(kinds, most)


def in_turn(kinds: Sequence[Hashable], most: int) -> list[int]:
    """At most `most` cases, taking from each kind in turn, so that the rare kinds stay whole."""
    taken, turns = Counter[Hashable](), []
    for index in np.random.default_rng(0).permutation(len(kinds)).tolist():
        taken[kinds[index]] += 1
        turns.append((taken[kinds[index]], index))
    return sorted(index for _, index in sorted(turns)[:most])


def thumbnail(picture: np.ndarray) -> np.ndarray:
    """The same, near enough, for a picture at any size, brightness or compression. Its length is 1."""
    small = cv2.resize(picture.astype(np.float32), (THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA)
    return (small - small.mean()) / (THUMBNAIL * small.std() + 1e-9)


def _same_pictures(thumbnails: dict[int, np.ndarray]) -> list[tuple[int, int]]:
    if not thumbnails:
        return []
    # A few cosine terms never lie further apart than the thumbnails do, and a tree finds neighbours among few quickly.
    near = KDTree([cv2.dct(each)[:3, :4].ravel() for each in thumbnails.values()]).query_pairs(SAME_PICTURE)
    index = list(thumbnails)
    pairs = ((index[one], index[other]) for one, other in near)
    return [(one, other) for one, other in pairs if np.linalg.norm(thumbnails[one] - thumbnails[other]) < SAME_PICTURE]
