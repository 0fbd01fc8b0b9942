import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from lungsdk import Mark
from lungsdk.datasets.films import Box
from lungsdk.evaluation.metrics import auc, bootstrap, proportion, threshold_at_quantile
from lungsdk.tasks.cxr.evaluation import found_scores


@pytest.mark.parametrize("seed", range(5))
def test_auc_and_intervals_agree_with_the_libraries(seed):
    rng = np.random.default_rng(seed)
    positive = rng.random(80) < 0.3
    scores = (rng.normal(size=80) + positive).round(1)
    assert auc(positive, scores) == pytest.approx(roc_auc_score(positive, scores))
    figure = proportion(positive)
    assert (figure.low, figure.high) == pytest.approx(
        binomtest(positive.sum(), 80).proportion_ci(method="wilson"), abs=1e-4
    )


def test_a_threshold_holds_on_new_cases():
    rng = np.random.default_rng(0)
    assert np.mean([threshold_at_quantile(rng.random(30), 0.9) for _ in range(2000)]) == pytest.approx(0.9, abs=0.005)


def test_repeated_films_of_a_patient_do_not_narrow_an_interval():
    values = np.random.default_rng(0).random(40)
    once = bootstrap(lambda cases: values[cases].mean(), np.arange(40))
    repeated = bootstrap(lambda cases: np.repeat(values, 5)[cases].mean(), np.repeat(np.arange(40), 5))
    assert (once.low, once.high) == pytest.approx((repeated.low, repeated.high))


def test_one_mark_finds_one_box():
    boxes = [Box((0, 0, 10, 10), ""), Box((4, 4, 20, 20), ""), Box((50, 50, 60, 60), "")]
    marks = [Mark([4, 4, 6, 6], 0.9), Mark([0, 0, 99, 99], 0.8), Mark([5, 5, 7, 7], 0.7)]
    assert found_scores(boxes, marks) == [0.9, 0.7, -1]
