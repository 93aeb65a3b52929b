import pickle

import numpy as np
import pytest
from sklearn.base import clone

import acgl
from tests.api.conftest import networks

GRAPHS = networks()
LABELS = np.array([graph.graph["y"] for graph in GRAPHS])
SMALL = {"epochs": 3, "width": 8, "device": "cpu", "measures": ["degree"]}


def probabilities(labels=LABELS, **parameters):
    return acgl.ACGLClassifier(**SMALL | parameters).fit(GRAPHS, labels).predict_proba(GRAPHS)


@pytest.mark.parametrize("name", ["ACGLClassifier", "ACGLRegressor", "ACGLTransformer", "ProfileTransformer"])
def test_parameters_survive_cloning_and_pickling(name):
    estimator = pickle.loads(pickle.dumps(clone(getattr(acgl, name)().set_params(as_written=True))))
    assert repr(estimator) == f"{name}(as_written=True)"
    assert not estimator.get_params().keys() & {"folds", "split", "target", "seed", "clusters"}


@pytest.mark.parametrize(
    "parameter", [{"softmax": False}, {"optimizer": "adam"}, {"schedule": "constant"}, {"validation": 0.3}], ids=str
)
def test_a_parameter_changes_the_model(parameter):
    assert not np.array_equal(probabilities(), probabilities(**parameter))


def test_the_metric_scores_the_validation_graphs(monkeypatch):
    from acgl.api import estimators

    problem, asked = estimators.Problem, []
    monkeypatch.setattr(estimators, "Problem", lambda **parts: asked.append(parts["metric"]) or problem(**parts))
    probabilities(validation=0.3, metric="ap")
    assert asked == ["ap"]


def test_the_positive_class_is_the_models_hit_and_keeps_its_column():
    assert np.array_equal(probabilities(positive="path"), probabilities(LABELS == "path")[:, ::-1])


def test_as_written_keeps_the_salt():
    molecules = ["CCO", "CCO.[Na+].[Cl-]"]
    assert np.array_equal(*acgl.ProfileTransformer().fit_transform(molecules))
    assert not np.array_equal(*acgl.ProfileTransformer(as_written=True).fit_transform(molecules))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"patience": 2}, "needs validation"), ({"metric": "mae"}, "does not suit"), ({"positive": "star"}, "'star'")],
)
def test_a_parameter_that_cannot_take_effect_is_refused(parameters, message):
    with pytest.raises(acgl.AcglError, match=message):
        probabilities(**parameters)
