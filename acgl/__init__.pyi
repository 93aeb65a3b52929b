# Written by docs/generate.py, for editors and type checkers. Do not edit.
# ruff: noqa
# fmt: off
from acgl.api import estimators
from acgl.api.applying.load import Model
from acgl.api.applying.load import load
from acgl.api.benchmark import benchmark
from acgl.api.precompute import Precomputed
from acgl.api.pyg import AddCentralities
from acgl.api.pyg import attach_centralities
from acgl.api.report import report
from acgl.config.read_options import ReadOptions
from acgl.config.settings import Settings
from acgl.errors import AcglError
from acgl.reporting.explanation import Explanation
from acgl.runs.record import Run
from acgl.runtime.console import quiet
from acgl.trainer.nn.pyg_adapter import ACRead
from collections.abc import Sequence
from os import PathLike
from polars.dataframe.frame import DataFrame
from typing import Any

__all__ = ['info', 'precompute', 'profile', 'train', 'cluster', 'predict', 'evaluate', 'embed', 'explain', 'load',
        'benchmark', 'report', 'cache', 'quiet', 'Run', 'Model', 'Explanation', 'Settings', 'ReadOptions', 'AcglError',
        'ACGLClassifier', 'ACGLRegressor', 'ACGLTransformer', 'ProfileTransformer', 'attach_centralities',
        'AddCentralities', 'ACRead']

def info(data: object, *, jobs: int | None = None, cache: str | PathLike[str] | None = None, target: Sequence[str] = (),
        feature: Sequence[str] = (), ignore: Sequence[str] = (), categorical: Sequence[str] = (),
        id_column: str | None = None, node_column: str | None = None, source_column: str | None = None,
        destination_column: str | None = None, smiles_column: str | None = None, group_column: str | None = None,
        split_column: str | None = None, time_column: str | None = None, sample_weight: str | None = None,
        decimal: str | None = None, as_written: bool = False, directed: bool | None = None, weight: str | None = None,
        length: str | None = None, keep_edges: float | None = None, named_nodes: bool | None = None) -> dict[str, Any]:
    """Return a dataset's sizes, features, targets, oddities and the reader's notes, ready for JSON.

    Args:
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Common options:
        target: The columns to predict, or a pattern such as 'NR-*'.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        group_column: A column of groups, each of which stays on one side of every split.
        split_column: A column that puts each graph in a part of the split.
        time_column: A column of dates or numbers. Each fold then tests on what follows its training.
        sample_weight: A column that says how much each graph counts in training.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        jobs: The most cores to use in all. All by default.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> acgl.info("demo")["graphs"]
        300
    """

def precompute(data: Any, *, out: str | PathLike[str] | None = None, measures: Sequence[str] = ('default',),
        samples: int | None = None, engine: str = 'auto', jobs: int | None = None,
        cache: str | PathLike[str] | None = None, scheduler: str | None = None, keep: bool = True,
        target: Sequence[str] = (), feature: Sequence[str] = (), ignore: Sequence[str] = (),
        categorical: Sequence[str] = (), id_column: str | None = None, node_column: str | None = None,
        source_column: str | None = None, destination_column: str | None = None, smiles_column: str | None = None,
        group_column: str | None = None, split_column: str | None = None, time_column: str | None = None,
        sample_weight: str | None = None, decimal: str | None = None, as_written: bool = False,
        directed: bool | None = None, weight: str | None = None, length: str | None = None,
        keep_edges: float | None = None, named_nodes: bool | None = None) -> Precomputed | list[Precomputed]:
    """Compute a dataset's node centralities into the cache, and return them.

    The result has `.table`, `.values` and `.summary()`.

    Args:
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.
            A list of paths or names is several datasets, and gives a list of results.
        keep: If False, a result has only its summary, and memory does not grow with the dataset's nodes.

    Common options:
        out: Also write a row per node to this .csv or .parquet file.
        measures: Any of degree, betweenness, closeness, pagerank, hubs, authorities, load, harmonic, bridge,
            in_degree, out_degree, strength, negative_strength, core, clustering, square_clustering, eigenvector,
            katz, random_walk, or your own module:function, separated by commas. The name default stands for the
            first nine, with the degrees and strengths that the edges call for. Default: default.
        samples: Estimate the shortest-path measures from this many searches per component. By default they are
            exact. Between 1 and 2147483647.
        target: The columns to predict, or a pattern such as 'NR-*'.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        group_column: A column of groups, each of which stays on one side of every split.
        split_column: A column that puts each graph in a part of the split.
        time_column: A column of dates or numbers. Each fold then tests on what follows its training.
        sample_weight: A column that says how much each graph counts in training.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        jobs: The most cores to use in all. All by default.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.
        engine: auto, or networkit for NetworKit's own path routines. Default: auto.
        scheduler: A Dask scheduler to work on, as tcp://HOST:8786.

    Example:
        >>> import networkx as nx
        >>> acgl.precompute([nx.path_graph(3)], measures=["degree"], jobs=1).table["degree"].to_list()
        [0.5, 1.0, 0.5]
    """

