"""A film that stands for several counts as that many copies of it would."""

import json

import numpy as np
import pytest

from lungsdk.evaluation.metrics import auc
from lungsdk.evaluation.threshold import choose
from support.dicoms import save
from support.phantoms import drawn_film


@pytest.mark.parametrize("seed", range(10))
def test_weights_act_as_copies(seed):
    rng = np.random.default_rng(seed)
    positive, scores, weights = np.arange(60) < 25, rng.uniform(0, 0.99, 60).round(1), rng.integers(1, 10, 60)
    copies = positive.repeat(weights), scores.repeat(weights), np.ones(weights.sum())
    assert auc(positive, scores, weights) == pytest.approx(auc(*copies[:2]))
    for measure in ("sensitivity", "specificity"):
        weighted, copied = choose(positive, scores, weights, measure, 0.8), choose(*copies, measure, 0.8)
        assert weighted.threshold == copied.threshold
        assert weighted.sensitivity.value == pytest.approx(copied.sensitivity.value)
        assert weighted.sensitivity.low < copied.sensitivity.low


@pytest.fixture
def evaluated(cli, release, tmp_path):
    """Of three films with a nodule, of which the last is missed, and one without."""
    for number in range(4):
        save(drawn_film(release, number + 1, flagged=number < 2), tmp_path / f"{number}.dcm")

    def evaluated(column, *cells):
        rows = [f"{number}.dcm,{int(number < 3)},{cell}" for number, cell in enumerate(cells)]
        (tmp_path / "manifest.csv").write_text("\n".join([f"file,label,{column}", *rows]))
        status, out, err = cli("evaluate", "--data", tmp_path, "--model", release / "bundles/film", "--format", "json")
        return err if status else json.loads(out)["figures"]["sensitivity"]["value"]

    return evaluated


def test_evaluate_weighs_a_sample_but_not_by_a_patients_weight(evaluated):
    assert evaluated("stands_for", 1, 1, 8, 8) == pytest.approx(0.2)
    assert evaluated("weight", 60, 70, 95, 80) == pytest.approx(2 / 3)


def test_reads_that_are_no_fair_sample_give_no_figures(evaluated):
    assert "sample of the rest" in evaluated("stands_for", "", "", "", "")
    assert "must be more than 0" in evaluated("stands_for", 1, 1, 0, 8)
