"""The NVIDIA paths: against stand-ins, against NVIDIA's builder with no GPU, and (`-m gpu`) on a real one."""

import gc
import importlib
import inspect
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import timm
import torch

import lungsdk
from lungsdk.bundle import Bundle, shipped_models
from lungsdk.bundle.engine import choices, prove
from lungsdk_compile import compile_model
from lungsdk_compile.half import to_half
from lungsdk_runtimes import has_cuda_provider, is_installed
from lungsdk_runtimes.tensorrt_build import build_plan
from lungsdk_train.systems.heads import voting
from support import fake_nvidia
from support.common import RG1, assert_same_answer

ENGINE = "lungsdk_runtimes.tensorrt_engine"


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    cuda, builds = fake_nvidia.Cuda(), []
    trt = fake_nvidia.tensorrt_module(cuda)
    monkeypatch.setenv("LUNGSDK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(runtime=cuda))
    monkeypatch.delitem(sys.modules, ENGINE, raising=False)
    monkeypatch.setattr(importlib.import_module(ENGINE), "build_plan", lambda _, __, model: builds.append(1) or model)
    yield SimpleNamespace(cuda=cuda, trt=trt, builds=builds, cache=tmp_path / "cache")
    del sys.modules[ENGINE]


def test_auto_takes_the_gpu_and_reuses_its_buffers(gpu, chest, model):
    on_gpu = lungsdk.load()
    allocations, films = gpu.cuda.allocations, [chest, np.fliplr(chest)] * 3
    for result, film in zip(on_gpu.predict_many(films), films, strict=True):
        assert (result.runtime, result.precision, result.device) == ("tensorrt", "int8", "gpu")
        assert result.score == pytest.approx(model.predict(film).score, abs=0.04)
    assert gpu.cuda.allocations == allocations
    del on_gpu
    gc.collect()
    assert not (gpu.cuda.host or gpu.cuda.device or gpu.cuda.streams)


def test_engines_are_cached_by_model_version_and_gpu(gpu):
    def builds(*arguments):
        lungsdk.load(*arguments, runtime="tensorrt")
        return len(gpu.builds)

    assert (builds(), builds(), builds("ct-nodule")) == (2, 2, 3)  # the X-ray model's locator is one
    gpu.trt.__version__ = "11.0.0"
    assert builds() == 5
    gpu.cuda.gpu_name = b"H100"
    assert builds() == 7
    for path in gpu.cache.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert (builds(), builds()) == (9, 9)


def test_a_cache_that_cannot_be_written(gpu, cli):
    gpu.cache.write_text("a file in the folder's place")
    assert lungsdk.load().runtime == "tensorrt"
    status, out, _ = cli("doctor", "--prepare")
    assert (status, "LUNGSDK_CACHE" in out) == (1, True)


def test_prepare_leaves_nothing_to_build(gpu, cli):
    assert cli("doctor", "--prepare")[0] == 0
    gpu.builds.clear()
    for name in shipped_models():
        for precision in ("int8", "fp32"):
            assert lungsdk.load(name, precision=precision).runtime == "tensorrt"
    assert not gpu.builds


def test_tensorrt_without_a_gpu(gpu):
    gpu.cuda.status = gpu.cuda.cudaError_t.cudaErrorNoDevice
    assert lungsdk.load().predict(RG1).device == "cpu"
    with pytest.raises(lungsdk.EngineError, match="cudaErrorNoDevice"):
        lungsdk.load(runtime="tensorrt")


def test_a_gpu_that_computes_wrongly_never_serves(gpu, monkeypatch):
    monkeypatch.setattr(fake_nvidia.IExecutionContext, "execute_async_v3", lambda self, stream: True)
    assert lungsdk.load().runtime != "tensorrt"


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.skipif(has_cuda_provider(), reason="this machine has the real provider")
def test_a_cuda_provider_that_does_not_start_leaves_int8_on_the_cpu(monkeypatch, capsys):
    monkeypatch.setattr("lungsdk.bundle.engine.has_cuda_provider", lambda: True)
    assert ("onnxruntime", "fp32", "gpu") in choices(Bundle.open("cxr-nodule"))
    assert lungsdk.load(runtime="onnxruntime").engine.choice == ("onnxruntime", "int8", "cpu")
    assert not capsys.readouterr().out


def public(kind):
    return [name for name in vars(kind) if not name.startswith("_")]


@pytest.fixture(scope="module")
def rtx():
    return pytest.importorskip("tensorrt_rtx_bindings")


@pytest.mark.slow
def test_the_stand_ins_have_nvidias_names_and_arguments(rtx):
    cuda = pytest.importorskip("cuda.bindings.runtime")
    for name in public(fake_nvidia.Cuda):
        ours, theirs = getattr(fake_nvidia.Cuda(), name), getattr(cuda, name)
        if inspect.ismethod(ours):
            assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters)
        else:
            assert all(getattr(theirs, member.name) == member for member in ours)
    for kind in (fake_nvidia.ICudaEngine, fake_nvidia.IExecutionContext):
        for name in public(kind):
            ours, theirs = getattr(kind, name), getattr(getattr(rtx, kind.__name__), name)
            assert not callable(ours) or all(
                f"{each}:" in theirs.__doc__ for each in inspect.signature(ours).parameters
            )


