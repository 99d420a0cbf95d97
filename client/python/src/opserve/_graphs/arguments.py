"""From the arguments of a graph's call to its request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from .._errors import InvalidArgumentError
from .._literals import is_literal
from .._messages import pb
from .._payloads import Pieces, field
from .._requests import Keep, Request, as_stream, described, in_dtype, is_large, with_inputs
from .._tensors import Encoded, Resident, Spec, encode, untagged
from .structure import Graph, encode_graph
from .versions import Versioned, versioned


@dataclass(frozen=True)
class GraphArguments:
    graph: Graph | Versioned
    positional: Sequence[Any]
    named: Mapping[str, Any]

    @classmethod
    def of(
        cls,
        graph: Graph | Versioned | str,
        positional: Sequence[Any],
        inputs: Mapping[str, Any] | None,
        keywords: Mapping[str, Any],
    ) -> Self:
        if not isinstance(graph, Graph | Versioned | str):
            raise InvalidArgumentError(f"got a {type(graph).__name__}; use a Graph or a name")
        if inputs is not None and not hasattr(inputs, "keys"):
            raise InvalidArgumentError('inputs maps names to values, as in {"inputs": x}')
        named = {**keywords, **(inputs or {})}
        if len(positional) == 1 and isinstance(mapping := positional[0], Mapping):
            if twice := mapping.keys() & named.keys():
                raise InvalidArgumentError(f'input "{min(twice)}" is given twice')
            positional, named = (), {**mapping, **named}
        return cls(graph if isinstance(graph, Graph) else versioned(graph), positional, named)

    @property
    def has_literals(self) -> bool:
        return any(map(is_literal, (*self.positional, *self.named.values())))

    @property
    def residents(self) -> list[str]:
        constants = self.graph.constants if isinstance(self.graph, Graph) else {}
        values = map(untagged, (*self.positional, *self.named.values(), *constants.values()))
        return [value.name for value in values if isinstance(value, Resident)]

    def typed_as(self, declared: Mapping[str, Spec]) -> Self:
        """With each literal in the dtype that the graph declares for it."""

        def typed(name: str, value: Any) -> Any:
            return in_dtype(value, declared[name].dtype, name) if name in declared else value

        names = iter(declared)
        return replace(
            self,
            positional=[typed(next(names, ""), value) for value in self.positional],
            named={name: typed(name, value) for name, value in self.named.items()},
        )

    def to_run(self, keep: Keep) -> Request:
        head, inputs = self._head(keep), self._inputs()
        if is_large(inputs):
            return as_stream(pb.CallPart.GRAPH_CALL_FIELD_NUMBER, head, inputs)
        return with_inputs(head, inputs)

    def to_infer(self) -> bytes:
        return with_inputs(self._head(Keep()), described(self._inputs()))

    def _inputs(self) -> list[Encoded]:
        named = [encode(value, name) for name, value in self.named.items()]
        return [*map(encode, self.positional), *named]

    def _head(self, keep: Keep) -> Pieces:
        """The request without its inputs."""
        request = pb.RunGraphRequest(keep=keep.encode())
        if isinstance(self.graph, Versioned):
            request.graph_name = self.graph.name
            request.graph_version = self.graph.version or 0
            return [request.SerializeToString()]
        graph = field(pb.RunGraphRequest.GRAPH_FIELD_NUMBER, encode_graph(self.graph))
        if sum(map(len, graph)) >= 1 << 31:
            raise InvalidArgumentError("a graph's request holds less than 2 GiB; put tensors first")
        return [request.SerializeToString(), *graph]
