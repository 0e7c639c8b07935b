import json
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridq.data.edge_lists import parse_edge_list
from hybridq.data.graph_files import read_graph, write_partition

PUBLIC = Path(__file__).parents[3] / "shared/data/maxcut"


def edges(graph):
    return {(*sorted((u, v), key=str), w) for u, v, w in graph.edges(data="weight")}


@pytest.fixture
def read(tmp_path):
    def read(content, name="graph.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_graph(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a b 1.5\nb c -2\n",
        "\ufeffa\tb\t1.5\r\n\r\nb\tc\t-2",
        "a b\t1.5\rb c\t-2\r",
        "a b 1,5\nb c -2,0\n",
        "# a comment\n  a   b 1.5 # another\nb c -2e0\nb a 1.5\n",
        "a, b, 1.5,\nb, c, -2,\n,,,\n",
        '"a";"b";"1,5"\n"b";"c";"-2"\n',
        "Source,Target,Weight\na,b,1.5\nb,c,-2\n",
        "Friends of 2024\n\nperson;friend;strength\na;b;1.5\nb;c;-2\n",
        "My graph\nfrom to w\na b 1.5\nb c -2\n",
        ",weight,source,target\n0,1.5,a,b\n1,-2,b,c\n",
        "Source,Target,Type,Id,Label,Weight\na,b,Undirected,0,,1.5\nb,c,Undirected,1,,-2\n",
        "a b {'weight': 1.5}\nb c {'colour': 'red', 'weight': -2}\n",
    ],
)
def test_spellings_of_one_edge_list(read, text):
    graph = read(text)
    assert list(graph) == ["a", "b", "c"]
    assert edges(graph) == {("a", "b", 1.5), ("b", "c", -2)}


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("1 2\n2 3\n", [1, 2, 3]),
        ("left right\n0 1\n", [0, 1]),
        ("source target\n", []),
        ("007,7\n", ["007", "7"]),
        ("u v\nv w\n", ["u", "v", "w"]),
        ("source target\nu v\nw x\n", ["u", "v", "w", "x"]),
        ("weight,target,source\n3,a,b\n", ["b", "a"]),
        ("node1,node2\nNA,Zoë\n", ["NA", "Zoë"]),
        ("New York\tSan Jose\nBoston\tNew York\n", ["New York", "San Jose", "Boston"]),
        ('"New York" Boston 2\n', ["New York", "Boston"]),
        ("4 2 \n1 2 1\n2 3 -1\n", [1, 2, 3, 4]),
        ("4 1 J\n3 2 1\n", [1, 2, 3, 4]),
        ("3 0\n", [1, 2, 3]),
    ],
)
def test_names_are_kept_and_headers_are_not_nodes(read, text, nodes):
    assert list(read(text)) == nodes


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.tuples(st.integers(0, 4), st.integers(5, 9)), st.floats(-1e9, 1e9), min_size=1
    ),
    st.sampled_from([" ", "\t", ",", ";", ", "]),
    st.sampled_from(["", "n"]),
    st.booleans(),
)
def test_edge_lists_round_trip(weights, separator, prefix, header):
    rows = [(f"{prefix}{u}", f"{prefix}{v}", w) for (u, v), w in weights.items()]
    titles = [("source", "target", "weight")] * header
    graph = parse_edge_list("\n".join(separator.join(map(str, row)) for row in titles + rows))
    assert {(str(u), str(v), w) for u, v, w in edges(graph)} == set(rows)


@pytest.mark.parametrize("name", ["graph.graphml", "graph.gml", "no_suffix"])
def test_graphml_and_gml(read, name):
    graph = nx.Graph([("Zoë", "b", {"weight": -2.5}), ("b", "c")])
    graph.add_node("alone")
    writer = nx.generate_gml if name.endswith(".gml") else nx.generate_graphml
    found = read("\n".join(writer(graph)), name)
    assert list(found) == list(graph)
    assert edges(found) == {("Zoë", "b", -2.5), ("b", "c", 1)}
    with pytest.raises(ValueError, match=r"directed.*'Zoë' -> 'b'"):
        read("\n".join(writer(nx.DiGraph(graph))), name)
    with pytest.raises(ValueError, match=r"\(.*'b'.*\) is repeated with two weights"):
        read("\n".join(writer(nx.MultiGraph([("a", "b"), ("a", "b", {"weight": 2})]))), name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("1 2\n3\n", "line 2: expected two nodes"),
        ("a b 1\n\nb c\n", "line 3: expected two nodes and a weight"),
        ("a b 1\nb c 1 1\n", "line 2"),
        ("a,b,1\n,c,1\n", "line 2"),
        ("a b oops\nb c 1\n", "line 1: the weight 'oops'"),
        ("a b 1\nb c nan\n", r"line 2: the weight of edge \('b', 'c'\)"),
        ("a b 1\nb a 2\n", r"line 2: edge \('b', 'a'\) is repeated with two weights"),
        ("a;b;1,234\n", "line 1: the weight 1,234 may be"),
        ("3 3\n1 2 1\n2 3 1\n", "promises 3 edges, but 2 follow"),
        ("3 1\n1 4 1\n", "line 2: nodes are numbered 1 to 3"),
        ("3 2\n1 2\n1 3\n", "line 1: '3 2' may be an edge"),
        ("u v\nw x\n", "line 1: 'u v' may be an edge or the titles"),
        ("node1,node2\nnode3,node4\n", "may be an edge or the titles"),
        ("source,weight\na,1\n", "line 1: name the columns"),
        ("99999999999 1\n1 2 1\n", "limit"),
        ("source,target,year,km\na,b,1,2\n", "line 1: name the columns"),
        ("Source,Target,Type\na,b,Directed\n", "line 2: the edge is directed"),
        ("<graphml><graph", "not valid GraphML"),
        ("graph [ node [", "not valid GML"),
        ("graph [ " + "a [ " * 5000, "nested too deeply"),
        ("é b".encode("cp1252"), "not utf-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_files_name_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs Gset and Biq Mac")
@pytest.mark.parametrize(
    ("name", "size"),
    [("gset/G1.txt", (800, 19176)), ("gset/G11.txt", (800, 1600)), ("biqmac/g05_60.0", (60, 885))],
)
def test_public_files(name, size):
    graph = read_graph(PUBLIC / name)
    assert (len(graph), graph.number_of_edges()) == size


def test_partitions_keep_names_and_run_no_formula(tmp_path):
    nodes = ["a,b", "=1+1", -3]
    write_partition(tmp_path / "p.csv", nodes, {-3})
    write_partition(tmp_path / "p.json", nodes, {-3})
    assert (tmp_path / "p.csv").read_text() == 'node,side\n"a,b",0\n\'=1+1,0\n-3,1\n'
    assert json.loads((tmp_path / "p.json").read_text()) == [["a,b", "=1+1"], [-3]]
