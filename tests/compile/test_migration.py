"""Runs of format 1 that hold the shipped recipes' networks, in each form that a release trained."""

import json
import zlib

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from lungsdk_compile import run
from lungsdk_compile.source import read_run
from lungsdk_runtimes import open_session
from lungsdk_train.cxr.phantom import phantom
from lungsdk_train.format1 import NETWORKS

CXR, CT = "lungsdk_train.cxr.network:CxrNodule", "lungsdk_train.ct.network:CtNodule"
TASKS = {CXR: "cxr-detection", CT: "ct-nodule"}


def seeded_weights(network):
    """By name alone, so that a network gets the same ones in any release that gives it the same layers."""
    weights = {}
    for name, tensor in network.state_dict().items():
        noise = np.random.default_rng(zlib.crc32(name.encode())).normal(size=tensor.shape)
        values = noise / np.sqrt(tensor[0].numel()) if tensor.ndim > 1 else 1 + 0.1 * noise
        weights[name] = torch.tensor(values - name.endswith(("bias", "mean"))).to(tensor.dtype)
    return weights


def drawn_case(side):
    if side:
        return {"film": phantom(side, [(0.3, 0.4, 0.04, 0.25)])[None, None]}
    ball = np.linalg.norm(np.indices((32,) * 3) - 15.5, axis=0) < 6
    return {"window": (0.1 + 0.7 * ball[None, None]).astype("f4"), "fineness": np.ones((1, 1), "f4")}


def summary(outputs):
    return [float((outputs[name] ** 2).mean()) for name in sorted(outputs)]


# The mean square of each output, from lungsdk 0.4.0's own classes.
EARLIER = [
    (CT, {}, None, [0.13861, 0.24004, 0.51952]),
    (CT, {"refined": True, "edges": True, "verifiers": 5}, None, [0.0, 0.24004, 0.51952]),
    (CXR, {}, 384, [0.4245, 0.04141, 0.85773, 0.67176]),
    (CXR, {"pooled": True, "banded": True}, 192, [0.28892, 0.04137, 0.76931, 0.64402]),
    (CXR, {"pooled": True, "layered": True}, 288, [0.27949, 0.0414, 0.72737, 0.68438]),
]


def write_run(folder, network, arguments, side):
    save_file(seeded_weights(NETWORKS[network](**arguments)), folder / run.WEIGHTS)
    for name in (run.CALIBRATION, run.VALIDATION, run.KNOWN):
        np.savez(folder / name, positive=[True], names=["drawn"], **drawn_case(side))
    model = {
        "name": "old",
        "task": TASKS[network],
        "labels": ["a"],
        "threshold": 0.5,
        "operating_points": [],
        "data": [],
    }
    stored = {"format_version": 1, "model": model, "training": {}, "network": network, "quantised": [], "reference": {}}
    (folder / run.DESCRIPTION).write_text(json.dumps(stored | ({"arguments": arguments} if arguments else {})))


@pytest.mark.slow
@pytest.mark.parametrize(("network", "arguments", "side", "expected"), EARLIER)
def test_an_earlier_run_gives_the_graph_that_it_gave_then(tmp_path, network, arguments, side, expected):
    write_run(tmp_path, network, arguments, side)
    source = read_run(tmp_path)
    outputs = open_session("onnxruntime", source.graph.SerializeToString())(drawn_case(side))
    assert summary(outputs) == pytest.approx(expected, abs=2e-4)
    assert source.reference["score"] == pytest.approx(outputs["score"], abs=1e-4)
    assert source.model.settings


def test_a_run_that_names_other_code_is_refused(tmp_path, cli):
    write_run(tmp_path, CT, {}, None)
    (tmp_path / run.DESCRIPTION).write_text((tmp_path / run.DESCRIPTION).read_text().replace(CT, "os:getcwd"))
    status, _, err = cli("compile", tmp_path, "--out", tmp_path / "bundle")
    assert (status, "not one of lungsdk's" in err) == (2, True)
