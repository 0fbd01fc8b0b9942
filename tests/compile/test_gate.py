import numpy as np

from lungsdk_compile.gate import Quality


def test_each_limit_of_the_gate():
    reference = np.linspace(0.4, 0.6, 100)
    positive = reference > 0.5

    def passed(scores, threshold):
        return Quality.measure({"score": scores}, {"score": reference}, positive, threshold).passed

    assert passed(reference + 0.003, 0.5)
    assert not passed(reference + 0.007, 0.5)  # three flags change
    assert not passed(reference + 0.05, 0.9)  # drift alone
    assert not passed(np.where(abs(reference - 0.5) < 0.018, 1 - reference, reference), 0.9)  # AUC alone
