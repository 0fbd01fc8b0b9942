"""Users' own models through the whole compiler: targets, the search for float layers, and safe writing."""

import json
import re

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import lungsdk
from lungsdk.bundle import Bundle
from lungsdk_compile import TARGETS, CompileError, compile_model
from support.common import ENGINES, code

LABELS = np.array(["clear", "faint", "dense"])


def pictures(count, seed):
    """Noise around one of three brightnesses."""
    rng = np.random.default_rng(seed)
    kinds = np.arange(count) % 3
    return (rng.normal(0, 0.3, (count, 3, 12, 12)) + kinds[:, None, None, None]).astype(np.float32), LABELS[kinds]


def backbone():
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 8, 3, groups=8), nn.ReLU()]
    layers += [nn.Conv2d(8, 8, 1), nn.ReLU(), nn.Conv2d(8, 8, 3, 2), nn.ReLU()]
    for convolution in layers[::2]:  # averaging filters, so that brightness reaches every feature
        nn.init.uniform_(convolution.weight, 0, 2 / convolution.weight[0].numel())
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


@torch.no_grad()
def with_an_outlier(network, index):
    """The same function, but one channel after the convolution at `index` is too large to share a range."""
    network[index].weight[0] *= 3000
    network[index].bias[0] = (network[index].bias[0] + 1) * 3000
    following = network[index + 2]
    (following.weight[0] if following.groups > 1 else following.weight[:, 0]).div_(3000)
    return network


def compile_hybrid(network, out, **options):
    calibration, labels = pictures(60, 0)
    features = network(torch.from_numpy(calibration)).detach().numpy()
    head = make_pipeline(StandardScaler(), LogisticRegression(C=0.3)).fit(features, labels)
    return head, compile_model(
        network, out, head=head, calibration=calibration, validation=pictures(90, 1), positive=["dense"], **options
    )


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    return compile_hybrid(backbone(), tmp_path_factory.mktemp("hybrid") / "bundle")


def test_every_target_is_made_and_reported(hybrid):
    _, compiled = hybrid
    assert {path.name for path in compiled.path.iterdir()} > {name for files in TARGETS.values() for name in files}
    assert all(name in compiled.report for name in TARGETS)
    assert "FAILED" not in compiled.report
    assert Image.open(compiled.path / "report.png").width > 800


@pytest.mark.parametrize("runtime", ENGINES)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 2e-4), ("int8", 0.04)])
def test_a_backbone_and_its_head_are_one_graph(hybrid, runtime, precision, tolerance):
    head, compiled = hybrid
    model, (cases, _) = lungsdk.load(compiled.path, runtime=runtime, precision=precision), pictures(6, 2)
    for result, expected in zip(
        model.predict_many(cases), head.predict_proba(backbone()(torch.from_numpy(cases)).detach()), strict=True
    ):
        assert result.classes == pytest.approx(dict(zip(head.classes_, expected, strict=True)), abs=tolerance)
        assert result.score == result.classes["dense"]


@pytest.mark.parametrize("name", ["model.int8.onnx", "tensorrt.int8.onnx"])
def test_the_backbone_is_int8_and_the_head_is_float(hybrid, name):
    graph = onnx.load(hybrid[1].path / name).graph
    quantised = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    assert all(quantised >= set(node.input[:2]) for node in graph.node if node.op_type == "Conv")
    assert not any(quantised & set(node.input) for node in graph.node if node.name.startswith("head/"))


def test_a_classifier_checks_its_input(hybrid, cli, tmp_path):
    model, (cases, _) = lungsdk.load(hybrid[1].path), pictures(3, 2)
    for wrong in (cases, cases[0] * np.nan, "film.dcm", [["text"]]):
        assert code(model.predict(wrong)) == "invalid_input"
    np.save(tmp_path / "case.npy", cases[2])
    assert json.loads(cli("infer", tmp_path / "case.npy", "--model", model.path, "--format", "jsonl")[1])["flagged"]


@pytest.mark.parametrize("logits", [1, 3])
def test_a_torch_classifier(tmp_path, logits):
    network, (cases, _) = nn.Sequential(backbone(), nn.Linear(8, logits)), pictures(20, 1)
    compile_model(network, tmp_path, calibration=pictures(9, 0)[0], validation=(cases, np.arange(20) % 2), targets=[])
    outputs = network(torch.from_numpy(cases[:1]))[0]
    expected = outputs.sigmoid() if logits == 1 else 1 - outputs.softmax(0)[0]
    assert lungsdk.load(tmp_path).predict(cases[0]).score == pytest.approx(expected.item(), abs=1e-4)
    assert network.training  # the caller's module is left as it was


@pytest.mark.parametrize(("target", "layers"), [("tensorrt-int8", ["4"]), ("onnx-int8", ["2", "4"])])
def test_only_the_harmful_layers_are_kept_in_float(tmp_path, target, layers):
    """TensorRT's form quantises a convolution's input. The CPU's form quantises the output before it too."""
    compile_hybrid(with_an_outlier(backbone(), 2), tmp_path, targets=[target])
    (artifact,) = Bundle.open(tmp_path).manifest.artifacts[1:]
    assert sorted(re.findall(r"network\.(\d)", " ".join(artifact.float_layers))) == layers
    assert all(trial.passed for trial in artifact.quality.values())


def test_an_artifact_that_cannot_pass_is_left_out(tmp_path):
    network = with_an_outlier(with_an_outlier(with_an_outlier(backbone(), 0), 2), 4)
    _, compiled = compile_hybrid(network, tmp_path, targets=["onnx-int8"])
    assert "FAILED, left out" in compiled.report
    assert not (tmp_path / "model.int8.onnx").exists()
    assert lungsdk.load(tmp_path).precision == "fp32"


def compile_line(out, **options):
    x = np.linspace(-1, 1, 20)[:, None]
    return compile_model(
        LogisticRegression().fit(x, x[:, 0] > 0), out, calibration=x, validation=(x, x[:, 0] > 0), targets=[], **options
    )


def test_against_lists_the_changed_cases(tmp_path, hybrid):
    compile_line(tmp_path)
    report = compile_line(tmp_path, threshold=0.6, version="2", against=tmp_path).report
    assert re.findall(r"(\d+) \(positive\): flagged .* -> not flagged", report) == ["10", "11"]
    assert "2 of 20 cases change" in report
    with pytest.raises(CompileError, match="cannot be compared"):
        compile_line(tmp_path, against=hybrid[1].path)


@pytest.mark.parametrize("failing_call", ["lungsdk.core.files.os.fsync", "pathlib.Path.rename"])
def test_a_failed_write_leaves_the_old_bundle(tmp_path, monkeypatch, failing_call):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    compile_line(tmp_path / "bundle")
    monkeypatch.setattr(failing_call, fail)
    with pytest.raises((OSError, lungsdk.LungSDKError), match="No space"):
        compile_line(tmp_path / "bundle", version="2")
    assert Bundle.open(tmp_path / "bundle").manifest.version == "1"
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]
