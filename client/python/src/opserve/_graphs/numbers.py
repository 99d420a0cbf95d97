"""Gives the Python numbers among nodes' inputs their dtypes, as in a call of the operator.

A number follows the tensors beside it, whose dtypes may rest on earlier numbers. So the graph is
inferred in waves, each as far as its numbers are settled.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .. import _attrs
from .._arrays import as_array
from .._binding import Slot
from .._dtype_choice import DTypeChoice
from .._errors import InvalidArgumentError
from .._messages import Message, pb
from .._prototypes import Port, Prototype
from .._requests import BoundCall, Infers, in_dtype
from .._steps import Steps
from .._tensors import Resident, Spec, decode_array, decode_spec, encode, untagged
from .arguments import GraphArguments
from .structure import Graph, Node, encode_outline

_MOST_SHAPE_BYTES = 1024  # No dtype rests on the values of a larger constant.


@dataclass(frozen=True)
class Questions:
    """What only the server knows."""

    callee_of: Callable[[Node], Steps[Prototype | Graph]]
    infer_graph: Callable[[GraphArguments], Steps[Message]]
    infers: Infers


def _description(value: Any, name: str) -> Spec | Resident:
    if isinstance(bare := untagged(value), Resident):
        return Spec(bare.dtype) if bare.dtype else bare
    return decode_spec(encode(value, name).header)


def _places(ports: Sequence[Port], count: int) -> Iterator[tuple[str, Port]]:
    """For each of a node's inputs. Dynamic ports share what the others leave."""
    dynamic = sum(port.kind == "dynamic" for port in ports)
    share = (count - len(ports) + dynamic) // max(dynamic, 1)
    for port in ports:
        if port.kind == "dynamic":
            yield from ((f"{port.name}{index}", port) for index in range(share))
        else:
            yield port.name, port


class Numbers:
    def __init__(self, graph: Graph, names: Collection[str], inputs: Mapping[str, Any]) -> None:
        """`names` are those of the graph's constants that are numbers without a dtype."""
        self._graph = graph
        self._numbers = {name: graph.constants[name] for name in names}
        sources = {**graph.inputs, **inputs, **graph.constants}
        self._sources = {
            name: _description(value, name) for name, value in sources.items() if name not in names
        }

    def key(self) -> object | None:
        """Equal where the answers are. None if they rest on a resident tensor of unknown dtype."""
        dtypes = []
        for name, source in self._sources.items():
            if isinstance(source, Resident):
                return None
            dtypes.append((name, str(source.dtype)))
        numbers = repr([as_array(each).tolist() for each in self._numbers.values()])
        outline = encode_outline(self._graph).SerializeToString(deterministic=True)
        return outline, numbers, tuple(dtypes)

    def settle(self, ask: Questions) -> Steps[dict[str, Any]]:
        """The numbers as arrays. Those in a cycle are left out, for the server to refuse."""
        settled: dict[str, Any] = {}
        done: dict[str, Node] = {}
        while wave := self._next_wave(done):
            known = yield from self._infer(list(done.values()), settled, ask)
            for node in wave:
                try:
                    settled |= yield from self._settle_node(node, known, ask)
                except InvalidArgumentError as error:
                    raise InvalidArgumentError(f'node "{node.name}": {error}') from error.__cause__
                done[node.name] = node
        return settled

    def _next_wave(self, done: dict[str, Node]) -> list[Node]:
        """The nodes with numbers that wait for no others. Those without any become `done`."""
        waiting = {node.name: node for node in self._graph.nodes if node.name not in done}

        def is_ready(node: Node) -> bool:
            made = (at for at in node.inputs if at not in self._sources and at not in self._numbers)
            return all(at.partition(":")[0] not in waiting for at in made)

        while True:
            count = len(waiting)
            for node in list(waiting.values()):
                if self._numbers.keys().isdisjoint(node.inputs) and is_ready(node):
                    done[node.name] = waiting.pop(node.name)
            if len(waiting) == count:
                return list(filter(is_ready, waiting.values()))

    def _infer(
        self, nodes: Sequence[Node], settled: Mapping[str, Any], ask: Questions
    ) -> Steps[dict[str, Any]]:
        """The Spec of each reference that the sources and these nodes give."""
        residents = [name for name, each in self._sources.items() if isinstance(each, Resident)]
        if not nodes and not residents:
            return self._sources
        constants = dict(settled)
        for name, value in self._graph.constants.items():
            if name in self._sources and 0 < len(encode(value).data) <= _MOST_SHAPE_BYTES:
                constants[name] = value
        used = {at for node in nodes for at in node.inputs}.union(residents) - constants.keys()
        inputs = {name: each for name, each in self._sources.items() if name in used}
        part = Graph(nodes, residents or [nodes[-1].name], constants=constants)
        answer = yield from ask.infer_graph(GraphArguments(part, (), inputs))

        known: dict[str, Any] = {}
        for tensor in answer.node_outputs:
            known[tensor.name] = decode_spec(tensor)
            known.setdefault(tensor.name.partition(":")[0], known[tensor.name])
        return known | self._sources | {each.name: decode_spec(each) for each in answer.outputs}

    def _settle_node(
        self, node: Node, known: Mapping[str, Spec], ask: Questions
    ) -> Steps[dict[str, Any]]:
        callee = yield from ask.callee_of(node)
        if isinstance(callee, Graph):
            return {
                at: in_dtype(self._numbers[at], spec.dtype, name)
                for at, (name, spec) in zip(node.inputs, callee.inputs.items(), strict=False)
                if at in self._numbers
            }
        places = zip(node.inputs, _places(callee.inputs, len(node.inputs)), strict=False)
        slots = [
            (at, Slot(name, port, self._numbers.get(at, known.get(at, Spec(None)))))
            for at, (name, port) in places
            if at
        ]
        request = pb.RunOpRequest(
            op_type=node.op_type,
            attrs=_attrs.encode(node.attrs, {}),
            outputs=[encode(spec).header for spec in node.outputs],
        )
        choice = DTypeChoice([slot for _, slot in slots])
        yield from choice.widen_where_allowed(lambda inputs: ask.infers(BoundCall(request, inputs)))
        return {
            at: decode_array(tensor.whole())
            for (at, _), tensor in zip(slots, choice.encode(), strict=True)
            if at in self._numbers
        }


def with_settled(graph: Graph, settled: Mapping[str, Any]) -> Graph:
    return replace(graph, constants={**graph.constants, **settled})