def profile(data: Any, *, measures: Sequence[str] = ('default',), samples: int | None = None, jobs: int | None = None,
        cache: str | PathLike[str] | None = None, target: Sequence[str] = (), feature: Sequence[str] = (),
        ignore: Sequence[str] = (), categorical: Sequence[str] = (), id_column: str | None = None,
        node_column: str | None = None, source_column: str | None = None, destination_column: str | None = None,
        smiles_column: str | None = None, group_column: str | None = None, split_column: str | None = None,
        time_column: str | None = None, sample_weight: str | None = None, decimal: str | None = None,
        as_written: bool = False, directed: bool | None = None, weight: str | None = None, length: str | None = None,
        keep_edges: float | None = None, named_nodes: bool | None = None) -> DataFrame:
    """Return a row per readable graph: its `graph_id` and its centrality profile, which the tree model learns from.

    The counted patterns are those common in `data`. To keep test graphs out of that choice, use `ProfileTransformer`.

    Args:
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Common options:
        measures: Any of degree, betweenness, closeness, pagerank, hubs, authorities, load, harmonic, bridge,
            in_degree, out_degree, strength, negative_strength, core, clustering, square_clustering, eigenvector,
            katz, random_walk, or your own module:function, separated by commas. The name default stands for the
            first nine, with the degrees and strengths that the edges call for. Default: default.
        samples: Estimate the shortest-path measures from this many searches per component. By default they are
            exact. Between 1 and 2147483647.
        target: The columns to predict, or a pattern such as 'NR-*'.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        group_column: A column of groups, each of which stays on one side of every split.
        split_column: A column that puts each graph in a part of the split.
        time_column: A column of dates or numbers. Each fold then tests on what follows its training.
        sample_weight: A column that says how much each graph counts in training.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        jobs: The most cores to use in all. All by default.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> acgl.profile("demo", measures=["degree"], jobs=1).height
        300
    """

def train(data: Any, *, target: Sequence[str] = (), feature: Sequence[str] = (), ignore: Sequence[str] = (),
        categorical: Sequence[str] = (), id_column: str | None = None, node_column: str | None = None,
        source_column: str | None = None, destination_column: str | None = None, smiles_column: str | None = None,
        group_column: str | None = None, split_column: str | None = None, time_column: str | None = None,
        sample_weight: str | None = None, decimal: str | None = None, as_written: bool = False,
        directed: bool | None = None, weight: str | None = None, length: str | None = None,
        keep_edges: float | None = None, named_nodes: bool | None = None, preset: str = 'default',
        out: str | PathLike[str] | None = None, encoder: str = 'sage', readout: str = 'acread', width: int = 64,
        layers: int = 3, heads: int = 2, combine: str = 'hadamard', softmax: bool = True,
        measures: Sequence[str] = ('default',), samples: int | None = None, extras: Sequence[str] = ('features',
        'statistics', 'sum', 'degree', 'rings'), dropout: float = 0.0, ensemble: bool = False, with_trees: bool = False,
        epochs: int | None = None, batch_size: int | None = None, learning_rate: float = 0.005,
        weight_decay: float | None = None, optimizer: str = 'muon', schedule: str = 'one-cycle',
        validation: float = 0.0, patience: int | None = None, loss: str | None = None, class_weights: bool = False,
        seed: int = 0, threads: int = 1, folds: int | None = None, split: str | PathLike[str] | None = None,
        refit: bool = False, permutations: int = 0, tune: dict[str, list[Any]] | None = None, task: str | None = None,
        metric: str | None = None, positive: str | float | None = None, config: str | PathLike[str] | None = None,
        overwrite: bool = False, device: str = 'auto', jobs: int | None = None,
        cache: str | PathLike[str] | None = None) -> Run:
    """Train and score a model on each fold, save the run, and return it.

    An option that you leave out is as the config file has it, or else the preset. The defaults shown are those of the
    default preset.

    Args:
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Common options:
        target: The columns to predict, or a pattern such as 'NR-*'.
        preset: A named set of options: default; best, an ensemble with trees; or paper. Default: default.
        out: The run folder. By default a new one under runs/.
        folds: Folds to cross-validate over: 10, unless the data has a split. At least 2.
        split: official, scaffold, or a JSON file of train and test positions.
        refit: After the folds, train one model on all graphs, to predict with.
        task: The kind of task. By default each target's labels decide. One of: classification, binary, multiclass,
            regression.
        metric: The score to report, which also chooses the epoch on validation graphs. By default the task decides.
            One of: accuracy, balanced_accuracy, roc_auc, ap, precision, recall, f1, mcc, rmse, mae, r2, spearman,
            kendall.

    Model:
        encoder: gcn, sage, sgc, gat, gin, unet; raw, linear, mlp (ACGL); module:Class; or trees. Default: sage.
        readout: acread, centrality, a baseline such as sum, mean or max, or module:Class. Default: acread.
        width: Channels of the node states. Between 1 and 8192. Default: 64.
        layers: Layers of the encoder. Between 1 and 256. Default: 3.
        heads: Attention heads of ACRead. Between 1 and 256. Default: 2.
        combine: Whether ACRead weights each channel of a node, or whole nodes. One of: hadamard, linear. Default:
            hadamard.
        softmax: Normalise ACRead's weights over each graph's nodes. On by default.
        measures: Any of degree, betweenness, closeness, pagerank, hubs, authorities, load, harmonic, bridge,
            in_degree, out_degree, strength, negative_strength, core, clustering, square_clustering, eigenvector,
            katz, random_walk, or your own module:function, separated by commas. The name default stands for the
            first nine, with the degrees and strengths that the edges call for. Default: default.
        samples: Estimate the shortest-path measures from this many searches per component. By default they are
            exact. Between 1 and 2147483647.
        extras: Any of features, statistics, sum, degree, rings, separated by commas; or none. Default: features,
            statistics, sum, degree, rings.
        dropout: Dropout after each layer. Between 0 and 0.99. Default: 0.0.
        ensemble: Average the network with ACGL and the tree model.
        with_trees: Also score the tree model on the same folds.

    Training:
        epochs: Passes over the training graphs. If not set, 30, or down to 12 on large sets. At least 1.
        batch_size: Graphs per step. By default large sets get more. At least 2.
        learning_rate: The learning rate, or its peak under one-cycle. Between 1e-12 and 10. Default: 0.005.
        weight_decay: Weight decay. By default small sets get more. Between 0 and 10.
        optimizer: The optimizer. One of: muon, adamw, adam. Default: muon.
        schedule: How the learning rate changes. One of: one-cycle, constant. Default: one-cycle.
        validation: The share of the training graphs held out to choose the epoch, if the split has none. Between 0
            and 0.5. Default: 0.0.
        patience: Stop after this many epochs with no better validation score. At least 1.
        loss: The loss for quantities. By default mae if that is the metric, and otherwise mse. One of: mse, mae,
            huber.
        class_weights: Weight each class by the inverse of its share in training.
        seed: Seeds the folds, the weights and the batches. Between 0 and 4294967295. Default: 0.
        threads: Threads per fold. More can help a wide model, and change rounding. At least 1. Default: 1.
        permutations: Train this many more times on shuffled labels, for a p-value. Between 0 and 100000. Default:
            0.
        tune: Values to choose among inside each fold, by setting, as in {'width': [32, 64]}. In a file, the table
            [tune].
        positive: Which of two classes counts as a hit. By default their names decide.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        group_column: A column of groups, each of which stays on one side of every split.
        split_column: A column that puts each graph in a part of the split.
        time_column: A column of dates or numbers. Each fold then tests on what follows its training.
        sample_weight: A column that says how much each graph counts in training.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        config: A TOML file of options. Those given directly win over it.
        overwrite: Replace an earlier run once the new one is done.
        device: auto, cpu, cuda (folds share all GPUs) or cuda:N. Default: auto.
        jobs: The most cores to use in all. All by default.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> len(run.summary()["scores"])
        2
    """

