"""One case through a soft-voting ensemble: the compiled bundle against scikit-learn.

Usage: python benchmarks/ensemble.py
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from xgboost import XGBClassifier

import lungsdk
from lungsdk_compile import compile_model
from lungsdk_runtimes import CPU_RUNTIMES, is_installed
from timing import median_milliseconds

SIZES = [(300, 18), (1400, 200)]  # training cases and features


def voting_head() -> VotingClassifier:
    members = {
        "forest": RandomForestClassifier(100, random_state=0),
        "boosting": XGBClassifier(n_estimators=100, max_depth=10, learning_rate=0.01),
        "svm": CalibratedClassifierCV(SVC(), ensemble=False),
        "bayes": GaussianNB(),
    }
    return VotingClassifier(list(members.items()), voting="soft")


def compare(cases: int, features: int, folder: Path) -> None:
    x, y = make_classification(cases + 100, features, n_informative=features // 2, random_state=0)
    x = x.astype(np.float32)
    ensemble = voting_head().fit(x[:cases], y[:cases])
    compile_model(ensemble, folder, calibration=x[:cases], validation=(x[cases:], y[cases:]), targets=[])
    for runtime in filter(is_installed, CPU_RUNTIMES):
        predict = lungsdk.load(folder, runtime=runtime).predict
        rivals = {"lungsdk": partial(predict, x[-1]), "scikit-learn": partial(ensemble.predict_proba, x[-1:])}
        ours, theirs = median_milliseconds(rivals, turns=5, calls=50).values()
        print(f"| {cases} x {features} | {runtime} | {ours:.3f} | {theirs:.2f} | {theirs / ours:.0f}x |")


if __name__ == "__main__":
    print("| Trained on | Runtime | lungsdk, ms | scikit-learn, ms | Speed-up |")
    print("|---|---|---|---|---|")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as temporary:
            compare(*size, Path(temporary))
