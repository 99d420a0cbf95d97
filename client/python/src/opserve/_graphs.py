"""Graphs, to and from the wire."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _attrs
from ._errors import InvalidArgumentError
from ._messages import Message, pb
from ._payloads import Pieces, field
from ._tensors import Spec, decode_spec, encode


@dataclass
class Node:
    name: str
    op_type: str
    inputs: Sequence[str] = ()  # References; "" skips an optional input.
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


def _references(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _encode_node(node: Node) -> Message:
    try:
        return pb.Graph.Node(
            name=node.name,
            op_type=node.op_type,
            inputs=_references(node.inputs),
            attrs=_attrs.encode(node.attrs, {}),
            outputs=[encode(spec).header for spec in node.outputs],
        )
    except (InvalidArgumentError, TypeError) as error:
        raise InvalidArgumentError(f'node "{node.name}": {error}') from None


def encode_graph(graph: Graph) -> Pieces:
    message = pb.Graph(
        inputs=[encode(spec, name).header for name, spec in graph.inputs.items()],
        nodes=map(_encode_node, graph.nodes),
        outputs=_references(graph.outputs),
        description=graph.description,
    )
    pieces: Pieces = [message.SerializeToString()]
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
