"""The papers' scikit-learn and XGBoost classifiers."""

from collections.abc import Callable
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC
from xgboost import XGBClassifier

from lungsdk_train.systems.design import Folds

VOTERS = ("forest", "xgboost", "svm", "gaussian-bayes")


def linear_svm(folds: Folds, seed: int) -> Any:
    return CalibratedClassifierCV(LinearSVC(random_state=seed), cv=folds, ensemble=False)


def voting(folds: Folds, seed: int) -> Any:
    return VotingClassifier([(name, HEADS[name](folds, seed)) for name in VOTERS], voting="soft")


HEADS: dict[str, Callable[[Folds, int], Any]] = {
    "svm": lambda folds, seed: CalibratedClassifierCV(SVC(C=1), cv=folds, ensemble=False),
    "logistic": lambda folds, seed: LogisticRegression(),
    "forest": lambda folds, seed: RandomForestClassifier(100, random_state=seed),
    "knn": lambda folds, seed: KNeighborsClassifier(min(15, len(folds[0][0]))),
    "bagging": lambda folds, seed: BaggingClassifier(n_estimators=50, random_state=seed),
    "adaboost": lambda folds, seed: AdaBoostClassifier(random_state=seed),
    "bernoulli-bayes": lambda folds, seed: BernoulliNB(),
    "gaussian-bayes": lambda folds, seed: GaussianNB(),
    "sgd": lambda folds, seed: SGDClassifier("log_loss", alpha=0.01, random_state=seed),
    "xgboost": lambda folds, seed: XGBClassifier(n_estimators=100, max_depth=10, learning_rate=0.01, random_state=seed),
}
