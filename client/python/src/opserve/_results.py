"""From a call's response messages to what its caller gets."""

import functools
import re
from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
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


@functools.lru_cache(maxsize=256)
def _tuple_class(names: tuple[str, ...]) -> Any:
    fields = [re.sub(r"\W", "_", name) for name in names]
    # Pickle could not find the class by its name.
    members = {"__slots__": (), "__reduce__": lambda self: (as_tuple, (names, tuple(self)))}
    return type("Outputs", (namedtuple("Outputs", fields, rename=True),), members)


def as_tuple(names: Sequence[str], values: Sequence[Any]) -> Any:
    return _tuple_class(tuple(names))(*values)


def one_or_tuple(names: Sequence[str], values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else as_tuple(names, values)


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
        self.names: list[str] = []
        self._values: list[Any] = []
        self._kept_as = kept_as
        self._target = memoryview(b"")
        self._filled = 0
        self._has_ended = False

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

    def finish(self) -> list[Any]:
        if not self._has_ended or self._filled != len(self._target):
            raise _garbled("it ends early")
        return self._values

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
        self._has_ended = response.HasField("stats")

    def _begin(self, chunk: Message) -> None:
        self.names.append(chunk.name)
        self._target, self._filled = memoryview(b""), 0
        if chunk.kept:
            self._values.append(
                Resident(self._kept_as[chunk.name], dtype=_dtypes.name_of(chunk.dtype))
            )
            return
        array = np.empty(tuple(chunk.shape), _dtypes.from_wire(chunk.dtype))
        self._values.append(with_format(array, decode_format(chunk.format)))
        self._target = array.reshape(-1).view(np.uint8).data
