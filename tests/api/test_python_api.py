import pickle

import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.datasets import FakeDataset
from torch_geometric.nn.aggr import Aggregation
from torch_geometric.transforms import Constant
from torch_geometric.utils import from_networkx, to_networkx

import acgl
from tests.api.conftest import networks
from tests.graphs import AWKWARD, LARGE, ORDINARY, batch_of

GRAPHS = networks(40)
LABELS = np.array([graph.graph["y"] for graph in GRAPHS])
SMALL = {"width": 16, "epochs": 30, "device": "cpu"}


def test_every_exported_name_resolves():
    assert all(callable(getattr(acgl, name)) for name in acgl.__all__)


def test_the_aggregation_equals_the_built_in_readout_for_any_index():
    batch, readout = batch_of(ORDINARY, *AWKWARD, LARGE), acgl.ACRead(5, num_measures=3)
    expected = readout.readout(batch.x, batch)
    assert isinstance(readout, Aggregation)
    assert_close(readout(batch.x, ptr=torch.tensor(batch.segments.offsets), centrality=batch.centrality), expected)
    order = torch.randperm(len(batch.x), generator=torch.Generator().manual_seed(0))
    spaced = readout(batch.x[order], 2 * batch.batch[order], dim_size=12, centrality=batch.centrality[order])
    assert_close(spaced[::2], expected)
    assert not spaced[1::2].any()
    with pytest.raises(ValueError, match="attach_centralities"):
        readout(batch.x, batch.batch)


def test_centralities_attach_to_a_dataset_and_to_one_graph_alike():
    original = FakeDataset(12, 10, 2, num_channels=3, task="graph", transform=Constant())[2:]
    attached = acgl.attach_centralities(original)
    assert len(attached) == 10 and attached.num_features == 4 and "centrality" not in original[0]
    assert Batch.from_data_list(list(attached)).centrality.shape[1] == 9
    transform = pickle.loads(pickle.dumps(acgl.AddCentralities()))
    for before, after in zip(original, attached, strict=True):
        closeness = nx.closeness_centrality(to_networkx(before, to_undirected=True))
        assert_allclose(after.centrality[:, 2], list(closeness.values()), rtol=1e-6)
        assert_close(transform(before).centrality, after.centrality)


def test_the_classifier_cross_validates_and_survives_pickling():
    classifier = acgl.ACGLClassifier(**SMALL)
    with pytest.raises(NotFittedError):
        classifier.predict(GRAPHS)
    assert cross_val_score(classifier, GRAPHS, LABELS, cv=2, scoring="roc_auc").min() > 0.9
    probabilities = classifier.fit(GRAPHS, LABELS).predict_proba(GRAPHS)
    assert list(classifier.classes_) == ["path", "ring"] and classifier.score(GRAPHS, LABELS) > 0.9
    assert_allclose(pickle.loads(pickle.dumps(classifier)).predict_proba(GRAPHS), probabilities)
    assert_allclose(clone(classifier).fit(GRAPHS, LABELS).predict_proba(GRAPHS), probabilities)


def test_labels_stored_in_the_graphs_are_not_features():
    twins = [nx.path_graph(4) for _ in LABELS]
    for graph, label in zip(twins, LABELS, strict=True):
        graph.graph["y"] = label
    assert np.ptp(acgl.ACGLClassifier(**SMALL).fit(twins, LABELS).predict_proba(twins)[:, 0]) < 1e-5


def test_the_regressor_is_tuned_by_a_parallel_grid_search():
    graphs = [from_networkx(nx.path_graph(size)) for size in np.random.default_rng(0).integers(3, 30, 40).tolist()]
    sizes = np.array([graph.num_nodes for graph in graphs], float)
    search = GridSearchCV(
        acgl.ACGLRegressor(**SMALL), {"epochs": np.array([1, 60])}, cv=2, n_jobs=2, error_score="raise"
    )
    assert search.fit(graphs, sizes).best_params_ == {"epochs": 60} and search.best_score_ > 0.8
    several = np.stack([sizes, np.where(sizes > 10, sizes, np.nan)], axis=1)
    assert acgl.ACGLRegressor(**SMALL).fit(graphs, several).predict(graphs[:3]).shape == (3, 2)


def test_the_transformer_feeds_a_pipeline():
    smiles = [f"{end}{'C' * length}" for length in range(1, 11) for end in ("Cl", "O")]
    pipeline = make_pipeline(acgl.ACGLTransformer(**SMALL), LogisticRegression(C=1e4))
    assert cross_val_score(pipeline, np.array(smiles), [0, 1] * 10, cv=2, error_score="raise").mean() > 0.7
    fitted = pipeline.fit(smiles, [0, 1] * 10)[0]
    assert fitted.transform(["CC"]).shape == (1, len(fitted.get_feature_names_out()))
    with pytest.raises(ValueError, match="Item 1 cannot be read"):
        fitted.transform(["CC", "C1CC"])
