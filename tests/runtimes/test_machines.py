"""Other people's machines: an old CPU, and a firewall that watches."""

import json
import os
import platform
import shutil
import sys

import pytest

import lungsdk
from support.common import ENGINES, RG1, run

pytestmark = pytest.mark.slow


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
