"""`evaluate` must not mislead: about one model's data, or about which of two models is better."""

import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from lungsdk.core.errors import DataError
from lungsdk.evaluation.comparison import compare
from lungsdk.evaluation.metrics import auc_figure
from lungsdk.evaluation.report import Report
from support.common import edit_manifest

POSITIVE = np.arange(200) % 2 == 1
NOISE = np.random.default_rng(0).normal(size=200)


def scored(gap, cases=np.s_[:]):
    names = np.arange(200)[cases]
    return Report(
        "test", len(names), Counter(), {}, POSITIVE[cases], (NOISE + gap * POSITIVE)[cases], names, names
    ), 0.5


@pytest.fixture
def site(chest, tmp_path):
    for number, label in enumerate(["nodule", "no nodule"] * 2):
        (tmp_path / "site" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(chest[number * 5 :: 2, ::2]).save(tmp_path / "site" / label / f"{number}.png")
    return tmp_path / "site"


def test_pairing_shows_a_gain_that_each_models_own_interval_hides():
    comparison = compare(scored(1), scored(1.1))
    own = auc_figure(POSITIVE, NOISE + POSITIVE, np.arange(200), np.full(200, True))
    assert own.low < comparison.figures["AUC"].second < own.high
    assert (comparison.better("AUC"), comparison.better("specificity")) == ("second", None)
    assert compare(scored(1.1), scored(1)).better("AUC") == "first"


def test_only_the_cases_of_both_models_count_in_any_order():
    comparison = compare(scored(1, np.s_[:150]), scored(1, np.s_[:49:-1]))
    difference = comparison.figures["AUC"].difference
    assert (comparison.cases, difference.low, difference.high) == (100, 0, 0)
    with pytest.raises(DataError, match="both models"):
        compare(scored(1, np.s_[:100]), scored(1, np.s_[100:]))


def test_a_few_cases_name_no_winner():
    comparison = compare(scored(-9, np.s_[:8]), scored(9, np.s_[:8]))
    assert (comparison.figures["AUC"].difference.low, comparison.better("AUC")) == (1, None)


def test_two_models_are_both_reported(cli, site, bundle):
    edit_manifest(bundle, lambda manifest: manifest.update(name="other", threshold=1))
    both = ["evaluate", "--data", site, "--model", bundle, "--model", "cxr-nodule"]
    printed = json.loads(cli(*both, "--format", "json")[1])
    assert [each["model"]["name"] for each in printed["models"]] == ["other", "cxr-nodule"]
    paired = printed["comparison"]["figures"]["AUC"]
    assert [paired["first"], paired["second"]] == [each["figures"]["AUC"]["value"] for each in printed["models"]]
    assert printed["comparison"]["figures"]["sensitivity"]["difference"]["value"] == 1
    for more, cause in ((["--model", "cxr-nodule"], "twice"), (["--threshold", "0.3"], "cannot share")):
        status, _, err = cli(*both, *more)
        assert (status, cause in err) == (2, True)


def test_one_film_under_both_labels_is_refused_in_any_format(cli, site):
    Image.open(site / "nodule/0.png").save(site / "no nodule/copy.tif")
    status, printed, err = cli("evaluate", "--data", site)
    assert (status, printed) == (2, "")
    assert all(part in err for part in ("0.png", "copy.tif", "same picture"))
