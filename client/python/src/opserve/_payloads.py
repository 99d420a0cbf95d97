"""Tensor data into and out of messages. Protobuf itself would copy it at each level."""

from collections.abc import Sequence
from typing import TypeAlias

Pieces: TypeAlias = list[bytes | memoryview]

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def _read_varint(message: memoryview, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    number = shift = 0
    while message[at] & 0x80:
        number |= (message[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return number | message[at] << shift, at + 1


def field(number: int, pieces: Pieces) -> Pieces:
    """A field of bytes, or a nested message."""
    return [_varint(number << 3 | _DELIMITED) + _varint(sum(map(len, pieces))), *pieces]


def cut_out(message: memoryview, path: Sequence[int], payloads: list[memoryview]) -> bytes:
    """The message without the fields at that path of numbers.

    `payloads` gets one for each message that could hold one, in order; empty where it has none.
    """
    kept: Pieces = []
    payload = message[:0]
    at = 0
    while at < len(message):
        start = at
        tag, at = _read_varint(message, at)
        if tag & 7 in (_VARINT, _DELIMITED):
            value, body = _read_varint(message, at)
            at = body + value if tag & 7 == _DELIMITED else body
        else:
            at += _FIXED_SIZES[tag & 7]
        if tag != path[0] << 3 | _DELIMITED:
            kept.append(message[start:at])
        elif len(path) == 1:
            payload = message[body:at]
        else:
            kept += field(path[0], [cut_out(message[body:at], path[1:], payloads)])
    if len(path) == 1:
        payloads.append(payload)
    return b"".join(kept)
