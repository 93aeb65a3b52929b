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
    asked = []
    monkeypatch.setattr("acgl.trainer.training.loop.score", lambda metric, *_: asked.append(metric))
    probabilities(validation=0.3, metric="ap")
    assert set(asked) == {"ap"}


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


def test_a_saved_estimator_predicts_and_explains_as_the_fitted_one(capsys):
    graphs = networks()
    labels = np.where(np.arange(24) % 6, "common", "rare")
    model = acgl.ACGLClassifier(epochs=2, width=8).fit(graphs, labels)
    run = pickle.loads(pickle.dumps(model)).save("run")
    table = acgl.predict(run, graphs, jobs=1)
    assert "No intervals" in capsys.readouterr().err and run.mean is None
    assert table["prediction"].to_list() == model.predict(graphs).tolist()
    np.testing.assert_allclose(table.select("probability_common", "probability_rare"), model.predict_proba(graphs))
    assert table["similarity"].min() == 1
    assert model.explain(graphs, graph=[3]).nodes.equals(acgl.explain(run, graphs, graph="3", jobs=1).nodes)
    with pytest.raises(acgl.AcglError, match="already holds a run"):
        model.save("run")


@pytest.mark.parametrize("encoder", ["sage", "trees"])
def test_sample_weights_settle_labels_that_disagree(encoder):
    graphs = networks(8) * 2
    values = np.repeat([1.0, 5.0], 8)
    model = acgl.ACGLRegressor(encoder=encoder, epochs=60, width=8, learning_rate=0.03)
    answers = model.fit(graphs, values, sample_weight=np.repeat([3, 1], 8)).predict(graphs)
    np.testing.assert_allclose(answers, 2, atol=0.35)
    with pytest.raises(acgl.AcglError, match="none negative"):
        model.fit(graphs, values, sample_weight=-values)
