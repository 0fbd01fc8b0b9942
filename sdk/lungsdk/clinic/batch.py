"""A batch into a folder, with progress."""

import sys
import time
from collections.abc import Iterable, Iterator

from lungsdk.clinic.desk import Desk
from lungsdk.result import Result

PROGRESS_SECONDS = 2


def assess_files(desk: Desk, names: Iterable[str]) -> Iterator[Result]:
    listed = list(names)
    with desk:
        start = shown = time.monotonic()
        for done, result in enumerate(desk.model.each(desk.assess, listed), 1):
            yield result
            desk.export()
            if (now := time.monotonic()) - shown > PROGRESS_SECONDS or done == len(listed):
                shown, minutes = now, (now - start) / done * (len(listed) - done) / 60
                print(
                    f"{done:,} of {len(listed):,}{f', about {minutes:.0f} min left' if minutes > 1 else ''}",
                    file=sys.stderr,
                )


def record_results(desk: Desk, results: Iterable[Result]) -> Iterator[Result]:
    with desk:
        yield from map(desk.record, results)
