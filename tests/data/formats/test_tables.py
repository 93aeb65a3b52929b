import random
from datetime import date, timedelta

import polars as pl
import pytest

from acgl.config.read_options import ReadOptions
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import edge_lists, lines, tables_folder, workbook, write

EDGES = "graph_id,source,target,length\ncafé,a,b,0.5\ncafé,b,c,1250.25\nh,a,b,-2\n"
PLAIN_EDGES = "graph_id,source,target\ng,a,b\nh,a,b\n"
NODES = "graph_id,node_id\ng,a\ng,b\nh,a\nh,b\n"


def read(path, need_targets=False, **options):
    return read_graphs(path, ReadOptions(**options), purpose=Purpose.TRAIN if need_targets else Purpose.DESCRIBE)


def european(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (EDGES, "utf-8-sig"),
        (EDGES, "cp1252"),
        (EDGES.replace(",", "\t"), "utf-16"),
        (EDGES.replace("\n", "\r\n").rstrip(), "utf-8"),
        (EDGES.replace("\n", "\r"), "utf-8"),
        (european(EDGES), "utf-8"),
        (european(EDGES).replace("1250", "1.250"), "utf-8"),
        ("sep=;\n" + european(EDGES), "utf-8"),
        (EDGES.replace("1250.25", '"1,250.25"').replace("-2", "−2"), "utf-8"),
        (EDGES.replace("graph_id,source,target,length", "Graph ID,SOURCE,Target,Length"), "utf-8"),
        (EDGES.replace(",", " , ").replace("café", '"café"'), "utf-8"),
        (EDGES.replace("\n", "\n\n,,,\n"), "utf-8"),
        (EDGES.replace("\n", ",,\n"), "utf-8"),
        ("Road network, spring\nSource,Survey office\n\n" + EDGES, "utf-8"),
        (EDGES.replace("\nh,", "\ngraph_id,source,target,length\nh,"), "utf-8"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    graphs = read(write(tmp_path / "roads.csv", text, encoding))
    assert graphs.graph_ids.to_list() == ["café", "h"]
    assert edge_lists(graphs) == [[(0, 1), (1, 2)], [(0, 1)]]
    assert graphs.edge_features.to_dict(as_series=False) == {"length": [0.5, 1250.25, -2]}


def test_a_comma_that_could_mark_decimals_or_thousands_needs_an_option(tmp_path):
    path = write(tmp_path / "edges.tsv", "source\ttarget\tkm\na\tb\t7\nb\tc\t1,234\n")
    with pytest.raises(AcglError, match=r"line 3: .*'1,234'.* --decimal"):
        read(path)
    assert read(path, decimal="comma").edge_features["km"].to_list() == [7, 1.234]
    assert read(path, decimal="point").edge_features["km"].to_list() == [7, 1234]


@pytest.mark.parametrize("text", ["source;target;km;cars\na;b;0,5;1.200\n", 'source,target,km,cars\na,b,0.5,"1,200"\n'])
def test_other_columns_settle_the_decimal_mark(tmp_path, text):
    assert read(write(tmp_path / "edges.csv", text)).edge_features.rows() == [(0.5, 1200)]


def test_categories_are_spelled_alike_and_near_misses_are_pointed_out(tmp_path):
    kinds = ["caf\u00e9", "cafe\u0301", "TRUE", "true", "road", "Road", "x\0"]
    graphs = read(write(tmp_path / "edges.csv", lines(["from,to,kind", *((9, *row) for row in enumerate(kinds))])))
    assert graphs.edge_features["kind"].to_list()[:6] == ["café", "café", "true", "true", "road", "Road"]
    assert "'road', 'Road'" in graphs.notes[-1]


def test_ids_stay_as_typed(tmp_path):
    graphs = read(write(tmp_path / "edges.csv", "graph_id,source,target\n=1+1,007,7\n=1+1,7,NA\n01,<b>x</b>,null\n"))
    assert graphs.graph_ids.to_list() == ["=1+1", "01"]
    assert graphs.node_ids.to_list() == ["007", "7", "NA", "<b>x</b>", "null"]


def test_scattered_rows_give_the_same_graphs(tmp_path):
    rows = [(graph, node, node * 7 % 12, node / 2) for graph in "abc" for node in range(1, 12) if node % 2]
    header, labels = ("graph_id", "source", "target", "km"), "graph_id,label\nc,1\na,0\nb,1\n"
    tidy = read(tables_folder(tmp_path / "tidy", edges=lines([header, *rows[::2]]), graphs=labels))
    shuffled = random.Random(0).sample(rows[::2], len(rows[::2]))
    scattered = read(tables_folder(tmp_path / "scattered", edges=lines([header, *shuffled]), graphs=labels))
    assert scattered.graph_ids.to_list() == ["c", "a", "b"]
    assert edge_lists(scattered) == edge_lists(tidy)
    assert scattered.node_ids.equals(tidy.node_ids)
    assert scattered.edge_features.equals(tidy.edge_features)


def test_scattered_and_isolated_nodes_keep_their_features(tmp_path):
    nodes = "graph_id,node_id,kind,mass\nh,b,O,16\ng,a,C,12\nlone,a,N,\nh,a,C,n/a\ng,b,N,14\ng,c,C,12\n"
    graphs = read(tables_folder(tmp_path, edges=PLAIN_EDGES, nodes=nodes))
    assert graphs.graph_ids.to_list() == ["h", "g", "lone"]
    assert graphs.node_ids.to_list() == ["b", "a", "a", "b", "c", "a"]
    assert graphs.node_features.rows() == [("O", 16), ("C", None), ("C", 12), ("N", 14), ("C", 12), ("N", None)]
    assert edge_lists(graphs) == [[(0, 1)], [(0, 1)], []]


def test_a_graph_with_no_nodes_anywhere_is_reported_by_id(tmp_path):
    graphs = read(tables_folder(tmp_path, edges=PLAIN_EDGES, graphs="graph_id,label\ng,1\nghost,0\nh,2\n"), True)
    assert graphs.rejected.rows() == [(1, "ghost", "the graph has no nodes")]
    assert (graphs.rows.tolist(), graphs.targets["label"].to_list()) == ([0, 2], [1, 2])
    assert "ghost" in graphs.notes[0]


def test_dgl_layout_with_vector_cells(tmp_path):
    folder = tables_folder(
        tmp_path,
        edges='graph_id,src_id,dst_id,feat\n0,0,1,"0.5, 1"\n1,1,0,"2, 3"\n',
        nodes='graph_id,node_id,feat\n0,0,"1,0,0"\n0,1,"0,1,0"\n1,0,"0,0,1"\n1,1,"1,0,0"\n',
        graphs='graph_id,feat,label\n0,"[0.1, 0.2]",1\n1,"[0.3, 0.4]",0\n',
    )
    write(folder / "meta.yaml", "dataset_name: toy\n")
    graphs = read(folder, True, feature="feat")
    assert graphs.edge_features.rows() == [(0.5, 1), (2, 3)]
    assert graphs.node_features.columns == ["feat_0", "feat_1", "feat_2"]
    assert graphs.graph_features.rows() == [(0.1, 0.2), (0.3, 0.4)]
    assert graphs.targets.columns == ["label"]


def test_columns_can_be_named_by_option(tmp_path):
    folder = tables_folder(tmp_path, edges="case,u,v\n1,a,b\n", nodes="case,atom\n1,b\n1,a\n")
    with pytest.raises(AcglError, match=r"edges.csv has no column 'source' \(found: case, u, v\).*--source-column"):
        read(folder)
    graphs = read(folder, id_column="case", node_column="atom", source_column="u", destination_column="v")
    assert graphs.node_ids.to_list() == ["b", "a"]


def test_edges_without_graph_ids_are_one_graph(tmp_path):
    graphs = read(write(tmp_path / "karate.csv", "from,to,weight\n10,2,1\n2,1,3\n"))
    assert (len(graphs), graphs.node_ids.to_list()) == (1, ["1", "2", "10"])
    assert "one graph" in graphs.notes[0]
    assert graphs.structure.weights.tolist() == [3, 1]


@pytest.mark.parametrize("need_targets", [False, True])
def test_a_label_repeated_on_every_edge_is_never_a_feature(tmp_path, need_targets):
    text = "graph_id,source,target,bond,toxic\ng,a,b,1,yes\ng,b,c,2,yes\nh,a,b,1,no\nh,b,c,1,\n"
    graphs = read(write(tmp_path / "edges.csv", text), need_targets)
    assert (graphs.edge_features.columns, graphs.targets["toxic"].to_list()) == (["bond"], ["yes", "no"])
    with pytest.raises(AcglError, match="line 3: 'bond' changes within a graph"):
        read(tmp_path / "edges.csv", target="bond")


def test_a_label_copied_into_the_nodes_table_is_never_a_feature(tmp_path):
    nodes = "graph_id,node_id,sick,age\ng,a,1,30\ng,b,1,31\nh,a,0,40\nh,b,0,40\n"
    graphs = read(tables_folder(tmp_path, edges=PLAIN_EDGES, nodes=nodes, graphs="graph_id,sick\ng,1\nh,0\n"), True)
    assert (graphs.node_features.columns, graphs.targets.columns) == (["age"], ["sick"])


def test_training_options_carry_over_to_new_data(tmp_path):
    options = ReadOptions(target="y", categorical="ring", ignore="remark", feature="dose", group_column="lab")
    text = lines(
        [
            "graph_id,source,target,kind,ring,km,remark,dose,lab,y",
            "g,a,b,x,1,1,ok,5,A,0",
            "g,b,c,1,0,2,,5,A,0",
            "h,a,b,x,1,3,,6,B,1",
        ]
    )
    trained = read_graphs(write(tmp_path / "train.csv", text), options, purpose=Purpose.TRAIN)
    assert trained.annotations["group"].to_list() == ["A", "B"]

    text = "KM,Ring,Kind,target,source,graph_id,dose\n4,1.0,1,a,b,p,7\n4,0.0,1,b,c,p,7\n5,1.0,1,a,b,q,8\n"
    new = read_graphs(write(tmp_path / "new.csv", text), options, Purpose.FEATURES, known=trained.schema)
    assert new.edge_features.select(trained.edge_features.columns).rows() == [
        ("1", "1", 4),
        ("1", "0", 4),
        ("1", "1", 5),
    ]
    assert new.graph_features.to_dict(as_series=False) == {"dose": [7, 8]}


def test_numbered_ids_match_across_text_and_parquet(tmp_path):
    pl.DataFrame({"graph_id": [7, 7], "source": [1.0, 2.0], "target": [2, 3]}).write_parquet(tmp_path / "edges.parquet")
    graphs = read(tables_folder(tmp_path, nodes="graph_id,node_id\n7,3\n7,1\n7,2\n"))
    assert edge_lists(graphs) == [[(0, 2), (1, 2)]]


def test_typed_columns_become_numbers_or_categories_or_are_named_as_left_out(tmp_path):
    columns = {"wait": [timedelta(minutes=1)], "day": [date(2020, 1, 2)], "open": [True], "style": [{"width": 1}]}
    pl.DataFrame({"source": [1], "target": [2], **columns}).write_parquet(tmp_path / "edges.parquet")
    graphs = read(tmp_path)
    assert graphs.edge_features.rows() == [(60, "true")]
    assert "style" in graphs.notes[-2] and "as dates: day" in graphs.notes[-1]


def test_a_workbook_keeps_text_and_precision_and_may_have_titles_and_remarks(tmp_path):
    rows = [["Survey"], [], ["", "source", "target", "rate"], ["", "007", 7, 1.23456789012e-12], ["", 7, "NA", 2]]
    graphs = read(workbook(tmp_path / "book.xlsx", {"About": [["Made in spring"]], "Sheet1": rows}))
    assert graphs.node_ids.to_list() == ["007", "7", "NA"]
    assert graphs.edge_features["rate"].to_list() == [1.23456789012e-12, 2]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"edges": PLAIN_EDGES + "h,a\n"}, r"edges.csv, line 4: 'target' is empty"),
        ({"edges": PLAIN_EDGES + "h,a,b,c\n"}, r"edges.csv, line 4: found 4 cells"),
        ({"edges": PLAIN_EDGES + 'h,"a,b\nh,a,b\n'}, r"edges.csv, line 4: a double quote"),
        ({"edges": "graph_id,source,target,source\n"}, r"edges.csv, line 1: two columns are called 'source'"),
        ({"edges": "graph_id,source,target\n"}, r"no usable graph"),
        ({"edges": EDGES + "h,b,c,>5\n"}, r"edges.csv, line 5: 'length' holds '>5' among numbers"),
        ({"edges": 'source,target,v\na,b,"1, 2"\nb,c,"1, 2, 3"\n'}, r"line 3: 'v' has 3 values here but 2"),
        ({"edges": PLAIN_EDGES + "\nh,a,z\n", "nodes": NODES + "g,z\n"}, r"line 5: .*no node 'z' in graph 'h'"),
        ({"nodes": NODES + "g,a\n"}, r"nodes.csv, line 6: node 'a' of graph 'g' is listed twice"),
        ({"graphs": "graph_id,y\ng,1\n"}, r"edges.csv, line 3: graph 'h' is not listed in .*graphs.csv"),
        ({"graphs": "graph_id,y\ng,1\nh,0\ng,0\n"}, r"graphs.csv, line 4: graph 'g' is listed twice"),
        ({"edge_list": PLAIN_EDGES}, r"several tables of edges"),
    ],
)
def test_inconsistent_tables_are_refused_by_file_line_and_cause(tmp_path, tables, message):
    with pytest.raises(AcglError, match=message):
        read(tables_folder(tmp_path, **{"edges": PLAIN_EDGES} | tables))
