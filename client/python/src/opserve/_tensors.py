"""Tensors and their descriptions, to and from the wire."""

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from . import _dtypes
from ._arrays import Array, as_array, bytes_of, holds_only_integers
from ._errors import InvalidArgumentError
from ._formatted import FormattedArray
from ._messages import Message, pb
from ._payloads import Pieces, field

_UNKNOWN_DIM = -1
_UNKNOWN_RANK = -2
_FORMATS = {number: name.removeprefix("FORMAT_") for name, number in pb.Format.items() if number}


class DimRange(NamedTuple):
    """A dim that is known only within these inclusive bounds."""

    min: int
    max: int | None


@dataclass(frozen=True)
class Spec:
    """A tensor without values. An unknown dim is None or a DimRange, an unknown rank None."""

    dtype: Any
    shape: Sequence[int | DimRange | None] | None = None
    _: KW_ONLY
    format: str | None = None

    def __post_init__(self) -> None:
        # So that specs compare equal however they were written.
        if self.dtype is not None:
            number = _dtypes.to_wire(self.dtype)
            name = _dtypes.name_of(number)
            object.__setattr__(self, "dtype", name if name[0] == "q" else _dtypes.from_wire(number))
        if self.shape is not None:
            dims = tuple(None if dim == _UNKNOWN_DIM else dim for dim in self.shape)
            object.__setattr__(self, "shape", dims)


@dataclass(frozen=True)
class Resident:
    """As an input: the tensor that the server holds under this name."""

    name: str
    # For the Python numbers beside it.
    dtype: str | None = dataclasses.field(default=None, kw_only=True, compare=False, repr=False)


def name_of(tensor: str | Resident) -> str:
    return tensor.name if isinstance(tensor, Resident) else tensor


@dataclass(frozen=True)
class ResidentInfo:
    spec: Spec
    size_bytes: int
    expires_in: float | None  # Seconds.


@dataclass(frozen=True)
class Tagged:
    """An input with what NumPy cannot say: a format such as "NCHW", or a dtype such as "qint8"."""

    value: Any
    _: KW_ONLY
    format: str | None = None
    dtype: str | None = None


def untagged(value: Any) -> Any:
    return value.value if isinstance(value, Tagged) else value


class Encoded(NamedTuple):
    """A Tensor message, and apart from it the bytes of its `data`."""

    header: Message
    data: memoryview

    def pieces(self) -> Pieces:
        return [self.header.SerializeToString(), *field(pb.Tensor.DATA_FIELD_NUMBER, [self.data])]

    def whole(self) -> Message:
        return pb.Tensor.FromString(b"".join(self.pieces()))


def _encode_format(name: str) -> int:
    if f"FORMAT_{name.upper()}" not in pb.Format:
        names = ", ".join(each.removeprefix("FORMAT_") for each in list(pb.Format)[1:])
        raise InvalidArgumentError(f"format {name!r} is not one of {names}")
    return int(pb.Format[f"FORMAT_{name.upper()}"])


def decode_format(number: int) -> str | None:
    return _FORMATS.get(number)


def _encode_spec(spec: Spec) -> Message:
    message = pb.Tensor(dtype=0 if spec.dtype is None else _dtypes.to_wire(spec.dtype))
    if spec.format:
        message.format = _encode_format(spec.format)
    if spec.shape is None:
        message.shape.append(_UNKNOWN_RANK)
        return message
    for dim in spec.shape:
        least, most = dim if isinstance(dim, tuple) else (dim or 0, dim)
        message.shape.append(least if least == most else _UNKNOWN_DIM)
        message.ranges.add(min=least, max=_UNKNOWN_DIM if most is None else most)
    if not any(isinstance(dim, tuple) for dim in spec.shape):
        del message.ranges[:]
    return message


def _encode_tagged(tagged: Tagged) -> Encoded:
    encoded = encode(tagged.value)
    if tagged.format:
        encoded.header.format = _encode_format(tagged.format)
    if tagged.dtype:
        number = _dtypes.to_wire(tagged.dtype)
        stored = _dtypes.to_wire(_dtypes.from_wire(number))
        if stored != encoded.header.dtype:
            raise InvalidArgumentError(
                f"{tagged.dtype} takes an array of {_dtypes.name_of(stored)}"
            )
        encoded.header.dtype = number
    return encoded


def encode(value: Any, name: str = "") -> Encoded:
    """Of anything like an array, a Spec, a Resident or a Tagged. A failure gives the name."""
    try:
        if isinstance(value, Tagged):
            encoded = _encode_tagged(value)
        elif isinstance(value, Resident):
            encoded = Encoded(pb.Tensor(resident=value.name), memoryview(b""))
        elif isinstance(value, Spec):
            encoded = Encoded(_encode_spec(value), memoryview(b""))
        else:
            array = as_array(value)
            if array.dtype == object and holds_only_integers(array):
                raise InvalidArgumentError("no 64-bit dtype holds all of these integers")
            header = pb.Tensor(dtype=_dtypes.to_wire(array.dtype), shape=array.shape)
            if isinstance(value, FormattedArray) and value.format:
                header.format = _encode_format(value.format)
            encoded = Encoded(header, bytes_of(array))
    except InvalidArgumentError as error:
        if not name:
            raise
        raise InvalidArgumentError(f'tensor "{name}": {error}') from error.__cause__
    encoded.header.name = name
    return encoded


def decode_spec(message: Message) -> Spec:
    dims: list[int | DimRange | None] = list(message.shape)
    for axis, bounds in enumerate(message.ranges):
        most = None if bounds.max == _UNKNOWN_DIM else bounds.max
        if dims[axis] == _UNKNOWN_DIM and (bounds.min, most) != (0, None):
            dims[axis] = DimRange(bounds.min, most)
    return Spec(
        _dtypes.name_of(message.dtype) if message.dtype else None,
        None if dims == [_UNKNOWN_RANK] else dims,
        format=decode_format(message.format),
    )


def decode_array(message: Message) -> Array:
    dtype = _dtypes.from_wire(message.dtype)
    return np.frombuffer(message.data, dtype).reshape(message.shape).copy()


def decode_resident(message: Message) -> ResidentInfo:
    expires_in = message.expires_in_ms / 1000 or None
    return ResidentInfo(decode_spec(message.description), message.size_bytes, expires_in)