def cluster(data: Any, *, target: Sequence[str] = (), feature: Sequence[str] = (), ignore: Sequence[str] = (),
        categorical: Sequence[str] = (), id_column: str | None = None, node_column: str | None = None,
        source_column: str | None = None, destination_column: str | None = None, smiles_column: str | None = None,
        group_column: str | None = None, split_column: str | None = None, decimal: str | None = None,
        as_written: bool = False, directed: bool | None = None, weight: str | None = None, length: str | None = None,
        keep_edges: float | None = None, named_nodes: bool | None = None, preset: str = 'default',
        out: str | PathLike[str] | None = None, encoder: str = 'gcn', readout: str = 'acread', width: int = 64,
        layers: int = 3, heads: int = 8, combine: str = 'hadamard', softmax: bool = True,
        measures: Sequence[str] = ('default',), samples: int | None = None, extras: Sequence[str] = (),
        dropout: float = 0.0, epochs: int | None = 20, batch_size: int | None = None, learning_rate: float = 0.001,
        weight_decay: float | None = None, optimizer: str = 'adamw', schedule: str = 'one-cycle', seed: int = 0,
        threads: int = 1, method: str | None = 'infograph', clusters: int | None = None,
        config: str | PathLike[str] | None = None, overwrite: bool = False, device: str = 'auto',
        jobs: int | None = None, cache: str | PathLike[str] | None = None) -> Run:
    """Learn embeddings without labels, cluster them with k-means, and save the run as `train` does.

    Labels, where there are any, give the default number of clusters and the scores, and nothing else.

    Args:
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Common options:
        target: The columns to predict, or a pattern such as 'NR-*'.
        preset: A named set of options: default; best, an ensemble with trees; or paper. Default: default.
        out: The run folder. By default a new one under runs/.
        method: The unsupervised objective. One of: infograph, graphcl. Default: infograph.
        clusters: How many clusters. By default, one per class of the labels. At least 2.

    Model:
        encoder: gcn, sage, sgc, gat, gin, unet; raw, linear, mlp (ACGL); module:Class; or trees. Default: gcn.
        readout: acread, centrality, a baseline such as sum, mean or max, or module:Class. Default: acread.
        width: Channels of the node states. Between 1 and 8192. Default: 64.
        layers: Layers of the encoder. Between 1 and 256. Default: 3.
        heads: Attention heads of ACRead. Between 1 and 256. Default: 8.
        combine: Whether ACRead weights each channel of a node, or whole nodes. One of: hadamard, linear. Default:
            hadamard.
        softmax: Normalise ACRead's weights over each graph's nodes. On by default.
        measures: Any of degree, betweenness, closeness, pagerank, hubs, authorities, load, harmonic, bridge,
            in_degree, out_degree, strength, negative_strength, core, clustering, square_clustering, eigenvector,
            katz, random_walk, or your own module:function, separated by commas. The name default stands for the
            first nine, with the degrees and strengths that the edges call for. Default: default.
        samples: Estimate the shortest-path measures from this many searches per component. By default they are
            exact. Between 1 and 2147483647.
        extras: Any of features, statistics, sum, degree, rings, separated by commas; or none.
        dropout: Dropout after each layer. Between 0 and 0.99. Default: 0.0.

    Training:
        epochs: Passes over the training graphs. If not set, 30, or down to 12 on large sets. At least 1. Default:
            20.
        batch_size: Graphs per step. By default large sets get more. At least 2.
        learning_rate: The learning rate, or its peak under one-cycle. Between 1e-12 and 10. Default: 0.001.
        weight_decay: Weight decay. By default small sets get more. Between 0 and 10.
        optimizer: The optimizer. One of: muon, adamw, adam. Default: adamw.
        schedule: How the learning rate changes. One of: one-cycle, constant. Default: one-cycle.
        seed: Seeds the folds, the weights and the batches. Between 0 and 4294967295. Default: 0.
        threads: Threads per fold. More can help a wide model, and change rounding. At least 1. Default: 1.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        group_column: A column of groups, each of which stays on one side of every split.
        split_column: A column that puts each graph in a part of the split.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        config: A TOML file of options. Those given directly win over it.
        overwrite: Replace an earlier run once the new one is done.
        device: auto, cpu, cuda (folds share all GPUs) or cuda:N. Default: auto.
        jobs: The most cores to use in all. All by default.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> run = acgl.cluster("demo", clusters=3, epochs=1, width=8, jobs=1)
        >>> 0 <= run.summary()["nmi"] <= 1
        True
    """

