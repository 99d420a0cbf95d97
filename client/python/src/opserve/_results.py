"""From a call's response messages to what its caller gets."""

import functools
import re
from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
from google.protobuf.message import DecodeError

from . import _dtypes
from ._errors import Error, InternalError, error_of
from ._formatted import with_format
from ._messages import Message, pb
from ._payloads import cut_out
from ._tensors import Resident, decode_format

_DATA_IN_RESPONSE = (pb.RunOpResponse.OUTPUTS_FIELD_NUMBER, pb.OutputChunk.DATA_FIELD_NUMBER)
_DATA_IN_STREAM = (
    pb.RunOpStreamResponse.REPLIES_FIELD_NUMBER,
    pb.CallReply.RESPONSE_FIELD_NUMBER,
    *_DATA_IN_RESPONSE,
)
# Up to this size, protobuf's two copies of the data are quicker than cutting it out.
_PARSE_WHOLE_BYTES = 128 << 10


@dataclass(frozen=True)
class Stats:
    queue_ns: int  # Waiting for a worker.
    compute_ns: int
    blocks: int  # The most pieces that the work was cut into.
    calls_in_group: int  # Of a graph: the most calls that passed its weights together.
    graph_version: int  # Of the named graph that answered, else 0.


@dataclass(frozen=True)
class Result:
    outputs: dict[str, Any]  # In order, under the server's names.
    stats: Stats


@functools.lru_cache(maxsize=256)
def _tuple_class(names: tuple[str, ...]) -> Any:
    fields = [re.sub(r"\W", "_", name) for name in names]

    def get_item(self: tuple[Any, ...], key: Any) -> Any:
        if isinstance(key, str) and key not in names:
            raise KeyError(f"there is no output {key}, only {', '.join(names)}")
        return tuple.__getitem__(self, names.index(key) if isinstance(key, str) else key)

    members = {
        "__slots__": (),
        "__getitem__": get_item,
        # Pickle could not find the class by its name.
        "__reduce__": lambda self: (as_tuple, (names, tuple(self))),
    }
    return type("Outputs", (namedtuple("Outputs", fields, rename=True),), members)


def as_tuple(names: Sequence[str], values: Sequence[Any]) -> Any:
    return _tuple_class(tuple(names))(*values)


def one_or_tuple(names: Sequence[str], values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else as_tuple(names, values)


@dataclass
class Answer:
    names: Sequence[str]
    values: Sequence[Any]
    stats: Message
    is_dynamic: bool = False  # Such outputs are a tuple however many they are.

    def outputs(self) -> Any:
        return (as_tuple if self.is_dynamic else one_or_tuple)(self.names, self.values)

    def result(self) -> Result:
        stats = Stats(*(getattr(self.stats, name) for name in Stats.__match_args__))
        return Result(dict(zip(self.names, self.values, strict=True)), stats)


def _garbled(why: str) -> Error:
    return InternalError(f"the server's answer is garbled: {why}")


def _parse(kind: Any, message: bytes, path: Sequence[int]) -> tuple[Message, Iterator[memoryview]]:
    """With the data of a large message's chunks apart from it."""
    payloads: list[memoryview] = []
    try:
        if len(message) > _PARSE_WHOLE_BYTES:
            message = cut_out(memoryview(message), path, payloads)
        return kind.FromString(message), iter(payloads)
    except (DecodeError, LookupError):
        raise _garbled(f"it is no {kind.__name__}") from None


class Assembler:
    """Copies each chunk straight into its output."""

    def __init__(self, kept_as: Mapping[str, str]) -> None:
        self._names: list[str] = []
        self._values: list[Any] = []
        self._kept_as = kept_as
        self._target = memoryview(b"")
        self._filled = 0
        self._stats: Message = None  # Only the last message has them.

    def add(self, message: bytes) -> None:
        self._add(*_parse(pb.RunOpResponse, message, _DATA_IN_RESPONSE))

    def add_from_stream(self, request_id: str, message: bytes) -> None:
        """For a RunOpStream with one call on it."""
        parsed, payloads = _parse(pb.RunOpStreamResponse, message, _DATA_IN_STREAM)
        for reply in parsed.replies:
            if reply.status.code != 0:
                code = next(each for each in grpc.StatusCode if each.value[0] == reply.status.code)
                error = error_of(code, reply.status.message)
                error.request_id = request_id
                raise error
            self._add(reply.response, payloads)

    def finish(self) -> Answer:
        if self._stats is None or self._filled != len(self._target):
            raise _garbled("it ends early")
        return Answer(self._names, self._values, self._stats)

    def _add(self, response: Message, payloads: Iterator[memoryview]) -> None:
        for chunk in response.outputs:
            if chunk.index == len(self._values) and self._filled == len(self._target):
                self._begin(chunk)
            data = next(payloads, None) or chunk.data
            end = self._filled + len(data)
            place = (chunk.index + 1, chunk.offset)
            if place != (len(self._values), self._filled) or end > len(self._target):
                raise _garbled("a chunk does not continue its output")
            if data:
                self._target[self._filled : end] = data
            self._filled = end
        self._stats = response.stats if response.HasField("stats") else None

    def _begin(self, chunk: Message) -> None:
        self._names.append(chunk.name)
        self._target, self._filled = memoryview(b""), 0
        if chunk.kept:
            self._values.append(
                Resident(self._kept_as[chunk.name], dtype=_dtypes.name_of(chunk.dtype))
            )
            return
        array = np.empty(tuple(chunk.shape), _dtypes.from_wire(chunk.dtype))
        self._values.append(with_format(array, decode_format(chunk.format)))
        self._target = array.reshape(-1).view(np.uint8).data
