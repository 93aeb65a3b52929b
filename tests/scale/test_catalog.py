import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import acgl
from acgl.data.cache import files
from acgl.data.cache.catalog import Catalog
from acgl.data.keyindex import KeyIndex
from acgl.pipeline.centralities import centralities
from tests.pipeline.oracles import structure_of

GRAPHS = [nx.gnm_random_graph(9, 12, seed) for seed in range(14)]


@pytest.fixture
def many_small_runs(any_cache, monkeypatch):
    monkeypatch.setattr("acgl.data.cache.catalog.MAX_FILES_WITHOUT_INDEX", 3)
    return np.concatenate([centralities(structure_of([graph]), cache=any_cache) for graph in GRAPHS])


def calls_to(name, monkeypatch):
    calls, original = [], getattr(files, name)
    monkeypatch.setattr(files, name, lambda *given: calls.append(given) or original(*given))
    return calls


@given(st.lists(st.lists(st.integers(0, 30), max_size=20), max_size=8))
def test_the_key_index_finds_what_a_list_would(batches):
    index = KeyIndex()
    for number, batch in enumerate(batches):
        index.add(np.array(batch, np.uint64), np.full(len(batch), number, np.int32))
    expected = sorted((key, number) for number, batch in enumerate(batches) for key in batch)
    assert sorted(zip(*index.find(np.arange(32, dtype=np.uint64)), strict=True)) == expected


def test_a_lookup_opens_only_the_index_the_newest_files_and_the_one_it_needs(many_small_runs, any_cache, monkeypatch):
    peeked, opened = calls_to("peek", monkeypatch), calls_to("open_verified", monkeypatch)
    result = acgl.precompute(GRAPHS[2:3], cache=any_cache)
    assert result.reused == 1 and len(peeked) <= 3 and len(opened) == 2
    assert_array_equal(result.values, many_small_runs[18:27])


@pytest.mark.parametrize("harm", ["damage", "remove"])
def test_a_cache_is_whole_without_its_index(many_small_runs, any_cache, harm):
    folder = Catalog(any_cache).index_folder
    (name,) = files.list_files(folder)
    folder.write(name, folder.read(name)[:-1]) if harm == "damage" else folder.remove(name)
    assert acgl.precompute(GRAPHS, cache=any_cache).reused == len(GRAPHS)
    (name,) = files.list_files(folder)
    files.open_verified(folder, name)


def test_a_file_that_the_index_names_may_be_gone(many_small_runs, any_cache):
    folder = Catalog(any_cache).folder
    for name in files.list_files(folder)[:5]:
        folder.remove(name)
    result = acgl.precompute(GRAPHS, cache=any_cache)
    assert result.reused == len(GRAPHS) - 5
    assert_array_equal(result.values, many_small_runs)


def test_compaction_keeps_every_value_once_and_can_be_repeated(many_small_runs, any_cache):
    acgl.precompute(GRAPHS[:2], measures=["core"], cache=any_cache)
    assert acgl.cache("compact", cache=any_cache).select("replaces", "graphs").rows() == [(14, 14)]
    assert acgl.cache("compact", cache=any_cache).is_empty()
    assert len(files.list_files(Catalog(any_cache).folder)) == 2
    result = acgl.precompute(GRAPHS, cache=any_cache)
    assert result.reused == len(GRAPHS)
    assert_array_equal(result.values, many_small_runs)


def test_a_reader_follows_values_that_are_moved_under_it(many_small_runs, any_cache, monkeypatch):
    candidates = Catalog.candidates

    def compact_after_the_listing(catalog, keys):
        acgl.cache("compact", cache=any_cache)
        return candidates(catalog, keys)

    monkeypatch.setattr(Catalog, "candidates", compact_after_the_listing)
    result = acgl.precompute(GRAPHS, cache=any_cache)
    assert result.reused == len(GRAPHS)
    assert_array_equal(result.values, many_small_runs)


def test_a_few_graphs_come_right_from_the_middle_of_a_long_file():
    graphs = [nx.gnm_random_graph(8 + seed % 3, 11, seed) for seed in range(1300)]
    acgl.precompute(graphs, measures=["load"], jobs=1)
    acgl.cache("compact")
    some = [graphs[at] for at in (1299, 3, 700, 1024, 511)]
    result = acgl.precompute(some, measures=["load"])
    assert result.reused == 5
    assert_array_equal(result.values, acgl.precompute(some, measures=["load"], cache="cold").values)