def predict(run: str | PathLike[str] | Run, data: Any, *, out: str | PathLike[str] | None = None,
        keep: str | Sequence[str] | None = (), confidence: float = 0.9, fold: int | None = None,
        feature: Sequence[str] = (), ignore: Sequence[str] = (), categorical: Sequence[str] = (),
        id_column: str | None = None, node_column: str | None = None, source_column: str | None = None,
        destination_column: str | None = None, smiles_column: str | None = None, decimal: str | None = None,
        as_written: bool = False, directed: bool | None = None, weight: str | None = None, length: str | None = None,
        keep_edges: float | None = None, named_nodes: bool | None = None, allow_import: bool = False,
        device: str = 'auto', jobs: int | None = None, cache: str | PathLike[str] | None = None) -> DataFrame | None:
    """Predict a row per input graph, in input order, each with an interval or a set of plausible classes.

    A refitted run predicts with its final model, and any other with the mean of its folds' models. The table is
    returned. With `out`, its rows stream to that file instead and nothing is returned. The data is read with the run's
    reading options, except for those that you give. For many small calls, `load` the run once.

    Args:
        run: A finished run, or its folder.
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Common options:
        out: The .csv or .parquet file to write. Without it, the command prints CSV.
        keep: Input columns to put beside the results, or a pattern such as '*'.
        confidence: How often an interval or set of classes should hold the truth. Default: 0.9.
        fold: Use this fold's model alone.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        allow_import: Import a run's module:Class, which runs its code.
        device: auto, cpu, cuda (folds share all GPUs) or cuda:N. Default: auto.
        jobs: The most cores to use in all. All by default.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> acgl.predict(run, "demo", jobs=1).select("graph_id", "prediction").shape
        (300, 2)
    """

def evaluate(run: str | PathLike[str] | Run, data: Any, *, target: str | Sequence[str] = (), confidence: float = 0.9,
        fold: int | None = None, feature: Sequence[str] = (), ignore: Sequence[str] = (),
        categorical: Sequence[str] = (), id_column: str | None = None, node_column: str | None = None,
        source_column: str | None = None, destination_column: str | None = None, smiles_column: str | None = None,
        decimal: str | None = None, as_written: bool = False, directed: bool | None = None, weight: str | None = None,
        length: str | None = None, keep_edges: float | None = None, named_nodes: bool | None = None,
        allow_import: bool = False, device: str = 'auto', jobs: int | None = None,
        cache: str | PathLike[str] | None = None) -> dict[str, Any]:
    """Score the predictions of a saved run against the labels of other graphs, and return what `--json` prints.

    `mean` is the score in the run's `metric`, and `metrics` has all others. `coverage` is the share of the labels that
    lie in their intervals. `in_training` counts the graphs that the model has learned from, which flatter the score.

    Args:
        run: A finished run, or its folder.
        data: A path, a TU or OGB name, `demo`, or Python objects such as a data frame or a list of graphs.

    Common options:
        target: The columns of labels, in the run's order, if they have other names.
        confidence: How often an interval or set of classes should hold the truth. Default: 0.9.
        fold: Use this fold's model alone.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        allow_import: Import a run's module:Class, which runs its code.
        device: auto, cpu, cuda (folds share all GPUs) or cuda:N. Default: auto.
        jobs: The most cores to use in all. All by default.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> scores = acgl.evaluate(run, "demo", fold=0, jobs=1)
        >>> scores["metric"], scores["graphs"], scores["in_training"]
        ('accuracy', 300, 150)
    """

