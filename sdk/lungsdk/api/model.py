"""A loaded model: a task, with the calls that users make."""

import importlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lungsdk.bundle import Bundle
from lungsdk.bundle.engine import Engine, EngineOptions
from lungsdk.core.errors import BundleError, LungSDKError, Refusal, as_refusal, needing_extra
from lungsdk.core.files import write_whole
from lungsdk.core.parallel import map_ahead
from lungsdk.core.result import Result
from lungsdk.tasks import TASKS
from lungsdk.tasks.base import Assessment, Task


class Model:
    """Made by `lungsdk.load`. One model may be used from several threads."""

    def __init__(self, task: Task[Any]) -> None:
        self.task = task

    def __str__(self) -> str:
        manifest = self.task.manifest
        return f"{manifest.name} {manifest.version}, {self.engine.choice}, threshold {self.threshold}"

    @property
    def bundle(self) -> Bundle:
        return self.task.bundle

    @property
    def path(self) -> Path:
        return self.bundle.path

    @property
    def engine(self) -> Engine:
        return self.task.engine

    @property
    def runtime(self) -> str:
        return self.engine.choice.runtime

    @property
    def precision(self) -> str:
        return self.engine.choice.precision

    @property
    def threshold(self) -> float:
        return self.task.threshold

    def predict(
        self, source: Any, *, out: str | os.PathLike[str] | None = None, dicom: bool = False, **options: Any
    ) -> Result:
        """Assess one case. A case that cannot be assessed gives a result with a reason, not an exception.

        A film is a path, a pydicom Dataset, or an array (rows, columns[, channels]) with bones white. CT is a folder,
        a file, Datasets or a `Volume`, with the options `at` (points in LPS, mm) and `series` (a UID).

        With `out`, the case's pictures are written to that folder, and named in `result.files`. With `dicom` too, a
        DICOM input gets its DICOM results there.
        """
        options = {name: value for name, value in options.items() if value is not None}
        self.task.check_options(options)
        if dicom:
            if out is None:
                raise LungSDKError("DICOM results need a folder. Give out= too.")
            self.check_writes_dicom()
        assessment = self.assess(source, **options)
        if out is None:
            return assessment.result
        assessment, files = self.render(assessment, dicom)
        return save(assessment.result, files, Path(out))

    def predict_many(self, sources: Iterable[Any], **options: Any) -> Iterator[Result]:
        """`predict` for each source, in order, reading a few ahead. A clinical table stands for each of its rows."""
        if isinstance(sources, str | os.PathLike):
            raise TypeError("predict_many takes several sources. Use predict for one.")
        cases = (case for source in sources for case in self.task.cases_in(source))
        return map_ahead(partial(self.predict, **options), cases, self.task.engine_options.workers)

    def assess(self, source: Any, **options: Any) -> Assessment[Any]:
        """The task's own, with any fault that it did not foresee as this case's reason."""
        try:
            return self.task.assess(source, **options)
        except LungSDKError:
            raise
        except Exception as error:
            return Assessment(source, self.task.refused(source, as_refusal(error)))

    def render(self, assessment: Assessment[Any], dicom: bool) -> tuple[Assessment[Any], dict[str, bytes]]:
        """The case's files, and the assessment that they show.

        Pictures need more of a file than a score does, so damage may still refuse the case. A header that makes no
        DICOM results costs the case only those.
        """
        try:
            return assessment, self.task.render(assessment, dicom)
        except Exception as error:
            if dicom and not isinstance(error, Refusal):
                return self.render(assessment, dicom=False)
            source, uids = assessment.source, assessment.result.source
            refused = Assessment[Any](source, self.task.refused(source, as_refusal(error), uids))
            return self.render(refused, dicom) if assessment.evidence is not None else (refused, {})

    def check_writes_dicom(self) -> None:
        if not self.task.writes_dicom:
            raise LungSDKError("DICOM results need a model such as cxr-nodule or ct-nodule.")
        with needing_extra("dicom", "Writing DICOM results"):
            importlib.import_module("lungsdk.writers.dicom")


type Starter = Callable[[EngineOptions], Model]


def prepare(model: str | os.PathLike[str], threshold: float | None) -> Starter:
    """Open and check a bundle. What is returned starts its engine, and can be sent to another process."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise LungSDKError(f"The threshold must lie between 0 and 1, not {threshold}.")
    bundle = Bundle.open(model)
    task = bundle.manifest.task
    if task not in TASKS:
        raise BundleError(f"The bundle {bundle.path} is for {task!r}, which this lungsdk cannot run. Upgrade lungsdk.")
    return partial(_start, TASKS[task], bundle, float(bundle.manifest.threshold if threshold is None else threshold))


def _start(task: type[Task[Any]], bundle: Bundle, threshold: float, options: EngineOptions) -> Model:
    return Model(task(bundle, options, threshold))


def save(result: Result, files: dict[str, bytes], folder: Path) -> Result:
    return replace(result, files=[str(write_whole(folder / name, data)) for name, data in files.items()])
