import os
import stat
import struct
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from acgl.api.cache import cache
from acgl.api.precompute import precompute
from acgl.data.cache.catalog import Catalog
from acgl.data.cache.keys import cache_columns
from acgl.data.cache.lookup import Lookup
from acgl.errors import AcglError
from acgl.measures import DEFAULT_MEASURES, MEASURE_VERSIONS
from acgl.pipeline.centralities import centralities
from tests.conftest import stored_folder
from tests.pipeline.oracles import assert_match_oracles, structure_of


def some_graphs(seeds=range(20)):
    return [nx.gnm_random_graph(12, 15, seed) for seed in seeds]


def counts(graphs, **options):
    summary = precompute(graphs, **options).summary()
    return summary["computed"], summary["reused"]


def cache_files():
    return sorted(stored_folder().iterdir())


def test_a_second_run_computes_and_writes_nothing():
    first = precompute(some_graphs())
    written = {path: path.stat().st_mtime_ns for path in cache_files()}
    second = precompute(some_graphs())
    assert (first.reused, second.reused) == (0, 20)
    assert_array_equal(second.values, first.values)
    assert {path: path.stat().st_mtime_ns for path in cache_files()} == written


def test_values_that_are_not_kept_still_fill_the_cache():
    assert counts(some_graphs(range(10)), keep=False) == (10, 0)
    assert counts(some_graphs(), keep=False) == (10, 10)
    with pytest.raises(AcglError, match="keep=False"):
        _ = precompute(some_graphs(), keep=False).table
    result = precompute(some_graphs())
    assert result.reused == 20
    assert_array_equal(result.values, centralities(structure_of(some_graphs()), cache=stored_folder() / "other"))


def test_labels_order_and_subsets_compute_nothing():
    precompute(some_graphs())
    changed = []
    for graph in some_graphs()[::-2]:
        changed.append(nx.Graph(label=1))
        changed[-1].add_nodes_from(graph, colour="red")
        changed[-1].add_edges_from((high, low) for low, high in reversed(list(graph.edges)))
    result = precompute(changed)
    assert result.reused == 10
    assert_match_oracles(result.values, changed, DEFAULT_MEASURES)


def test_only_appended_and_edited_graphs_are_computed():
    precompute(some_graphs())
    graphs = some_graphs(range(30))
    assert counts(graphs) == (10, 20)
    graphs[3].remove_edge(*next(iter(graphs[3].edges)))
    graphs[4].add_node(12)
    assert counts(graphs) == (2, 28)
    assert pl.read_parquet(cache_files()).height == 32


def test_duplicates_are_counted_but_stored_once():
    graphs = some_graphs([0, 1, 0, 2, 1, 0])
    result = precompute(graphs)
    assert result.summary()["computed"] == 6
    assert pl.read_parquet(cache_files()).height == 3
    assert_match_oracles(result.values, graphs, DEFAULT_MEASURES)
    assert counts(graphs) == (0, 6)


def test_another_measure_keeps_the_others():
    precompute(some_graphs(range(10)), measures=["load", "degree"])
    precompute(some_graphs(range(5, 15)), measures=["degree", "core"])
    measures = ["core", "degree", "load"]
    result = precompute(some_graphs(), measures=measures)
    assert result.reused == 5
    assert_match_oracles(result.values, some_graphs(), measures)
    stored = [pl.read_parquet(path).unpivot(index="key") for path in cache_files()]
    assert pl.concat(stored).height == 20 * 3
    assert cache().select("measure", "graphs").rows() == [(name, 20) for name in measures]


def test_files_are_plain_parquet_in_the_documented_format():
    precompute([nx.path_graph(3)], measures=["degree"])
    [path] = cache_files()
    key = xxh3_128_digest(struct.pack("<6i", 3, 2, 0, 1, 1, 2))
    assert pl.read_parquet(path).to_dicts() == [{"key": key, "degree@1": [0.5, 1, 0.5]}]
    assert parquet.read_metadata(path).metadata[b"acgl.cache.format"] == b"1"
    assert path.parts[-3:] == ("centralities", "v1", f"{xxh3_128_hexdigest(path.read_bytes())}.parquet")


@pytest.mark.parametrize("keep", [True, False])
def test_no_flipped_bit_or_truncation_is_ever_served(keep):
    structure = structure_of(some_graphs(range(2)))
    centralities(structure, ["load"])
    [path] = cache_files()
    content = path.read_bytes()
    flipped = [content[:at] + bytes([byte ^ 1 << at % 8]) + content[at + 1 :] for at, byte in enumerate(content)]
    for damaged in flipped + [content[:length] for length in range(0, len(content), 13)]:
        path.write_bytes(damaged)
        assert Lookup(structure, {"load": cache_columns("load")}, Catalog(None), keep).read().sum() == 0
    path.write_bytes(content)
    assert Lookup(structure, {"load": cache_columns("load")}, Catalog(None), keep).read().sum() == 2


