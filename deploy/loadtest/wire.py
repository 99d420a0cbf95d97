"""Protobuf's wire format, since the load tests have only the standard library."""


def varint(number: int) -> bytes:
    rest, low = divmod(number, 128)
    return bytes([low + 128]) + varint(rest) if rest else bytes([low])


def delimited(data: bytes) -> bytes:
    return varint(len(data)) + data


def field(number: int, *values: int | str | bytes) -> bytes:
    """The field, once for each value."""

    def encode(value: int | str | bytes) -> bytes:
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        data = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + delimited(data)

    return b"".join(map(encode, values))
