"""Nodes are found by their ids alike, whether those are dense numbers, sparse numbers or text."""

import numpy as np
import polars as pl
import pytest

from acgl.data.formats.tables.joins import Nodes, find_ends, nodes_of_edges

SPELLINGS = {
    "dense": lambda number: number - 5,
    "sparse": lambda number: number * 10**6,
    "huge": lambda number: number + 2**40,
    "text": str,
    "padded": lambda number: f"{number // 2:0{2 + number % 2}}",  # 07 and 007 are two nodes
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_each_end_leads_to_its_own_node(spell):
    random = np.random.default_rng(0)
    graphs = random.choice([0, 1, 3], 40)
    ends = [Nodes(graphs, pl.Series(list(map(spell, random.integers(0, 30, 40).tolist())))) for _ in range(2)]
    named = [list(zip(graphs.tolist(), end.ids, strict=True)) for end in ends]
    expected = sorted({*named[0], *named[1]}, key=lambda node: (node[0], float(node[1]), node[1]))

    nodes, positions = nodes_of_edges(ends)
    assert list(zip(nodes.graphs.tolist(), nodes.ids, strict=True)) == expected
    assert [[expected[place] for place in end] for end in positions] == named

    some = expected[::-2]
    listed = Nodes(np.array([graph for graph, _ in some]), pl.Series([node for _, node in some]))
    found = [end.tolist() for end in find_ends(ends, listed)]
    assert found == [[some.index(node) if node in some else -1 for node in end] for end in named]
