"""A batch into a folder, with progress."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lungsdk.api.model import Model
from lungsdk.clinic.results_folder import ResultsFolder
from lungsdk.core.errors import LungSDKError
from lungsdk.core.parallel import map_ahead
from lungsdk.core.result import Result

PROGRESS_SECONDS = 2


def assess_files(model: Model, names: list[str], folder: Path, dicom: bool) -> Iterator[Result]:
    with ResultsFolder(model, folder, dicom) as results:
        start = shown = time.monotonic()
        for done, result in enumerate(map_ahead(results.assess, names, model.task.engine_options.workers), 1):
            yield result
            if results.export_is_due:
                with suppress(LungSDKError):  # the last export will say so, if it still fails
                    results.export()
            if (now := time.monotonic()) - shown > PROGRESS_SECONDS or done == len(names):
                shown, minutes = now, (now - start) / done * (len(names) - done) / 60
                print(
                    f"{done:,} of {len(names):,}{f', about {minutes:.0f} min left' if minutes > 1 else ''}",
                    file=sys.stderr,
                )


def record_results(model: Model, made: Iterable[Result], folder: Path) -> Iterator[Result]:
    with ResultsFolder(model, folder) as results:
        yield from map(results.record, made)