def embed(run: str | PathLike[str] | Run, data: Any, *, out: str | PathLike[str] | None = None,
        keep: str | Sequence[str] | None = (), fold: int | None = None, feature: Sequence[str] = (),
        ignore: Sequence[str] = (), categorical: Sequence[str] = (), id_column: str | None = None,
        node_column: str | None = None, source_column: str | None = None, destination_column: str | None = None,
        smiles_column: str | None = None, decimal: str | None = None, as_written: bool = False,
        directed: bool | None = None, weight: str | None = None, length: str | None = None,
        keep_edges: float | None = None, named_nodes: bool | None = None, allow_import: bool = False,
        device: str = 'auto', jobs: int | None = None, cache: str | PathLike[str] | None = None) -> DataFrame | None:
    """Return a vector for each input graph, in input order, or stream the vectors to `out`.

    One model makes them all, since each has a space of its own: a refitted run's final one, or else that of fold 0.

    Args:
        run: A finished run, or its folder.
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Common options:
        out: The .csv or .parquet file to write.
        keep: Input columns to put beside the results, or a pattern such as '*'.
        fold: Use this fold's model alone.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        allow_import: Import a run's module:Class, which runs its code.
        device: auto, cpu, cuda (folds share all GPUs) or cuda:N. Default: auto.
        jobs: The most cores to use in all. All by default.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> acgl.embed(run, "demo", jobs=1).height
        300
    """

def explain(run: str | PathLike[str] | Run, data: Any, *, graph: str | int | Sequence[str | int] = (),
        out: str | PathLike[str] | None = None, target: str | None = None, limit: int = 500, fold: int | None = None,
        feature: Sequence[str] = (), ignore: Sequence[str] = (), categorical: Sequence[str] = (),
        id_column: str | None = None, node_column: str | None = None, source_column: str | None = None,
        destination_column: str | None = None, smiles_column: str | None = None, decimal: str | None = None,
        as_written: bool = False, directed: bool | None = None, weight: str | None = None, length: str | None = None,
        keep_edges: float | None = None, named_nodes: bool | None = None, allow_import: bool = False,
        device: str = 'auto', jobs: int | None = None, cache: str | PathLike[str] | None = None) -> Explanation:
    """Explain which nodes and which centralities a run's predictions rest on.

    It explains the graphs that `graph` names, or else a sample. If a sample's nodes have names, such as brain regions,
    the result's `cohort` also ranks them over its graphs.

    Args:
        run: A finished run, or its folder.
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Common options:
        out: An .html, .svg or .png picture, with two tables beside it; or .csv or .parquet for the nodes alone.
        graph: The ids of the graphs to explain. By default a sample.
        target: Which of several targets to explain. The first by default.
        limit: The most graphs in the sample, without --graph. Default: 500.
        fold: Use this fold's model alone.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        allow_import: Import a run's module:Class, which runs its code.
        device: auto, cpu, cuda (folds share all GPUs) or cuda:N. Default: auto.
        jobs: The most cores to use in all. All by default.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> explanation = acgl.explain(run, "demo", graph=[0, 7], jobs=1)
        >>> explanation.predictions["graph_id"].to_list()
        [0, 7]
    """

def cache(action: str = 'list', *, cache: str | PathLike[str] | None = None, everything: bool = False) -> DataFrame:
    """Inspect or clean the centrality cache, and return a table of what was found or removed.

    Args:
        action: `list` gives a row per measure and version. `verify` checks every file, and its column `ok` says
            which are intact. `prune` removes damaged files, retired measure versions and abandoned temporary files.
            `compact` merges small files.

    Common options:
        everything: With prune: remove all centralities.

    Running:
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> _ = acgl.precompute("demo", measures=["degree"], cache="my-cache", jobs=1)
        >>> acgl.cache("verify", cache="my-cache")["ok"].all()
        True
    """

