"""Every supported estimator against its own `predict_proba`, on both CPU engines."""

import numpy as np
import pytest
from sklearn import ensemble, feature_selection, linear_model, naive_bayes, preprocessing, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from lungsdk_compile import CompileError
from lungsdk_compile.own import own_source
from lungsdk_compile.run import each_case
from lungsdk_runtimes import open_session
from support.common import ENGINES

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def scaled(*steps):
    return make_pipeline(preprocessing.StandardScaler(), *steps)


def calibrated(estimator):
    return CalibratedClassifierCV(estimator, ensemble=False)


LOGISTIC = linear_model.LogisticRegression()
TREES = {
    "tree": DecisionTreeClassifier(random_state=0),
    "forest": ensemble.RandomForestClassifier(20, random_state=0),
    "extra trees": ensemble.ExtraTreesClassifier(10, random_state=0),
    "bagging": ensemble.BaggingClassifier(max_features=0.6, random_state=0),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=15, random_state=0),
    "xgboost": XGBClassifier(n_estimators=15, n_jobs=1),
}
OTHERS = {
    "scalers": make_pipeline(
        preprocessing.RobustScaler(), preprocessing.MinMaxScaler(), preprocessing.MaxAbsScaler(), LOGISTIC
    ),
    "pca": scaled(PCA(4, whiten=True), LOGISTIC),
    "selection": make_pipeline(feature_selection.VarianceThreshold(), feature_selection.SelectKBest(k=5), LOGISTIC),
    "selection by model": make_pipeline(feature_selection.SelectFromModel(TREES["xgboost"]), "passthrough", LOGISTIC),
    "linear svm": calibrated(svm.SVC(kernel="linear")),
    "liblinear svm": CalibratedClassifierCV(svm.LinearSVC()),
    "rbf svm": scaled(calibrated(svm.SVC())),
    "svm with its own probabilities": svm.SVC(probability=True, random_state=0),
    "logistic": LOGISTIC,
    "sgd": scaled(linear_model.SGDClassifier(loss="log_loss", alpha=0.01, random_state=0)),
    "sgd huber": scaled(linear_model.SGDClassifier(loss="modified_huber", alpha=0.1, random_state=0)),
    "sgd hinge": calibrated(linear_model.SGDClassifier(random_state=0)),
    "knn": scaled(KNeighborsClassifier()),
    "knn by distance": KNeighborsClassifier(weights="distance", p=1),
    "gaussian bayes": naive_bayes.GaussianNB(),
    "bernoulli bayes": naive_bayes.BernoulliNB(),
    "xgboost base score": XGBClassifier(n_estimators=5, base_score=0.2, num_parallel_tree=2, n_jobs=1),
}
ESTIMATORS = TREES | OTHERS
ESTIMATORS["voting"] = ensemble.VotingClassifier(
    list(ESTIMATORS.items()), voting="soft", weights=range(1, len(ESTIMATORS) + 1)
)


def data(classes, seed=0):
    return make_classification(
        240,
        8,
        n_informative=5,
        n_classes=classes,
        weights=[0.3] + [0.7 / (classes - 1)] * (classes - 1),
        random_state=seed,
    )


def graph_of(estimator, x, y):
    return own_source(estimator, None, x, (x, y), None, None, "own", 0.5).graph


def assert_matches(estimator, x, y):
    graph = graph_of(estimator, x, y)
    assert {node.domain for node in graph.graph.node} == {""}
    for runtime in ENGINES:
        outputs = each_case(open_session(runtime, graph.SerializeToString()), {"input": x.astype(np.float32)})
        assert np.abs(outputs["classes"] - estimator.predict_proba(x)).max() <= 1e-4, runtime


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimator(name, classes):
    x, y = data(classes)
    x = x.astype(np.float32)
    assert_matches(clone(ESTIMATORS[name]).fit(x[:160], y[:160]), x, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("prepared", ["as it is", "scaled", "scaled, in a vote"])
@pytest.mark.parametrize("name", TREES)
def test_values_at_thresholds(name, prepared, dtype):
    """Trained on even numbers, trees split on odd ones. XGBoost splits on the even ones themselves."""
    x, y = data(3)
    even = (np.rint(x * 2) * 2 + 50).astype(dtype)
    estimator = TREES[name] if prepared == "as it is" else scaled(feature_selection.SelectKBest(k=6), TREES[name])
    if prepared.endswith("vote"):
        estimator = ensemble.VotingClassifier(
            [("trees", estimator), ("bayes", naive_bayes.GaussianNB())], voting="soft"
        )
    cases = (even + np.random.default_rng(0).integers(-1, 2, even.shape)).astype(np.float32)
    cases = np.vstack([cases, np.nextafter(cases, 0), np.nextafter(cases, 999)]).astype(dtype)
    assert_matches(clone(estimator).fit(even, y), cases, np.tile(y, 3))


@pytest.mark.parametrize("classes", [2, 3])
def test_xgboost_early_stopping(classes):
    x, y = data(classes)
    model = XGBClassifier(n_estimators=200, learning_rate=0.8, early_stopping_rounds=8, n_jobs=1)
    model.fit(x[:160], y[:160], eval_set=[(x[160:], y[160:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_matches(model, x, y)


@pytest.mark.parametrize("labels", [["low", "medium", "high"], [7, -1, 3], [False, True]])
@pytest.mark.parametrize("name", ["adaboost", "bagging", "knn", "rbf svm"])
def test_any_labels(name, labels):
    x, y = data(len(labels))
    assert_matches(clone(ESTIMATORS[name]).fit(x, np.array(labels)[y]), x, np.array(labels)[y])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (scaled(MLPClassifier(max_iter=1)), "MLPClassifier cannot"),
        (
            ensemble.BaggingClassifier(ensemble.GradientBoostingClassifier(n_estimators=1), 1),
            "GradientBoostingClassifier",
        ),
        (scaled(svm.SVC()), "SVC gives no probabilities"),
        (calibrated(svm.SVC(kernel="poly")), "kernel='poly'"),
        (CalibratedClassifierCV(LOGISTIC, method="isotonic"), "isotonic"),
        (ensemble.VotingClassifier([("one", LOGISTIC)]), "voting='hard'"),
    ],
)
def test_the_unsupported_are_refused_by_name(estimator, message):
    x, y = data(2)
    with pytest.raises(CompileError, match=message):
        graph_of(clone(estimator).fit(x, y), x, y)


def test_an_unfitted_estimator():
    with pytest.raises(CompileError, match="not been fitted"):
        graph_of(LOGISTIC, *data(2))
