"""Graphs, to and from the wire."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import _attrs
from .._errors import InvalidArgumentError
from .._literals import is_literal
from .._messages import Message, pb
from .._payloads import Pieces, field
from .._tensors import Resident, Spec, decode_spec, encode, untagged
from .files import write_graph_file


@dataclass
class Node:
    name: str
    op_type: str  # Or the name of a loaded graph, whose attribute "version" is optional.
    inputs: Sequence[Any] = ()  # References, numbers or arrays; "" or None skips an optional one.
    attrs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    _: dataclasses.KW_ONLY
    outputs: Sequence[Spec] = ()  # Declarations, where the operator needs them.


@dataclass
class Graph:
    """A reference names an input, a constant, "node" for its first output, or "node:output"."""

    nodes: Sequence[Node]
    outputs: Sequence[str]  # References.
    _: dataclasses.KW_ONLY
    constants: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    inputs: Mapping[str, Spec] = dataclasses.field(default_factory=dict)  # Optional declarations.
    description: str = ""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a graph file, as protobuf text or JSON by the path's extension.

        Weights go beside it, in PATH.HASH.safetensors. Python numbers among the nodes' inputs
        need their dtypes first: see Client.resolve_graph.
        """
        graph, numbers = with_only_references(self)
        check_declared(graph)
        for node in graph.nodes:
            if not numbers.isdisjoint(node.inputs):
                raise InvalidArgumentError(
                    f'node "{node.name}" takes a Python number, whose dtype only a server can '
                    "tell; save client.resolve_graph(graph), or use a NumPy value"
                )
        for name, value in graph.constants.items():
            if isinstance(untagged(value), Resident | Spec):
                raise InvalidArgumentError(f'constant "{name}" has no values to save; use an array')
        constants = [encode(value, name) for name, value in graph.constants.items()]
        write_graph_file(Path(path), encode_outline(graph), constants)


def _listed(values: Any) -> list[Any]:
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if is_list else [values]


def with_only_references(graph: Graph) -> tuple[Graph, set[str]]:
    """Makes a constant of each value among the nodes' inputs. Also names the literals."""
    nodes = [dataclasses.replace(node, inputs=_listed(node.inputs)) for node in graph.nodes]
    constants, literals = dict(graph.constants), set()
    taken = {*constants, *graph.inputs, *(node.name for node in nodes)}
    taken.update(at for node in nodes for at in node.inputs if isinstance(at, str))

    def refer_to(value: Any, name: str) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        while name in taken:
            name += "_"
        taken.add(name)
        constants[name] = value
        if is_literal(value):
            literals.add(name)
        return name

    for node in nodes:
        node.inputs = [refer_to(each, f"{node.name}.{at}") for at, each in enumerate(node.inputs)]
    return dataclasses.replace(graph, nodes=nodes, constants=constants), literals


def check_declared(graph: Graph) -> None:
    """Raises unless `inputs` has all that the graph takes, as a graph file must."""
    sources = {"", *graph.inputs, *graph.constants}
    nodes = {node.name for node in graph.nodes}
    taken = [at for node in graph.nodes for at in node.inputs]
    missing = {
        f'"{at}"'
        for at in (*taken, *_listed(graph.outputs))
        if at not in sources and at.partition(":")[0] not in nodes
    }
    if missing:
        raise InvalidArgumentError(
            f"no input, constant or node is named {', '.join(sorted(missing))}; "
            'declare inputs as in inputs={"x": Spec("float32", [None, 3])}'
        )


def _encode_node(node: Node) -> Message:
    try:
        return pb.Graph.Node(
            name=node.name,
            op_type=node.op_type,
            inputs=node.inputs,
            attrs=_attrs.encode(node.attrs, {}),
            outputs=[encode(spec).header for spec in node.outputs],
        )
    except (InvalidArgumentError, TypeError) as error:
        raise InvalidArgumentError(f'node "{node.name}": {error}') from None


def encode_outline(graph: Graph) -> Message:
    """Without its constants. Its nodes take only references."""
    return pb.Graph(
        inputs=[encode(spec, name).header for name, spec in graph.inputs.items()],
        nodes=map(_encode_node, graph.nodes),
        outputs=_listed(graph.outputs),
        description=graph.description,
    )


def encode_graph(graph: Graph) -> Pieces:
    pieces: Pieces = [encode_outline(graph).SerializeToString()]
    for name, value in graph.constants.items():
        pieces += field(pb.Graph.CONSTANTS_FIELD_NUMBER, encode(value, name).pieces())
    return pieces


def decode_graph(message: Message) -> Graph:
    """Its constants are Specs."""
    nodes = [
        Node(
            node.name,
            node.op_type,
            tuple(node.inputs),
            {name: _attrs.decode(value) for name, value in node.attrs.items()},
            outputs=tuple(map(decode_spec, node.outputs)),
        )
        for node in message.nodes
    ]
    constants, inputs = (
        {tensor.name: decode_spec(tensor) for tensor in tensors}
        for tensors in (message.constants, message.inputs)
    )
    return Graph(
        nodes,
        tuple(message.outputs),
        constants=constants,
        inputs=inputs,
        description=message.description,
    )
