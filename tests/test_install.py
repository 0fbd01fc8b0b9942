"""Installs outside the checkout, with the latest libraries and no compiler, on each Python that users have."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from support.common import RG1, ROOT, run
from support.dicoms import ct_slices, save_series

pytestmark = pytest.mark.slow
ENGINE = {"3.12": "onnxruntime", "3.14": "onnxruntime", "3.15": "openvino"}
WHEELS_ONLY = ("--only-binary", ":all:")
PLATFORMS = {"Windows": ["win_amd64"], "Linux": ["manylinux_2_28_x86_64", "manylinux2014_x86_64"]}
OLDEST_PYTHON_TESTS = ["readers", "bundle", "writers", "cli/test_infer.py", "clinic/test_batch.py", "tasks/test_cxr.py"]


def new_environment(version, folder):
    python = shutil.which(f"python{version}")
    if not python or subprocess.run([python, "-c", ""], capture_output=True).returncode:
        pytest.skip(f"needs python{version}")
    run(python, "-m", "venv", folder / "env")
    return folder / "env/bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    def hu_at(points):
        return -850 + 870 * (((points - (30, 35, 20)) ** 2).sum(-1) < 7**2)

    return save_series(ct_slices(hu_at, [(0, 0, z) for z in range(0, 40, 2)]), tmp_path_factory.mktemp("series"))


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("version", ENGINE)
def test_a_plain_install(version, source, wheel, series, tmp_path):
    tools = new_environment(version, tmp_path)
    run(tools / "pip", "install", "--no-compile", *WHEELS_ONLY, wheel if source == "wheel" else f"git+{ROOT.as_uri()}")

    def lungsdk(*arguments):
        return subprocess.run([tools / "lungsdk", *arguments], capture_output=True, text=True, cwd=tmp_path)

    demo = lungsdk("demo")
    assert (demo.returncode, "FLAGGED" in demo.stdout, f"int8 on {ENGINE[version]}" in demo.stderr) == (0, True, True)
    click = lungsdk("infer", series, "--model", "ct-nodule", "--at", "30,35,20", "--format", "jsonl", "--out", "ct")
    assert json.loads(click.stdout)["findings"][0]["diameter_mm"] == pytest.approx(14, abs=2)
    assert lungsdk("doctor").returncode == 0
    assert '".[train]"' in lungsdk("train", "--list").stderr

    dicom = lungsdk("infer", RG1, "--out", "dicom", "--dicom")
    if version == "3.12":
        assert len(list(tmp_path.glob("dicom/*.lungsdk.dcm"))) == 2
    else:
        assert (dicom.returncode, '".[dicom]"' in dicom.stderr, (tmp_path / "dicom").exists()) == (2, True, False)

    installed = {package["name"].lower() for package in json.loads(run(tools / "pip", "list", "--format", "json"))}
    assert not installed & {"torch", "scikit-learn", "pandas"}
    assert sum(path.lstat().st_size for path in (tmp_path / "env").rglob("*")) <= 550e6
    shutil.rmtree(tmp_path / "env")


def test_the_sdks_own_tests_on_the_oldest_python(wheel, tmp_path):
    tools = new_environment("3.12", tmp_path)
    run(tools / "pip", "install", f"{wheel}[heic,pdf]", "pytest", "scipy", "tifffile")
    run(tools / "pytest", "-q", *(ROOT / f"tests/sdk/{name}" for name in OLDEST_PYTHON_TESTS), cwd=tmp_path)


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("version", ["3.14", "3.15"])
def test_the_lean_install_resolves_to_wheels(version, platform, wheel, tmp_path):
    """On each Python itself, since pip judges markers by the interpreter that runs it."""
    tags = [f"--platform={tag}" for tag in PLATFORMS[platform]]
    run(new_environment(version, tmp_path) / "pip", "download", *WHEELS_ONLY, *tags, "--dest", tmp_path, wheel)
    assert list(tmp_path.glob(f"{ENGINE[version]}-*.whl"))


def stick_commands(heading):
    """The pip commands of one code block in docs/clinic.md."""
    block = re.search(rf"```{heading}\n(.*?)```", (ROOT / "docs/clinic.md").read_text(), re.DOTALL)[1]
    return [line for line in block.splitlines() if line.startswith("pip ")]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_usb_stick_of_the_docs(platform, tmp_path):
    tools, wheels = new_environment("3.14", tmp_path), tmp_path / "wheels"
    for command in stick_commands("sh"):
        command = command if platform == "Windows" else command.replace("--platform win_amd64 ", "")
        run("sh", "-c", f"{tools}/{command.replace('STICK', str(tmp_path))}", cwd=ROOT)
    assert {"onnxruntime", "openvino", "pynetdicom", "highdicom"} <= {
        each.name.split("-")[0] for each in wheels.iterdir()
    }
    if platform == "Linux":
        for command in stick_commands("bat"):
            run("sh", "-c", f"{tools}/{command.replace('E:\\wheels', str(wheels))}", cwd=tmp_path)
        run(tools / "lungsdk", "infer", RG1, "--out", "out", "--dicom", cwd=tmp_path)
        assert len(list(tmp_path.glob("out/*.lungsdk.dcm"))) == 2
        assert "--pacs" in run(tools / "lungsdk", "listen", "--help")
