"""From a method's arguments to request messages."""

import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _attrs, _dtypes
from ._binding import bind
from ._dtype_choice import DTypeChoice
from ._errors import InvalidArgumentError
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


def in_dtype(value: Any, dtype: Any, name: str) -> Any:
    """A literal in that dtype, if there is one. Other values stay as they are."""
    if dtype is None or not is_literal(value):
        return value
    number = _dtypes.to_wire(dtype)
    array, spelled = as_declared(value, _dtypes.from_wire(number), name), _dtypes.name_of(number)
    return Tagged(array, dtype=spelled) if spelled.startswith("q") else array


def with_inputs(head: Pieces, inputs: Sequence[Encoded]) -> bytes:
    """The requests of operators, inference and graphs have their inputs in the same field."""
    pieces = list(head)
    for each in inputs:
        pieces += field(pb.RunOpRequest.INPUTS_FIELD_NUMBER, each.pieces())
    return b"".join(pieces)


def is_large(inputs: Sequence[Encoded]) -> bool:
    return sum(len(each.data) for each in inputs) > _CHUNK_BYTES


def described(inputs: Sequence[Encoded]) -> list[Encoded]:
    """For inference. No shape rests on the values of a large input."""
    return [each._replace(data=memoryview(b"")) if is_large([each]) else each for each in inputs]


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


def _as_part(kind: int, pieces: Pieces) -> bytes:
    return b"".join(field(pb.RunOpStreamRequest.PARTS_FIELD_NUMBER, field(kind, pieces)))


def as_stream(kind: int, head: Pieces, inputs: Sequence[Encoded]) -> Request:
    """For RunOpStream. `kind` is the field of CallPart that takes the request."""
    headers = [Encoded(_marked_chunked(each), memoryview(b"")) for each in inputs]
    first = _as_part(kind, [with_inputs(head, headers)])

    def messages() -> Iterator[bytes]:
        yield first
        for chunk in _chunks(inputs):
            yield _as_part(pb.CallPart.CHUNK_FIELD_NUMBER, chunk)

    return messages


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
        head: Pieces = [self.request.SerializeToString()]
        if is_large(self.inputs):
            return as_stream(pb.CallPart.CALL_FIELD_NUMBER, head, self.inputs)
        return with_inputs(head, self.inputs)

    def to_infer(self) -> bytes:
        """InferShapeRequest has the fields of RunOpRequest."""
        return with_inputs([self.request.SerializeToString()], described(self.inputs))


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


def _upload(first: Message, tensor: Encoded) -> Request:
    if not is_large([tensor]):
        whole = field(pb.PutTensorRequest.TENSOR_FIELD_NUMBER, tensor.pieces())
        return b"".join([first.SerializeToString(), *whole])
    first.tensor.CopyFrom(_marked_chunked(tensor))

    def messages() -> Iterator[bytes]:
        yield first.SerializeToString()
        for chunk in _chunks([tensor]):
            yield b"".join(field(pb.PutTensorRequest.CHUNK_FIELD_NUMBER, chunk))

    return messages


def put_request(name: str, value: Any, expires_in: float | None) -> tuple[Request, Resident]:
    tensor = encode(value, name)
    resident = Resident(name, dtype=_dtypes.name_of(tensor.header.dtype))
    return _upload(pb.PutTensorRequest(expires_in_ms=_milliseconds(expires_in)), tensor), resident


def checked_row(row: object) -> int:
    if not isinstance(row, numbers.Integral) or not 0 <= int(row) < 1 << 63:
        raise InvalidArgumentError(f"the first row is {row!r}; use an integer of 0 or more")
    return int(row)


def rows_request(name: str, rows: Any, first_row: int | None) -> Request:
    return _upload(pb.PutTensorRequest(first_row=first_row), encode(rows, name))
