"""Bundles are checked before use, and an engine serves only once it is proven."""

import numpy as np
import pytest

import lungsdk
from lungsdk.bundle import Bundle, shipped_models
from support.common import ENGINES, edit_manifest


def artifact(manifest, precision):
    return next(each for each in manifest["artifacts"] if (each["target"], each["precision"]) == ("onnx", precision))


@pytest.mark.parametrize("name", ["cxr-nodule", "ct-nodule"])
def test_shipped_bundles(name):
    assert name in shipped_models()
    bundle = Bundle.open(name)
    assert sum(path.stat().st_size for path in bundle.path.iterdir()) < 30e6
    for precision in ("fp32", "int8"):
        (graph,) = (each for each in bundle.manifest.artifacts if (each.target, each.precision) == ("onnx", precision))
        assert all(graph.quality[engine].passed for engine in ("onnxruntime", "openvino"))
        assert b"site-packages" not in bundle.read(graph.files[0])
        for runtime in ENGINES:
            assert lungsdk.load(name, runtime=runtime, precision=precision).precision == precision


@pytest.mark.parametrize("name", shipped_models())
def test_int8_weights_cannot_saturate_an_old_cpu(name):
    onnx = pytest.importorskip("onnx")
    tensors = onnx.load_from_string(Bundle.open(name).read("model.int8.onnx")).graph.initializer
    weights = [onnx.numpy_helper.to_array(each) for each in tensors if each.data_type == onnx.TensorProto.INT8]
    assert sum(weight.size for weight in weights) > 100_000
    assert 2 * 255 * max(int(np.abs(weight).max()) for weight in weights) < 2**15


def test_any_changed_byte_is_refused(bundle):
    rng = np.random.default_rng(0)
    for path in sorted(bundle.rglob("*.*")):
        original = path.read_bytes()
        for at in [-1, *rng.integers(len(original), size=60 if path.suffix == ".json" else 2)]:
            changed = bytearray(original)
            changed[at] ^= 1 << rng.integers(8)
            path.write_bytes(changed)
            with pytest.raises(lungsdk.BundleError):
                Bundle.open(bundle).all_nested()
        path.write_bytes(original)


def test_a_missing_file_gets_one_line(bundle, cli):
    (bundle / "model.int8.onnx").unlink()
    status, _, err = cli("demo", "--model", bundle)
    assert (status, len(err.splitlines())) == (2, 1)
    assert "model.int8.onnx cannot be read" in err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format_version=3), "Upgrade lungsdk"),
        (lambda manifest: manifest.update(task="future"), "Upgrade lungsdk"),
        (lambda manifest: manifest["files"].update({"../other": "ab"}), "not a file of its own folder"),
        (lambda manifest: manifest.update(threshold="high"), "not a bundle's manifest"),
        (lambda manifest: manifest.pop("artifacts"), "not a bundle's manifest"),
        (lambda manifest: manifest.update(format_version=2, settings={}), "settings do not fit"),
    ],
)
def test_manifests_that_cannot_be_followed(bundle, change, message):
    edit_manifest(bundle, change)
    with pytest.raises(lungsdk.BundleError, match=message):
        lungsdk.load(bundle)


def fail_the_gate(manifest):
    for quality in artifact(manifest, "int8")["quality"].values():
        quality["passed"] = False


def spoil_the_answer(manifest):
    artifact(manifest, "int8")["known_answer"]["outputs"]["score"][0] -= 0.1


@pytest.mark.parametrize(
    ("change", "message"), [(fail_the_gate, "did not pass the gate"), (spoil_the_answer, "wrong known answer")]
)
def test_auto_avoids_an_unproven_artifact_and_a_name_is_refused(bundle, change, message):
    edit_manifest(bundle, change)
    assert lungsdk.load(bundle).precision == "fp32"
    with pytest.raises(lungsdk.EngineError, match=message):
        lungsdk.load(bundle, precision="int8")


def test_a_named_runtime_is_never_swapped(monkeypatch):
    monkeypatch.setattr("lungsdk.bundle.engine.is_installed", lambda runtime: runtime == "onnxruntime")
    assert lungsdk.load().runtime == "onnxruntime"
    with pytest.raises(lungsdk.EngineError, match="not installed"):
        lungsdk.load(runtime="openvino")


@pytest.mark.skipif("openvino" not in ENGINES, reason="needs OpenVINO")
def test_only_a_shipped_model_is_cached_and_the_cache_changes_no_answer(chest, bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("LUNGSDK_CACHE", str(tmp_path / "cache"))
    expected = lungsdk.load(bundle, runtime="openvino").predict(chest)
    assert not (tmp_path / "cache").exists()
    for damaged in (False, True, False):
        assert lungsdk.load(runtime="openvino").predict(chest) == expected
        detector, locator = (tmp_path / "cache").iterdir()
        for blob in (detector, locator):
            blob.write_bytes(blob.read_bytes()[: 1000 if damaged else None])
