"""A trained `CxrNodule` taken up again from its FP32 graph, so that a bundle needs no second copy of its weights."""

from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from lungsdk.bundle import Bundle
from lungsdk.bundle.manifest import ModelInfo
from lungsdk.core.errors import DataError
from lungsdk_compile import run
from lungsdk_compile.source import read_run
from lungsdk_train.cxr.network import LARGE, SMALL, CxrNodule


@dataclass(frozen=True)
class Recovered:
    network: CxrNodule
    model: ModelInfo


def recover(name: str) -> Recovered:
    """`name` is a shipped model, a bundle or a run."""
    model: ModelInfo
    if (Path(name) / run.DESCRIPTION).exists():
        source = read_run(Path(name))
        graph, model = source.graph.graph, source.model
    else:
        bundle = Bundle.open(name)
        graph, model = onnx.load_from_string(bundle.read(run.GRAPH)).graph, bundle.manifest
    constants = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in graph.initializer}
    layers = {
        node.input[1].removesuffix(".weight"): [constants.get(name) for name in node.input[1:]]
        for node in graph.node
        if node.op_type in ("Conv", "Gemm")
    }
    for backbone in (SMALL, LARGE):
        if _load(network := CxrNodule(backbone).eval(), layers):
            return Recovered(network, model)
    raise DataError(f"{name} is not an X-ray detector of this lungsdk's recipes, so training cannot take it up.")


def grown(network: CxrNodule) -> CxrNodule:
    """The large network with the same answers, since its further blocks start by changing nothing."""
    large = CxrNodule(LARGE).eval()
    large.load_state_dict(network.state_dict(), strict=False)
    return large


@torch.no_grad()
def restore_statistics(network: nn.Module, inputs: Tensor) -> None:
    """Give each batch norm the statistics of `inputs` and keep its function, so that training starts without a jolt."""

    def restate(norm: nn.BatchNorm2d, arguments: tuple[Tensor]) -> None:
        assert norm.running_mean is not None and norm.running_var is not None
        variance, mean = torch.var_mean(arguments[0], (0, 2, 3))
        slope = norm.weight / (norm.running_var + norm.eps).sqrt()
        norm.bias.add_(slope * (mean - norm.running_mean))
        norm.weight.copy_(slope * (variance + norm.eps).sqrt())
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance)

    hooks = [each.register_forward_pre_hook(restate) for each in network.modules() if isinstance(each, nn.BatchNorm2d)]
    network.eval()(inputs)
    for hook in hooks:
        hook.remove()


@torch.no_grad()
def _load(network: CxrNodule, layers: dict[str, list[Tensor | None]]) -> bool:
    """False if the graph's `layers` are another network's. The export folded each batch norm into its convolution."""
    modules = {name: each for name, each in network.named_modules() if isinstance(each, nn.Conv2d | nn.Linear)}
    norms = (each for each in network.modules() if isinstance(each, nn.BatchNorm2d))
    if modules.keys() != layers.keys():
        return False
    for name, module in modules.items():
        weight, bias, *_ = *layers[name], None
        if weight is None or weight.shape != module.weight.shape:
            return False
        bias = torch.zeros(len(weight)) if bias is None else bias
        if module.bias is not None:
            module.load_state_dict({"weight": weight, "bias": bias})
            continue
        # Filters of one length all learn at one pace.
        norm, lengths = next(norms), weight.flatten(1).norm(dim=1).clamp(min=1e-8)
        module.weight.copy_(weight / lengths[:, None, None, None])
        norm.load_state_dict({"weight": lengths * (1 + norm.eps) ** 0.5, "bias": bias}, strict=False)
    return True