def test_a_damaged_file_is_reported_and_recomputed(capsys):
    clean = precompute(some_graphs()).values
    [path] = cache_files()
    path.write_bytes(path.read_bytes()[:-100])
    assert cache("verify")["ok"].to_list() == [False]
    again = precompute(some_graphs())
    assert "damaged" in capsys.readouterr().err
    assert again.reused == 0
    assert_array_equal(again.values, clean)
    assert cache("verify")["ok"].to_list() == [True]


def test_a_read_only_cache_serves_what_it_has(capsys):
    precompute(some_graphs(range(10)))
    stored_folder().chmod(0o555)
    if os.access(stored_folder(), os.W_OK):
        pytest.skip("permissions do not bind this user")
    result = precompute(some_graphs())
    stored_folder().chmod(0o755)
    assert result.reused == 10
    assert_match_oracles(result.values, some_graphs(), DEFAULT_MEASURES)
    assert capsys.readouterr().err.count("Cannot write to the cache") == 1


def test_a_cache_that_cannot_be_created_does_not_stop_the_run(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert counts(some_graphs(), cache="file/cache") == (20, 0)
    assert "Cannot write to the cache" in capsys.readouterr().err
    with pytest.raises(AcglError, match="is a file"):
        precompute(some_graphs(), cache="file")


def test_permissions_follow_the_umask():
    precompute(some_graphs(), cache="starts-the-worker")
    before = os.umask(0o002)
    try:
        precompute(some_graphs())
    finally:
        os.umask(before)
    assert stat.S_IMODE(stored_folder().stat().st_mode) & 0o777 == 0o775
    assert stat.S_IMODE(cache_files()[0].stat().st_mode) == 0o664


def test_workers_share_a_cold_cache():
    structure = structure_of(some_graphs(range(300)))
    clean = centralities(structure, cache="clean")
    subsets = [np.arange(300), np.arange(300), np.arange(100, 250)]
    with ThreadPoolExecutor(3) as threads:  # each thread gets a process of its own
        results = list(threads.map(lambda subset: centralities(structure.take(subset), jobs=1), subsets))
    for subset, values in zip(subsets, results, strict=True):
        assert_array_equal(values, clean[subset[0] * 12 : (subset[-1] + 1) * 12])
    assert cache("verify")["ok"].all()
    assert cache()["graphs"].to_list() == [300] * 9


def test_a_new_version_retires_one_measure_and_prune_keeps_the_rest(monkeypatch):
    precompute(some_graphs(), measures=["degree", "load"])
    precompute(some_graphs([99]), measures=["load"])
    monkeypatch.setitem(MEASURE_VERSIONS, "load", 2)
    assert Lookup(structure_of(some_graphs()), {"load": cache_columns("load")}, Catalog(None)).read().sum() == 0
    assert cache().select("measure", "current").rows() == [("degree", True), ("load", False)]
    assert cache("prune")["reason"].to_list() == ["retired"] * 2
    assert cache()["measure"].to_list() == ["degree"]
    assert counts(some_graphs(), measures=["degree"]) == (0, 20)


def test_prune_keeps_a_later_releases_measures(monkeypatch):
    precompute(some_graphs(), measures=["degree", "load"])
    monkeypatch.setitem(MEASURE_VERSIONS, "load", 0)
    monkeypatch.delitem(MEASURE_VERSIONS, "degree")
    assert cache("prune").is_empty()


@pytest.mark.parametrize("everything", [False, True])
def test_prune_removes_only_what_is_the_caches_own(everything):
    precompute(some_graphs())
    [good], folder, name = cache_files(), stored_folder(), "0" * 32 + ".parquet"
    damaged, abandoned, in_progress = folder / name, folder / f".{name}.aa.tmp", folder / f".{name}.bb.tmp"
    others = [folder / "mine.parquet", folder / ".notes.txt.aa.tmp", folder.with_name("v2") / name]
    for path in [damaged, abandoned, *others]:
        path.parent.mkdir(exist_ok=True)
        path.write_text("something")
        os.utime(path, (0, 0))
    in_progress.touch()

    removed = dict(cache("prune", everything=everything).select("file", "reason").rows())
    assert removed == {name: "damaged", abandoned.name: "abandoned"} | ({good.name: "everything"} if everything else {})
    assert all(path.exists() for path in [in_progress, *others])
    assert (good.exists(), damaged.exists(), abandoned.exists()) == (not everything, False, False)


@pytest.mark.parametrize("action", ["list", "verify", "prune"])
def test_a_missing_cache_is_empty_and_stays_missing(action, tmp_path):
    assert cache(action, cache="absent").is_empty()
    assert not (tmp_path / "absent").exists()


def test_bad_cache_options_are_refused():
    with pytest.raises(AcglError, match="Unknown cache action 'clear'"):
        cache("clear")
    with pytest.raises(AcglError, match="option of prune"):
        cache("list", everything=True)
