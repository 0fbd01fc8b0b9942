"""A batch into a folder, with progress."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lungsdk.clinic.desk import Desk
from lungsdk.errors import LungSDKError
from lungsdk.model import Model
from lungsdk.result import Result

PROGRESS_SECONDS = 2


def assess_files(model: Model, names: list[str], folder: Path, dicom: bool) -> Iterator[Result]:
    with Desk(model, folder, dicom) as desk:
        start = shown = time.monotonic()
        for done, result in enumerate(model.each(desk.assess, names), 1):
            yield result
            if desk.export_is_due:
                with suppress(LungSDKError):  # the last export will say so, if it still fails
                    desk.export()
            if (now := time.monotonic()) - shown > PROGRESS_SECONDS or done == len(names):
                shown, minutes = now, (now - start) / done * (len(names) - done) / 60
                print(
                    f"{done:,} of {len(names):,}{f', about {minutes:.0f} min left' if minutes > 1 else ''}",
                    file=sys.stderr,
                )


def record_results(model: Model, results: Iterable[Result], folder: Path) -> Iterator[Result]:
    with Desk(model, folder) as desk:
        yield from map(desk.record, results)
