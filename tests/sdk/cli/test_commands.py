"""`doctor`, help and shell completion."""

import os
import sys

import pytest

import lungsdk
from lungsdk.bundle import Bundle, shipped_models
from support.common import edit_manifest, run


def test_doctor(cli, bundle):
    status, out, _ = cli("doctor")
    assert status == 0
    assert out.count("auto picks") == sum(1 + len(Bundle.open(name).all_nested()) for name in shipped_models())
    assert f"auto picks {lungsdk.load().engine.choice}" in out

    edit_manifest(
        bundle, lambda manifest: [each["known_answer"].update(tolerance=-1) for each in manifest["artifacts"]]
    )
    status, out, _ = cli("doctor", "--model", bundle)
    assert (status, "wrong known answer" in out, "No engine" in out) == (1, True, True)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("lungsdk d", {"demo", "doctor"}),
        ("lungsdk infer --model c", {"ct-nodule", "cxr-nodule"}),
        ("lungsdk infer --runtime o", {"onnxruntime", "openvino"}),
        ("lungsdk listen --pa", {"--pacs"}),
    ],
)
def test_completion(typed, expected):
    shell = {"_LUNGSDK_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    offered = run(sys.executable, "-m", "lungsdk", env=os.environ | shell)
    assert {line.partition(",")[2] for line in offered.split()} == expected


def test_help_lists_every_command_and_imports_no_extra():
    program = (
        "import sys; from lungsdk.cli import main; main(['-h']); assert not {'torch', 'pynetdicom'} & {*sys.modules}"
    )
    listed = run(sys.executable, "-c", program).split("Commands:")[1].split()
    assert {"infer", "demo", "evaluate", "doctor", "listen", "prepare", "train", "compile"} <= set(listed)
