"""One picture under two labels, which would make every figure wrong."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

from lungsdk.core.errors import DataError
from lungsdk.core.identity import sha256


def check_one_label(cases: Iterable[tuple[Path, Hashable, float]], content: Callable[[Path], bytes]) -> None:
    """`cases` are paths, labels and scores. Copies score alike, so only ties have their `content` read again."""
    ties = defaultdict(list)
    for path, label, score in cases:
        ties[score].append((path, label))
    for tie in ties.values():
        first: dict[str, tuple[Path, Hashable]] = {}
        for path, label in tie if len({label for _, label in tie}) > 1 else ():
            other, other_label = first.setdefault(sha256(content(path)), (path, label))
            if other_label != label:
                raise DataError(
                    f"{other} and {path} are the same picture, with the labels {other_label} and {label}. "
                    "Remove the one whose label is wrong."
                )
