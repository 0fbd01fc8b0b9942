"""Other people's machines: plain installs, the oldest Python, an old CPU, and a firewall that watches."""

import json
import os
import platform
import shutil
import subprocess
import sys

import pytest

import lungsdk
from support import ENGINES, RG1, ROOT, run

pytestmark = pytest.mark.slow
READER_TESTS = ["film_forms", "dicom_corpus", "refusals", "damage", "bundle", "infer", "batch", "dicom_out"]


def plain_install(python, source, folder):
    run(python, "-m", "venv", folder / "env")
    tools = folder / "env/bin"
    run(tools / "pip", "install", source)
    result = json.loads(run(tools / "lungsdk", "infer", RG1, "--format", "jsonl", "--out", "out", cwd=folder))
    assert (result["flagged"], result["precision"], result["runtime"]) == (True, "int8", "onnxruntime")
    installed = {package["name"].lower() for package in json.loads(run(tools / "pip", "list", "--format", "json"))}
    assert not installed & {"torch", "scikit-learn", "pandas"}
    size = sum(path.lstat().st_size for path in (folder / "env").rglob("*"))
    print(f"{size / 1e6:.0f} MB")
    assert size <= 550e6
    assert '".[train]"' in subprocess.run([tools / "lungsdk", "train", "--list"], capture_output=True, text=True).stderr
    return tools


def test_install_from_a_git_url(tmp_path):
    plain_install(sys.executable, f"git+{ROOT.as_uri()}", tmp_path)


def test_a_wheel_on_the_oldest_python(tmp_path):
    python = os.environ.get("OLDEST_PYTHON") or pytest.skip("set OLDEST_PYTHON to a Python 3.10")
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    tools = plain_install(python, next(tmp_path.glob("*.whl")), tmp_path)
    run(tools / "pip", "install", "pytest", "scipy", "tifffile")
    run(tools / "pytest", "-q", *(ROOT / f"tests/test_{name}.py" for name in READER_TESTS), cwd=tmp_path)


@pytest.mark.skipif(not shutil.which("qemu-x86_64") or platform.machine() != "x86_64", reason="needs qemu-user on x86")
@pytest.mark.parametrize("runtime", ENGINES)
def test_int8_is_right_on_a_cpu_without_vnni(runtime):
    emulated = ["qemu-x86_64", "-cpu", "Haswell", sys.executable]
    result = json.loads(run(*emulated, "-m", "lungsdk", "infer", RG1, "--runtime", runtime, "--format", "jsonl"))
    assert result["precision"] == "int8"
    assert result["score"] == pytest.approx(lungsdk.load(precision="fp32").predict(RG1).score, abs=0.04)
    assert (
        run(*emulated, "-c", f"import lungsdk; print(lungsdk.load('ct-nodule', runtime={runtime!r}).precision)")
        == "int8\n"
    )


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("runtime", ENGINES)
def test_nothing_tries_the_network(runtime, tmp_path):
    # Telemetry switches itself off in CI, and keeps its state in the home folder. Any connection is made to fail.
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    watch = [
        "strace",
        "-f",
        "-o",
        tmp_path / "calls",
        "-e",
        "trace=socket,connect",
        "-e",
        "inject=connect:error=ENETUNREACH",
    ]
    program = f"""
import time, numpy, torch, lungsdk, lungsdk_compile
from sklearn.naive_bayes import GaussianNB
assert lungsdk.load(runtime={runtime!r}).predict({str(RG1)!r}).flagged
x, y = numpy.random.default_rng(0).random((20, 1, 3, 3)), numpy.arange(20) % 2
head = GaussianNB().fit(x.reshape(20, 9)[:, :4], y)
network = torch.nn.Conv2d(1, 1, 2)
lungsdk_compile.compile_model(network, "bundle", head=head, calibration=x[:9], validation=(x[9:], y[9:]))
time.sleep(3)
"""
    run(*watch, sys.executable, "-c", program, env=environment, cwd=tmp_path)
    assert "AF_INET" not in (tmp_path / "calls").read_text()


@pytest.mark.parametrize("python", ["3.10", "3.12"])
def test_the_windows_wheels_resolve(tmp_path, python):
    """As docs/clinic.md fetches them."""
    target = ["--platform", "win_amd64", "--python-version", python, "--only-binary", ":all:"]
    run(sys.executable, "-m", "pip", "download", *target, "--dest", tmp_path, f"{ROOT}[openvino,dicomnet]")
    assert {"onnxruntime", "openvino", "pynetdicom", "highdicom"} <= {
        path.name.split("-")[0] for path in tmp_path.iterdir()
    }