def assert_builds(rtx, bundle):
    gated = [artifact for artifact in bundle.manifest.artifacts if "tensorrt" in artifact.quality]
    assert {"fp32", "int8"} <= {artifact.precision for artifact in gated}
    for artifact in gated:
        assert len(build_plan(rtx, rtx.Logger(rtx.Logger.ERROR), bundle.read(artifact.files[0]))) > 1000


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_models())
def test_nvidias_builder_takes_the_shipped_bundles(rtx, name):
    bundle = Bundle.open(name)
    assert_builds(rtx, bundle)
    for nested in bundle.all_nested():
        assert build_plan(rtx, rtx.Logger(rtx.Logger.ERROR), nested.read("model.onnx"))
    half = to_half(
        onnx.load_from_string(bundle.read("model.onnx")), ["detector.fine", "detector.coarse", "segmenter.fine"]
    )
    assert build_plan(rtx, rtx.Logger(rtx.Logger.ERROR), half.SerializeToString())


@pytest.mark.slow
@pytest.mark.long
def test_nvidias_builder_takes_a_resnet50_with_a_voting_head(rtx, tmp_path):
    torch.manual_seed(0)
    resnet, labels = timm.create_model("resnet50", num_classes=0).eval(), np.arange(96) % 2
    crops = (np.random.default_rng(0).normal(0, 0.3, (96, 3, 32, 32)) + labels[:, None, None, None]).astype("f4")
    with torch.no_grad():
        head = voting(5, 0).fit(resnet(torch.from_numpy(crops[:48])).numpy(), labels[:48])
    targets = ["onnx-int8", "tensorrt-fp16", "tensorrt-int8"]
    compile_model(
        resnet, tmp_path, head=head, calibration=crops[:48], validation=(crops[48:], labels[48:]), targets=targets
    )
    assert_builds(rtx, Bundle.open(tmp_path))
    assert lungsdk.load(tmp_path).precision == "int8"


@pytest.mark.gpu
@pytest.mark.parametrize("name", shipped_models())
def test_known_answers_on_the_gpu(name):
    bundle = Bundle.open(name)
    on_gpu = [choice for choice in choices(bundle) if choice.device == "gpu" and is_installed(choice.runtime)]
    assert on_gpu, "install the tensorrt extra or onnxruntime-gpu"
    for choice in on_gpu:
        assert prove(bundle, choice).choice == choice


@pytest.mark.gpu
def test_a_real_film_on_the_gpu():
    expected = lungsdk.load(runtime="openvino", precision="fp32").predict(RG1)
    for result in lungsdk.load(precision="fp32").predict_many([RG1] * 20):
        assert result.device == "gpu"
        assert_same_answer(result, expected)
    assert lungsdk.load().predict(RG1).score == pytest.approx(expected.score, abs=0.04)