class ACGLClassifier(estimators.ACGLClassifier):
    """A scikit-learn classifier that predicts one class per graph.

    A parameter that is None is as the preset has it. `fit` trains one model, so `metric` only chooses the
    epoch, where `validation` holds graphs out.

    Common options:
        preset: A named set of options: default; best, an ensemble with trees; or paper. Default: default.
        metric: The score to report, which also chooses the epoch on validation graphs. By default the task decides.
            One of: accuracy, balanced_accuracy, roc_auc, ap, precision, recall, f1, mcc, rmse, mae, r2, spearman,
            kendall.

    Model:
        encoder: gcn, sage, sgc, gat, gin, unet; raw, linear, mlp (ACGL); module:Class; or trees. Default: sage.
        readout: acread, centrality, a baseline such as sum, mean or max, or module:Class. Default: acread.
        width: Channels of the node states. Between 1 and 8192. Default: 64.
        layers: Layers of the encoder. Between 1 and 256. Default: 3.
        heads: Attention heads of ACRead. Between 1 and 256. Default: 2.
        combine: Whether ACRead weights each channel of a node, or whole nodes. One of: hadamard, linear. Default:
            hadamard.
        softmax: Normalise ACRead's weights over each graph's nodes. On by default.
        measures: Any of degree, betweenness, closeness, pagerank, hubs, authorities, load, harmonic, bridge,
            in_degree, out_degree, strength, negative_strength, core, clustering, square_clustering, eigenvector,
            katz, random_walk, or your own module:function, separated by commas. The name default stands for the
            first nine, with the degrees and strengths that the edges call for. Default: default.
        samples: Estimate the shortest-path measures from this many searches per component. By default they are
            exact. Between 1 and 2147483647.
        extras: Any of features, statistics, sum, degree, rings, separated by commas; or none. Default: features,
            statistics, sum, degree, rings.
        dropout: Dropout after each layer. Between 0 and 0.99. Default: 0.0.
        ensemble: Average the network with ACGL and the tree model.

    Training:
        random_state: The seed, a NumPy RandomState, or None. Default: 0.
        epochs: Passes over the training graphs. If not set, 30, or down to 12 on large sets. At least 1.
        batch_size: Graphs per step. By default large sets get more. At least 2.
        learning_rate: The learning rate, or its peak under one-cycle. Between 1e-12 and 10. Default: 0.005.
        weight_decay: Weight decay. By default small sets get more. Between 0 and 10.
        optimizer: The optimizer. One of: muon, adamw, adam. Default: muon.
        schedule: How the learning rate changes. One of: one-cycle, constant. Default: one-cycle.
        validation: The share of the training graphs held out to choose the epoch, if the split has none. Between 0
            and 0.5. Default: 0.0.
        patience: Stop after this many epochs with no better validation score. At least 1.
        class_weights: Weight each class by the inverse of its share in training.
        threads: Threads per fold. More can help a wide model, and change rounding. At least 1. Default: 1.
        positive: Which of two classes counts as a hit. By default their names decide.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        device: auto, cpu, cuda (folds share all GPUs) or cuda:N. Default: auto.
        n_jobs: The most cores for parsing and centralities. None is all. Default: 1.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.path_graph(4), nx.cycle_graph(4), nx.path_graph(5), nx.cycle_graph(5)]
        >>> model = acgl.ACGLClassifier(epochs=1, width=8).fit(graphs, ["path", "ring", "path", "ring"])
        >>> model.predict_proba(graphs).shape
        (4, 2)
    """
    def __init__(self, *, preset: str = 'default', random_state: Any = 0, device: str = 'auto', n_jobs: int | None = 1,
            cache: str | PathLike[str] | None = None, encoder: str | None = None, readout: str | None = None,
            width: int | None = None, layers: int | None = None, heads: int | None = None, combine: str | None = None,
            softmax: bool | None = None, measures: Sequence[str] | None = None, samples: int | None = None,
            extras: Sequence[str] | None = None, dropout: float | None = None, ensemble: bool | None = None,
            epochs: int | None = None, batch_size: int | None = None, learning_rate: float | None = None,
            weight_decay: float | None = None, optimizer: str | None = None, schedule: str | None = None,
            validation: float | None = None, patience: int | None = None, class_weights: bool | None = False,
            threads: int | None = None, metric: str | None = None, positive: str | float | None = None,
            feature: Sequence[str] | None = None, ignore: Sequence[str] | None = None,
            categorical: Sequence[str] | None = None, id_column: str | None = None, node_column: str | None = None,
            source_column: str | None = None, destination_column: str | None = None, smiles_column: str | None = None,
            decimal: str | None = None, as_written: bool | None = None, directed: bool | None = None,
            weight: str | None = None, length: str | None = None, keep_edges: float | None = None,
            named_nodes: bool | None = None) -> None: ...

