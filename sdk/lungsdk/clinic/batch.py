"""A batch into a folder."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lungsdk.clinic.case import Case
from lungsdk.clinic.examining import Examined
from lungsdk.clinic.filing import file_result, recall
from lungsdk.clinic.results_folder import ResultsFolder, file_key, source_key
from lungsdk.core.errors import LungSDKError
from lungsdk.core.parallel import map_ahead
from lungsdk.core.result import Result


def assess_files(folder: ResultsFolder, names: Iterable[str]) -> Iterator[Result]:
    """A file whose result still holds is not assessed again."""

    def examine(name: str) -> tuple[str, str, Examined | Case]:
        key = file_key(name)
        return name, key, folder.examine_file(name, key)

    for name, key, examined in map_ahead(examine, names, folder.worker.threads):
        if isinstance(examined, Examined):
            result = file_result(folder.store, examined, key).restored(name, folder.path)
        else:
            result = examined.restored(name, folder.path)
            recall(folder.store, replace(examined, result=result.to_dict()))
        yield result
        _export_if_due(folder)


def assess_sources(
    folder: ResultsFolder, sources: Iterable[Any], options: dict[str, Any], amend: Callable[[Result], Result]
) -> Iterator[Result]:
    """Series, rows, or images that need more than their file. `amend` may add to each result before it is filed."""
    for examined in map_ahead(lambda source: folder.examine_source(source, options), sources, folder.worker.threads):
        result = amend(examined.result)
        case = file_result(folder.store, replace(examined, result=result), source_key(result))
        yield case.restored(result.input, folder.path)
        _export_if_due(folder)


def _export_if_due(folder: ResultsFolder) -> None:
    if folder.export_is_due:
        with suppress(LungSDKError):  # the last export will say so, if it still fails
            folder.export()
