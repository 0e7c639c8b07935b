"""Reading a graph file, and writing a partition of its nodes."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Collection, Hashable, Iterable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from hybridq.data.edge_lists import add_edge, parse_edge_list, to_number
from hybridq.data.files import decoded, read_limited, spreadsheet_text, write_atomically

MAX_BYTES = 2**28
_GML = re.compile(r"^\s*graph\s*\[", re.MULTILINE)


def read_graph(path: str | os.PathLike[str]) -> nx.Graph:
    """An undirected graph with float weights, from an edge list, Gset, Biq Mac, GraphML or GML."""
    path = Path(path).expanduser()
    content = read_limited(path, MAX_BYTES)
    is_graphml = path.suffix.lower() == ".graphml" or b"<graphml" in content[:4096]
    text = "" if is_graphml else io.StringIO(decoded(content, path), newline=None).read()
    try:
        if is_graphml:  # XML names its own encoding
            return _checked(_parse(nx.read_graphml, io.BytesIO(content), "GraphML"))
        if path.suffix.lower() == ".gml" or _GML.search(text[:4096]):
            return _checked(_labelled(_parse(nx.parse_gml, text, "GML", label=None)))
        return parse_edge_list(text)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def write_partition(path: Path, nodes: Iterable[Hashable], side: Collection[Hashable]) -> None:
    """A CSV file of `node,side`, or for `.json` the two lists of nodes."""
    text = io.StringIO()
    if path.suffix.lower() == ".json":
        sides: tuple[list[Hashable], list[Hashable]] = ([], [])
        for node in nodes:
            sides[node in side].append(node)
        json.dump(sides, text, ensure_ascii=False)
    else:
        names = ((str(node), int(node in side)) for node in nodes)
        rows = ((spreadsheet_text(name, to_number(name) is not None), bit) for name, bit in names)
        csv.writer(text).writerows([("node", "side"), *rows])
    write_atomically(path, text.getvalue().encode())


def _parse(parser: Any, source: Any, kind: str, **options: Any) -> nx.Graph:
    try:
        return parser(source, **options)
    except RecursionError:
        raise ValueError(f"the {kind} is nested too deeply") from None
    except (nx.NetworkXError, ParseError, ValueError, LookupError, TypeError, AttributeError) as e:
        raise ValueError(f"this is not valid {kind}: {e}") from None


def _labelled(graph: nx.Graph) -> nx.Graph:
    """GML numbers its nodes; their names are the labels, if each has its own."""
    labels = {n: label for n, label in graph.nodes(data="label") if isinstance(label, str | int)}
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def _checked(parsed: nx.Graph) -> nx.Graph:
    if parsed.is_directed():
        example = next((f" (edge {u!r} -> {v!r})" for u, v in parsed.edges()), "")
        raise ValueError(f"the graph is directed{example}, but Max-Cut needs an undirected one")
    graph = nx.Graph()
    graph.add_nodes_from(parsed)
    defaults = parsed.graph.get("edge_default", {})
    for u, v, attributes in parsed.edges(data=True):
        named = {str(key).lower(): value for key, value in (defaults | attributes).items()}
        weight = to_number(str(named.get("weight", named.get("value", 1))))
        add_edge(graph, u, v, math.nan if weight is None else weight)
    return graph
