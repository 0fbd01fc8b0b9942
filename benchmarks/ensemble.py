"""One case through a soft-voting ensemble: the compiled bundle against scikit-learn."""

from functools import partial

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from xgboost import XGBClassifier

import lungsdk
from lungsdk_compile import compile_model
from timing import Bench

SIZES = [(300, 18), (1400, 200)]  # training cases and features


def voting_head() -> VotingClassifier:
    members = {
        "forest": RandomForestClassifier(100, random_state=0),
        "boosting": XGBClassifier(n_estimators=100, max_depth=10, learning_rate=0.01),
        "svm": CalibratedClassifierCV(SVC(), ensemble=False),
        "bayes": GaussianNB(),
    }
    return VotingClassifier(list(members.items()), voting="soft")


def measure(bench: Bench) -> None:
    for cases, features in SIZES:
        x, y = make_classification(cases + 100, features, n_informative=features // 2, random_state=0)
        x, folder = x.astype(np.float32), bench.folder / f"ensemble-{cases}"
        ensemble = voting_head().fit(x[:cases], y[:cases])
        compile_model(ensemble, folder, calibration=x[:cases], validation=(x[cases:], y[cases:]), targets=[])
        rivals = {
            "lungsdk": partial(lungsdk.load(folder).predict, x[-1]),
            "scikit-learn": partial(ensemble.predict_proba, x[-1:]),
        }
        bench.race("A voting ensemble", f"Trained on {cases} x {features}", rivals)