class ACGLRegressor(estimators.ACGLRegressor):
    """A scikit-learn regressor that predicts one value per graph, or several.

    A parameter that is None is as the preset has it. `fit` trains one model, so `metric` only chooses the
    epoch, where `validation` holds graphs out.

    Common options:
        preset: A named set of options: default; best, an ensemble with trees; or paper. Default: default.
        metric: The score to report, which also chooses the epoch on validation graphs. By default the task decides.
            One of: accuracy, balanced_accuracy, roc_auc, ap, precision, recall, f1, mcc, rmse, mae, r2, spearman,
            kendall.

    Model:
        encoder: gcn, sage, sgc, gat, gin, unet; raw, linear, mlp (ACGL); module:Class; or trees. Default: sage.
        readout: acread, centrality, a baseline such as sum, mean or max, or module:Class. Default: acread.
        width: Channels of the node states. Between 1 and 8192. Default: 64.
        layers: Layers of the encoder. Between 1 and 256. Default: 3.
        heads: Attention heads of ACRead. Between 1 and 256. Default: 2.
        combine: Whether ACRead weights each channel of a node, or whole nodes. One of: hadamard, linear. Default:
            hadamard.
        softmax: Normalise ACRead's weights over each graph's nodes. On by default.
        measures: Any of degree, betweenness, closeness, pagerank, hubs, authorities, load, harmonic, bridge,
            in_degree, out_degree, strength, negative_strength, core, clustering, square_clustering, eigenvector,
            katz, random_walk, or your own module:function, separated by commas. The name default stands for the
            first nine, with the degrees and strengths that the edges call for. Default: default.
        samples: Estimate the shortest-path measures from this many searches per component. By default they are
            exact. Between 1 and 2147483647.
        extras: Any of features, statistics, sum, degree, rings, separated by commas; or none. Default: features,
            statistics, sum, degree, rings.
        dropout: Dropout after each layer. Between 0 and 0.99. Default: 0.0.
        ensemble: Average the network with ACGL and the tree model.

    Training:
        random_state: The seed, a NumPy RandomState, or None. Default: 0.
        epochs: Passes over the training graphs. If not set, 30, or down to 12 on large sets. At least 1.
        batch_size: Graphs per step. By default large sets get more. At least 2.
        learning_rate: The learning rate, or its peak under one-cycle. Between 1e-12 and 10. Default: 0.005.
        weight_decay: Weight decay. By default small sets get more. Between 0 and 10.
        optimizer: The optimizer. One of: muon, adamw, adam. Default: muon.
        schedule: How the learning rate changes. One of: one-cycle, constant. Default: one-cycle.
        validation: The share of the training graphs held out to choose the epoch, if the split has none. Between 0
            and 0.5. Default: 0.0.
        patience: Stop after this many epochs with no better validation score. At least 1.
        loss: The loss for quantities. By default mae if that is the metric, and otherwise mse. One of: mse, mae,
            huber.
        threads: Threads per fold. More can help a wide model, and change rounding. At least 1. Default: 1.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        device: auto, cpu, cuda (folds share all GPUs) or cuda:N. Default: auto.
        n_jobs: The most cores for parsing and centralities. None is all. Default: 1.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.path_graph(size) for size in range(3, 7)]
        >>> acgl.ACGLRegressor(epochs=1, width=8).fit(graphs, [0.5, 0.9, 1.6, 2.0]).predict(graphs).shape
        (4,)
    """
    def __init__(self, *, preset: str = 'default', random_state: Any = 0, device: str = 'auto', n_jobs: int | None = 1,
            cache: str | PathLike[str] | None = None, encoder: str | None = None, readout: str | None = None,
            width: int | None = None, layers: int | None = None, heads: int | None = None, combine: str | None = None,
            softmax: bool | None = None, measures: Sequence[str] | None = None, samples: int | None = None,
            extras: Sequence[str] | None = None, dropout: float | None = None, ensemble: bool | None = None,
            epochs: int | None = None, batch_size: int | None = None, learning_rate: float | None = None,
            weight_decay: float | None = None, optimizer: str | None = None, schedule: str | None = None,
            validation: float | None = None, patience: int | None = None, loss: str | None = None,
            threads: int | None = None, metric: str | None = None, feature: Sequence[str] | None = None,
            ignore: Sequence[str] | None = None, categorical: Sequence[str] | None = None, id_column: str | None = None,
            node_column: str | None = None, source_column: str | None = None, destination_column: str | None = None,
            smiles_column: str | None = None, decimal: str | None = None, as_written: bool | None = None,
            directed: bool | None = None, weight: str | None = None, length: str | None = None,
            keep_edges: float | None = None, named_nodes: bool | None = None) -> None: ...

