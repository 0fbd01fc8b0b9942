"""The shipped INT8 bundles on the real `test` splits."""

import json

import pytest

from support.common import ENGINES

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("runtime", ENGINES)]


def figures(cli, model, data, runtime, *options):
    engine = ["--runtime", runtime, "--precision", "int8"]
    report = json.loads(cli("evaluate", "--model", model, "--data", data, *engine, *options, "--format", "json")[1])
    aimed = {f"sensitivity at {each['wanted']}": each["sensitivity"] for each in report["thresholds"]}
    return {name: figure["value"] for name, figure in (report["figures"] | aimed).items()}


def test_cxr_nodule(cli, shared, runtime):
    measured = figures(cli, "cxr-nodule", shared / "nih-cxr", runtime, "--specificity", "0.9")
    assert measured["AUC"] >= 0.77
    assert measured["boxes found at 1 false marks a negative film"] >= 0.70
    assert measured["sensitivity at 0.9"] >= 0.45
    assert measured["sensitivity"] >= 0.62
    assert measured["specificity"] >= 0.78  # these negatives are inpatients, and the threshold is for healthy people


def test_ct_nodule(cli, shared, runtime):
    measured = figures(cli, "ct-nodule", shared / "lidc-cubes", runtime)
    assert measured["AUC"] >= 0.935
    assert measured["mean Dice"] >= 0.76
    assert measured["median volume error"] <= 0.2
    assert measured["refused"] <= 0.02
