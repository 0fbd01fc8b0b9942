"""What every task gives to the command line, the node and the Python API."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar

from PIL.Image import Image

from lungsdk.bundle import Bundle
from lungsdk.bundle.engine import EngineOptions, choose_engine
from lungsdk.core.errors import LungSDKError, Refusal
from lungsdk.core.findings import Reason
from lungsdk.core.parallel import map_ahead
from lungsdk.core.result import Result, SourceUids, rounded_score
from lungsdk.evaluation.report import Report
from lungsdk.tables import Row
from lungsdk_runtimes import Tensors


class CaseKind(Enum):
    """What one case is. A folder stands for each image in it, but is itself one series."""

    IMAGE = auto()
    SERIES = auto()
    ARRAY = auto()
    ROW = auto()


@dataclass(frozen=True)
class Assessment[Evidence]:
    """The `result` for a `source`, and the `evidence` that its pictures are drawn from, if it could be read."""

    source: Any
    result: Result
    evidence: Evidence | None = None


class Task[Evidence](ABC):
    """A bundle's graph, with the code before and after it. One task may be used from several threads."""

    name: ClassVar[str]
    case = CaseKind.IMAGE
    options: frozenset[str] = frozenset()  # the keywords of `assess`
    reads_npy = False  # whether a `.npy` file in a folder is an image
    writes_dicom = False

    def __init__(self, bundle: Bundle, engine_options: EngineOptions, threshold: float) -> None:
        self.bundle, self.manifest = bundle, bundle.manifest
        self.engine_options, self.threshold = engine_options, threshold
        self.engine = choose_engine(bundle, engine_options)

    @abstractmethod
    def assess(self, source: Any) -> Assessment[Evidence]:
        """Writes nothing. A case that cannot be assessed gets a result with a reason, not an exception."""

    def render(self, assessment: Assessment[Evidence], dicom: bool) -> dict[str, bytes]:
        """The case's files by name. Raises `Refusal` if what they show turns out to be damaged."""
        return {}

    def preview(self, assessment: Assessment[Evidence]) -> Image | None:
        """The unmarked image, for a page to lay the findings' regions over."""
        return None

    def evaluate(self, data: Path, split: str) -> Report:
        raise LungSDKError("evaluate is for the models of lungsdk's recipes. This one's figures are in its manifest.")

    def cases_in(self, source: Any) -> list[Any]:
        """Where one source, such as a table, holds several cases."""
        return [source]

    def adapt_inputs(self, inputs: Tensors) -> Tensors:
        """Graph inputs that were prepared for another model of this task, as this one takes them."""
        return inputs

    def check_options(self, options: Mapping[str, Any]) -> None:
        if unknown := options.keys() - self.options:
            raise LungSDKError(f"{self.manifest.name} takes no {min(unknown)}.")

    def results(self, sources: Iterable[Any]) -> Iterator[Result]:
        return map_ahead(lambda source: self.assess(source).result, sources, self.engine_options.workers)

    def scored(self, source: Any, score: float, uids: SourceUids | None = None, **fields: Any) -> Result:
        score = rounded_score(score)
        return self._result(source, uids, status="ok", score=score, flagged=score >= self.threshold, **fields)

    def refused(self, source: Any, refusal: Refusal, uids: SourceUids | None = None) -> Result:
        reason = Reason(refusal.code, refusal.message)
        return self._result(source, refusal.source or uids, status=refusal.status, reason=reason)

    def _result(self, source: Any, uids: SourceUids | None, **fields: Any) -> Result:
        choice = self.engine.choice
        return Result(
            input=_name_of(source),
            source=uids,
            model=self.manifest.identity,
            runtime=choice.runtime,
            precision=choice.precision,
            device=choice.device,
            threshold=self.threshold,
            **fields,
        )


def _name_of(source: Any) -> str | None:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return str(source) if isinstance(source, Row) else None
