"""The shipped INT8 bundles on the real `test` splits."""

import json

import pytest

from support.common import ENGINES

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("runtime", ENGINES)]


def figures(cli, model, data, runtime):
    _, out, _ = cli(
        "evaluate", "--model", model, "--data", data, "--runtime", runtime, "--precision", "int8", "--format", "json"
    )
    return {name: figure["value"] for name, figure in json.loads(out)["figures"].items()}


def test_cxr_nodule(cli, shared, runtime):
    measured = figures(cli, "cxr-nodule", shared / "nih-cxr", runtime)
    assert measured["AUC"] >= 0.77
    assert measured["boxes found at 1 false marks a negative film"] >= 0.70
    assert measured["sensitivity"] >= 0.45
    assert measured["specificity"] >= 0.85


def test_ct_nodule(cli, shared, runtime):
    measured = figures(cli, "ct-nodule", shared / "lidc-cubes", runtime)
    assert measured["AUC"] >= 0.935
    assert measured["mean Dice"] >= 0.76
    assert measured["median volume error"] <= 0.2
    assert measured["refused"] <= 0.02
