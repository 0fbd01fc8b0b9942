"""Which estimators compile. Anything else is refused by name, since a wrong conversion raises no error."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from lungsdk.core.errors import CompileError

# Each output of these rises with one input, which lets a tree's thresholds be moved in front of them.
PER_FEATURE_STEPS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, SelectorMixin)
# For each class, the only values that some of its settings may have.
SUPPORTED: dict[str, dict[str, tuple[Any, ...]]] = {
    "Pipeline": {},
    "StandardScaler": {},
    "MinMaxScaler": {},
    "MaxAbsScaler": {},
    "RobustScaler": {},
    "PCA": {},
    "SelectKBest": {},
    "SelectPercentile": {},
    "SelectFromModel": {},
    "VarianceThreshold": {},
    "RFE": {},
    "SVC": {"kernel": ("linear", "rbf"), "decision_function_shape": ("ovr",)},
    "LinearSVC": {},
    "CalibratedClassifierCV": {"method": ("sigmoid",)},
    "LogisticRegression": {},
    "SGDClassifier": {},
    "DecisionTreeClassifier": {},
    "ExtraTreeClassifier": {},
    "RandomForestClassifier": {},
    "ExtraTreesClassifier": {},
    "BaggingClassifier": {},
    "AdaBoostClassifier": {},
    "KNeighborsClassifier": {"weights": ("uniform", "distance"), "effective_metric_": ("euclidean", "manhattan")},
    "GaussianNB": {},
    "BernoulliNB": {},
    "XGBClassifier": {"booster": (None, "gbtree"), "objective": ("binary:logistic", "multi:softprob")},
    "VotingClassifier": {"voting": ("soft",)},
}


def check_supported(estimator: Any) -> None:
    for part in _parts(estimator):
        name = type(part).__name__
        if name not in SUPPORTED:
            raise CompileError(f"{name} cannot be compiled. docs/compiling.md lists the estimators that can.")
        try:
            check_is_fitted(part)
        except ValueError as error:
            raise CompileError(f"{name} has not been fitted.") from error
        for setting, allowed in SUPPORTED[name].items():
            if (value := getattr(part, setting)) not in allowed:
                raise CompileError(
                    f"{name} with {setting.rstrip('_')}={value!r} cannot be compiled. Use {allowed[-1]!r}."
                )
    if not hasattr(estimator, "predict_proba"):
        name = type(estimator[-1] if hasattr(estimator, "steps") else estimator).__name__
        raise CompileError(f"{name} gives no probabilities. Fit it inside CalibratedClassifierCV(..., ensemble=False).")


def number_classes(estimator: Any) -> Any:
    """Replace its labels, in place, by their numbers, since engines have no strings."""
    for part in _parts(estimator):
        if "classes_" in vars(part):
            part.classes_ = np.arange(len(part.classes_)) if part.classes_.dtype.kind not in "iu" else part.classes_
    return estimator


def active_steps(estimator: Any) -> list[Any]:
    return [step for _, step in getattr(estimator, "steps", []) if step not in (None, "passthrough")]


def _parts(estimator: Any) -> Iterator[Any]:
    """The estimator and all that it predicts with."""
    yield estimator
    inner = active_steps(estimator)
    inner += [each.estimator for each in getattr(estimator, "calibrated_classifiers_", [])]
    for part in [*inner, *getattr(estimator, "estimators_", [])]:
        yield from _parts(part)
