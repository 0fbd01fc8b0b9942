"""Find the INT8 form that drifts least. Only calibration cases are searched on, so the gate stays a fair test."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import onnx

from lungsdk.bundle.manifest import Trial
from lungsdk_compile.gate import MAX_DRIFT_P95, drifts
from lungsdk_compile.quantise import Quantiser
from lungsdk_compile.run import each_case
from lungsdk_compile.source import Source
from lungsdk_runtimes import Tensors, open_session

# Each candidate range covers the extreme of this share of the cases. Lesions are the extremes, so percentiles
# over all values, which are mostly background, would clip exactly what matters.
COVERED_SHARES = (1.0, 0.9, 0.5)
MOST_IN_FLOAT = 0.5  # of the layers; past it, INT8 saves too little to be worth its drift
MOST_GROUPS = 16  # a deep network's layers are searched in runs, or the search would take an hour
MARGIN = 0.7


class Candidate(NamedTuple):
    graph: onnx.ModelProto
    in_float: list[str]
    drift: float  # root mean square, on the calibration cases


class Search:
    def __init__(self, source: Source, quantiser: Quantiser, symmetric: bool) -> None:
        self._source, self._quantiser, self._symmetric = source, quantiser, symmetric
        self._reference = self._outputs(source.graph)

    @cached_property
    def all_int8(self) -> Candidate:
        return self._best_ranges([])

    def fewest_in_float(self, failed: Trial) -> Candidate | None:
        """Leave layers in float, the most harmful first, until the drift has fallen by enough to undo `failed`."""
        needed = MARGIN * min(1, MAX_DRIFT_P95 / max(failed.drift_p95, 1e-9)) * self.all_int8.drift
        layers = list(self._quantiser.layers)
        groups = [part.tolist() for part in np.array_split(layers, min(len(layers), MOST_GROUPS))]
        # Each group is tried alone in INT8. Freed one at a time, two that share a bad tensor would both look harmless.
        groups.sort(key=lambda group: -self._try(1.0, [other for other in layers if other not in group]).drift)
        counts = range(1, int(len(groups) * MOST_IN_FLOAT) + 1)
        candidates = (self._best_ranges([layer for group in groups[:count] for layer in group]) for count in counts)
        return next((candidate for candidate in candidates if candidate.drift <= needed), None)

    def _best_ranges(self, in_float: list[str]) -> Candidate:
        return min((self._try(share, in_float) for share in COVERED_SHARES), key=lambda candidate: candidate.drift)

    def _try(self, covered: float, in_float: list[str]) -> Candidate:
        graph = self._quantiser.graph(covered, self._symmetric, in_float)
        return Candidate(
            graph, in_float, float(np.sqrt(np.square(drifts(self._outputs(graph), self._reference)).mean()))
        )

    def _outputs(self, graph: onnx.ModelProto) -> Tensors:
        return each_case(open_session("onnxruntime", graph.SerializeToString()), self._source.calibration.inputs)
