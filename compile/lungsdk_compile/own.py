"""A user's own classifier as a `Source`: a torch module, a fitted estimator, or the first feeding the second."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lungsdk.bundle.manifest import ModelInfo
from lungsdk.core.errors import CompileError
from lungsdk.tasks.classification import Classification
from lungsdk_compile.estimators.support import check_supported
from lungsdk_compile.export import as_session
from lungsdk_compile.head import with_head
from lungsdk_compile.run import Cases, gated_outputs
from lungsdk_compile.source import Source


class _Named(nn.Module):
    """A backbone's features, or without a head the probabilities from its logits."""

    def __init__(self, network: nn.Module, has_head: bool) -> None:
        super().__init__()
        self.network, self.has_head = copy.deepcopy(network).cpu().float().eval(), has_head

    def forward(self, input: Tensor) -> dict[str, Tensor]:
        values = self.network(input).unsqueeze(-1).flatten(1)
        if not self.has_head:
            values = torch.cat([-values, values], 1).sigmoid() if values.shape[1] == 1 else values.softmax(1)
        return {"values": values}


def own_source(
    model: Any,
    head: Any,
    calibration: Any,
    validation: tuple[Any, Any],
    labels: Sequence[Any] | None,
    positive: Sequence[Any] | None,
    name: str,
    threshold: float,
) -> Source:
    network, estimator = (
        (_Named(model, head is not None).eval(), head) if isinstance(model, nn.Module) else (None, model)
    )
    if network is None and head is not None:
        raise CompileError("`head` goes with a torch module. Join scikit-learn steps in a Pipeline.")
    fitting, held_out = _inputs(calibration), _inputs(validation[0])
    if fitting.shape[1:] != held_out.shape[1:] or len(held_out) != len(validation[1]):
        raise CompileError("Calibration and validation cases must have one shape, and each validation case a label.")
    if network and not {case.tobytes() for case in held_out} - {case.tobytes() for case in fitting}:
        raise CompileError("The validation cases must differ from the calibration cases, or the gate proves nothing.")
    known = {"input": fitting.mean(0, keepdims=True)}  # a mean, so that the bundle holds no one's case
    used_as = np.float32 if network or np.asarray(calibration).dtype == np.float32 else np.float64

    if estimator is not None:
        check_supported(estimator)
    classes = list(
        range(as_session(network)(known)["values"].shape[1]) if network and estimator is None else estimator.classes_
    )
    names = [str(label) for label in (classes if labels is None else labels)]
    flagging = np.isin(names, names[1:] if positive is None else [str(label) for label in positive])
    truth = _label_numbers(validation[1], classes, names)
    if len(set(flagging[truth])) < 2:
        raise CompileError("The validation cases must include positive and other labels.")
    graph, original = with_head(network, estimator, known, flagging, used_as)
    gated = Cases({"input": held_out}, flagging[truth], np.arange(len(held_out)).astype(str))
    return Source(
        graph=graph,
        reference=gated_outputs(original, gated),
        model=ModelInfo(
            name=name, task=Classification.name, labels=names, threshold=threshold, operating_points=[], data=[]
        ),
        quantised=[""],
        known_inputs=known,
        known_outputs=["classes"],
        calibration=Cases({"input": fitting}, np.zeros(len(fitting), bool), np.arange(len(fitting)).astype(str)),
        validation=gated,
    )


def _inputs(cases: Any) -> np.ndarray:
    array = np.ascontiguousarray(cases, np.float32)
    if array.ndim < 2 or len(array) < 2 or not np.isfinite(array).all():
        raise CompileError("Give two or more cases of finite numbers, one in each row.")
    return array


def _label_numbers(given: Any, classes: list[Any], names: list[str]) -> list[int]:
    if len(set(names)) != len(classes):
        raise CompileError(f"The model has {len(classes)} classes, so `labels` needs that many different names.")
    number = {label: index for labels in (names, classes) for index, label in enumerate(labels)}
    if unknown := set(np.asarray(given).tolist()) - set(number):
        raise CompileError(f"The validation label {unknown.pop()!r} is not one of {', '.join(names)}.")
    return [number[label] for label in np.asarray(given).tolist()]