class ACGLTransformer(estimators.ACGLTransformer):
    """A scikit-learn transformer that embeds graphs with a model trained without labels.

    A parameter that is None is as the preset has it. The defaults are those of `cluster`.

    Common options:
        preset: A named set of options: default; best, an ensemble with trees; or paper. Default: default.
        method: The unsupervised objective. One of: infograph, graphcl. Default: infograph.

    Model:
        encoder: gcn, sage, sgc, gat, gin, unet; raw, linear, mlp (ACGL); module:Class; or trees. Default: gcn.
        readout: acread, centrality, a baseline such as sum, mean or max, or module:Class. Default: acread.
        width: Channels of the node states. Between 1 and 8192. Default: 64.
        layers: Layers of the encoder. Between 1 and 256. Default: 3.
        heads: Attention heads of ACRead. Between 1 and 256. Default: 8.
        combine: Whether ACRead weights each channel of a node, or whole nodes. One of: hadamard, linear. Default:
            hadamard.
        softmax: Normalise ACRead's weights over each graph's nodes. On by default.
        measures: Any of degree, betweenness, closeness, pagerank, hubs, authorities, load, harmonic, bridge,
            in_degree, out_degree, strength, negative_strength, core, clustering, square_clustering, eigenvector,
            katz, random_walk, or your own module:function, separated by commas. The name default stands for the
            first nine, with the degrees and strengths that the edges call for. Default: default.
        samples: Estimate the shortest-path measures from this many searches per component. By default they are
            exact. Between 1 and 2147483647.
        extras: Any of features, statistics, sum, degree, rings, separated by commas; or none.
        dropout: Dropout after each layer. Between 0 and 0.99. Default: 0.0.

    Training:
        random_state: The seed, a NumPy RandomState, or None. Default: 0.
        epochs: Passes over the training graphs. If not set, 30, or down to 12 on large sets. At least 1. Default:
            20.
        batch_size: Graphs per step. By default large sets get more. At least 2.
        learning_rate: The learning rate, or its peak under one-cycle. Between 1e-12 and 10. Default: 0.001.
        weight_decay: Weight decay. By default small sets get more. Between 0 and 10.
        optimizer: The optimizer. One of: muon, adamw, adam. Default: adamw.
        schedule: How the learning rate changes. One of: one-cycle, constant. Default: one-cycle.
        threads: Threads per fold. More can help a wide model, and change rounding. At least 1. Default: 1.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        device: auto, cpu, cuda (folds share all GPUs) or cuda:N. Default: auto.
        n_jobs: The most cores for parsing and centralities. None is all. Default: 1.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.path_graph(size) for size in range(3, 7)]
        >>> len(acgl.ACGLTransformer(epochs=1, width=8).fit_transform(graphs))
        4
    """
    def __init__(self, *, preset: str = 'default', random_state: Any = 0, device: str = 'auto', n_jobs: int | None = 1,
            cache: str | PathLike[str] | None = None, encoder: str | None = None, readout: str | None = None,
            width: int | None = None, layers: int | None = None, heads: int | None = None, combine: str | None = None,
            softmax: bool | None = None, measures: Sequence[str] | None = None, samples: int | None = None,
            extras: Sequence[str] | None = None, dropout: float | None = None, epochs: int | None = None,
            batch_size: int | None = None, learning_rate: float | None = None, weight_decay: float | None = None,
            optimizer: str | None = None, schedule: str | None = None, threads: int | None = None,
            method: str | None = 'infograph', feature: Sequence[str] | None = None, ignore: Sequence[str] | None = None,
            categorical: Sequence[str] | None = None, id_column: str | None = None, node_column: str | None = None,
            source_column: str | None = None, destination_column: str | None = None, smiles_column: str | None = None,
            decimal: str | None = None, as_written: bool | None = None, directed: bool | None = None,
            weight: str | None = None, length: str | None = None, keep_edges: float | None = None,
            named_nodes: bool | None = None) -> None: ...

class ProfileTransformer(estimators.ProfileTransformer):
    """A scikit-learn transformer that turns graphs into their centrality profiles, for a model of your own.

    Common options:
        measures: Any of degree, betweenness, closeness, pagerank, hubs, authorities, load, harmonic, bridge,
            in_degree, out_degree, strength, negative_strength, core, clustering, square_clustering, eigenvector,
            katz, random_walk, or your own module:function, separated by commas. The name default stands for the
            first nine, with the degrees and strengths that the edges call for. Default: default.
        samples: Estimate the shortest-path measures from this many searches per component. By default they are
            exact. Between 1 and 2147483647.

    Reading the data:
        feature: Columns for the model to see that acgl would leave out, or a pattern.
        ignore: Columns to leave out, or a pattern.
        categorical: Columns whose numbers are categories, or a pattern.
        id_column: The column of graph ids.
        node_column: The nodes table's column of node ids.
        source_column: The edges table's column for one end of an edge.
        destination_column: The edges table's column for the other end of an edge.
        smiles_column: The column of SMILES.
        decimal: The decimal mark, where a table leaves it open. One of: point, comma.
        as_written: Keep each molecule's salts, solvents and charges.

    Direction, weights and named nodes:
        directed: Read each edge as pointing from its source to its target. By default the data decides.
        weight: The edge column of strengths, or none. By default the one called weight.
        length: The edge column of distances, in place of strengths.
        keep_edges: Keep this share of each graph's pairs, the strongest. Between 1e-09 and 1.
        named_nodes: Take a node's id to mean the same in every graph. By default, if all graphs share their names.

    Running:
        n_jobs: The most cores for parsing and centralities. None is all. Default: 1.
        cache: A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.path_graph(size) for size in range(3, 7)]
        >>> len(acgl.ProfileTransformer(measures=["degree"]).fit_transform(graphs))
        4
    """
    def __init__(self, *, measures: Sequence[str] = ('default',), samples: int | None = None,
            feature: Sequence[str] = (), ignore: Sequence[str] = (), categorical: Sequence[str] = (),
            id_column: str | None = None, node_column: str | None = None, source_column: str | None = None,
            destination_column: str | None = None, smiles_column: str | None = None, decimal: str | None = None,
            as_written: bool = False, directed: bool | None = None, weight: str | None = None,
            length: str | None = None, keep_edges: float | None = None, named_nodes: bool | None = None,
            n_jobs: int | None = 1, cache: str | PathLike[str] | None = None) -> None: ...
