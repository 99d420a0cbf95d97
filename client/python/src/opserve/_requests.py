"""From a method's arguments to request messages."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _attrs, _dtypes
from ._binding import bind
from ._dtype_choice import DTypeChoice
from ._errors import InvalidArgumentError
from ._graphs import Graph, encode_graph
from ._literals import as_declared, is_literal
from ._messages import Message, pb
from ._payloads import Pieces, field
from ._prototypes import Prototype
from ._steps import Steps
from ._tensors import Encoded, Resident, Spec, Tagged, encode, name_of

# Larger inputs go in chunks. Of 256 KiB to 4 MiB, this size was the fastest.
_CHUNK_BYTES = 2 << 20

Request = bytes | Callable[[], Iterator[bytes]]  # Many messages are made anew for each try.


class Keep:
    def __init__(
        self, names: Mapping[str, str | Resident] | None = None, expires_in: float | None = None
    ) -> None:
        if expires_in is not None and not names:
            raise InvalidArgumentError("expires_in works only with keep")
        if not isinstance(names, Mapping | None):
            raise InvalidArgumentError('keep maps outputs to resident names, as in {"y": "mine"}')
        self.names = {output: name_of(tensor) for output, tensor in (names or {}).items()}
        self._expires_in_ms = _milliseconds(expires_in)

    def encode(self) -> Message:
        if not self.names:
            return None
        return pb.KeptOutputs(names=self.names, expires_in_ms=self._expires_in_ms)


def _milliseconds(seconds: float | None) -> int:
    if seconds is None or seconds == math.inf:
        return 0
    if not 0 < seconds < 1e15:
        raise InvalidArgumentError(f"expires_in is {seconds}; use a positive number of seconds")
    return math.ceil(seconds * 1000)


def _with_inputs(request: Message, inputs: Sequence[Encoded]) -> Pieces:
    pieces: Pieces = [request.SerializeToString()]
    for each in inputs:
        pieces += field(request.INPUTS_FIELD_NUMBER, each.pieces())
    return pieces


def _marked_chunked(tensor: Encoded) -> Message:
    tensor.header.chunked = len(tensor.data) > 0
    return tensor.header


def _chunks(tensors: Sequence[Encoded]) -> Iterator[Pieces]:
    """As InputChunk messages."""
    for index, (_, data) in enumerate(tensors):
        for offset in range(0, len(data), _CHUNK_BYTES):
            yield [
                pb.InputChunk(index=index, offset=offset).SerializeToString(),
                *field(pb.InputChunk.DATA_FIELD_NUMBER, [data[offset : offset + _CHUNK_BYTES]]),
            ]


def _as_stream(request: Message, inputs: Sequence[Encoded]) -> Request:
    request.inputs.extend(map(_marked_chunked, inputs))

    def messages() -> Iterator[bytes]:
        yield pb.RunOpStreamRequest(parts=[pb.CallPart(call=request)]).SerializeToString()
        for chunk in _chunks(inputs):
            part = field(pb.CallPart.CHUNK_FIELD_NUMBER, chunk)
            yield b"".join(field(pb.RunOpStreamRequest.PARTS_FIELD_NUMBER, part))

    return messages


def _residents_among(values: Iterable[Any]) -> list[str]:
    bare = (value.value if isinstance(value, Tagged) else value for value in values)
    return [value.name for value in bare if isinstance(value, Resident)]


@dataclass(frozen=True)
class BoundCall:
    request: Message  # Without its inputs.
    inputs: Sequence[Encoded]

    @property
    def residents(self) -> list[str]:
        return [each.header.resident for each in self.inputs if each.header.resident]

    def to_run(self, keep: Keep) -> Request:
        if keep.names:
            self.request.keep.CopyFrom(keep.encode())
        if sum(len(each.data) for each in self.inputs) > _CHUNK_BYTES:
            return _as_stream(self.request, self.inputs)
        return b"".join(_with_inputs(self.request, self.inputs))

    def to_infer(self) -> bytes:
        """InferShapeRequest has the fields of RunOpRequest. No shape rests on a large input."""
        described = [
            each._replace(data=memoryview(b"")) if len(each.data) > _CHUNK_BYTES else each
            for each in self.inputs
        ]
        return b"".join(_with_inputs(self.request, described))


Infers = Callable[[BoundCall], Steps[bool]]


@dataclass(frozen=True)
class OpArguments:
    inputs: Sequence[Any]
    keywords: Mapping[str, Any]  # Inputs and attributes.
    attrs: Mapping[str, Any] | None
    outputs: Sequence[Spec] | None

    def bind(self, prototype: Prototype, infers: Infers) -> Steps[BoundCall]:
        attrs = dict(self.keywords)
        named = {port.name: attrs.pop(port.name) for port in prototype.inputs if port.name in attrs}
        attrs.update(self.attrs or {})
        try:
            choice = DTypeChoice(bind(prototype, self.inputs, named))
            request = pb.RunOpRequest(
                op_type=prototype.op_type,
                attrs=_attrs.encode(attrs, {each.name: each.type for each in prototype.attrs}),
                outputs=[encode(spec).header for spec in self.outputs or ()],
            )
            yield from choice.widen_where_allowed(lambda inputs: infers(BoundCall(request, inputs)))
            return BoundCall(request, choice.encode())
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{prototype.op_type}: {error}") from error.__cause__


@dataclass(frozen=True)
class GraphArguments:
    graph: Graph | str
    positional: Sequence[Any]
    named: Mapping[str, Any]

    @property
    def has_literals(self) -> bool:
        return any(map(is_literal, (*self.positional, *self.named.values())))

    def typed_as(self, declared: Mapping[str, Spec]) -> "GraphArguments":
        """With each literal in the dtype that the graph declares for it."""

        def typed(name: str, value: Any) -> Any:
            if name not in declared or declared[name].dtype is None or not is_literal(value):
                return value
            dtype = _dtypes.to_wire(declared[name].dtype)
            array = as_declared(value, _dtypes.from_wire(dtype), name)
            return Tagged(array, dtype=_dtypes.name_of(dtype))

        names = iter(declared)
        return GraphArguments(
            self.graph,
            [typed(next(names, ""), value) for value in self.positional],
            {name: typed(name, value) for name, value in self.named.items()},
        )

    def encode(self, keep: Keep) -> tuple[bytes, list[str]]:
        """Also gives the resident tensors that the request names."""
        inputs = [encode(value) for value in self.positional]
        inputs += [encode(value, name) for name, value in self.named.items()]
        pieces = _with_inputs(pb.RunGraphRequest(keep=keep.encode()), inputs)
        values = [*self.positional, *self.named.values()]
        if isinstance(self.graph, str):
            pieces.append(pb.RunGraphRequest(graph_name=self.graph).SerializeToString())
        else:
            pieces += field(pb.RunGraphRequest.GRAPH_FIELD_NUMBER, encode_graph(self.graph))
            values += self.graph.constants.values()
        if sum(map(len, pieces)) >= 1 << 31:
            raise InvalidArgumentError("a graph's request holds less than 2 GiB; put tensors first")
        return b"".join(pieces), _residents_among(values)


def put_request(name: str, value: Any, expires_in: float | None) -> tuple[Request, Resident]:
    tensor = encode(value, name)
    resident = Resident(name, dtype=_dtypes.name_of(tensor.header.dtype))
    first = pb.PutTensorRequest(expires_in_ms=_milliseconds(expires_in))
    if len(tensor.data) <= _CHUNK_BYTES:
        whole = field(pb.PutTensorRequest.TENSOR_FIELD_NUMBER, tensor.pieces())
        return b"".join([first.SerializeToString(), *whole]), resident
    first.tensor.CopyFrom(_marked_chunked(tensor))

    def messages() -> Iterator[bytes]:
        yield first.SerializeToString()
        for chunk in _chunks([tensor]):
            yield b"".join(field(pb.PutTensorRequest.CHUNK_FIELD_NUMBER, chunk))

    return messages, resident
