"""From Python's arguments to an operator's named inputs. The server judges all the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import _dtypes
from ._arrays import as_array, is_literal, literal_as
from ._errors import InvalidArgumentError
from ._prototypes import Port, Prototype
from ._tensors import Encoded, encode

# For numbers beside no array: Python's own types first.
_USUAL_DTYPES = ("bool", "int64", "int32", "float64", "float32", "complex128")


def _by_port(ports: Sequence[Port], positional: Sequence[Any]) -> dict[str, Any]:
    values = list(positional)
    dynamic = [index for index, port in enumerate(ports) if port.kind == "dynamic"]
    if len(dynamic) == 1 and len(values) >= len(ports):
        # Its tensors may be spread out, as well as in a list.
        first, end = dynamic[0], dynamic[0] + len(values) - len(ports) + 1
        if end - first > 1 or not isinstance(values[first], list | tuple):
            values[first:end] = [values[first:end]]
    if len(values) > len(ports):
        names = ", ".join(port.name for port in ports) or "none"
        raise InvalidArgumentError(f"got {len(values)} inputs; it takes {names}")
    return {port.name: value for port, value in zip(ports, values, strict=False)}


def _typed(literal: Any, port: Port, others: Sequence[str]) -> Any:
    """As in NumPy, a Python number takes the dtype of the arrays beside it."""
    names = [name for name in (*others, *_USUAL_DTYPES, *port.dtypes) if name in port.dtypes]
    return literal_as(literal, (_dtypes.from_wire(_dtypes.to_wire(name)) for name in names))


def bind(
    prototype: Prototype, positional: Sequence[Any], named: Mapping[str, Any]
) -> list[Encoded]:
    given = _by_port(prototype.inputs, positional)
    if twice := given.keys() & named.keys():
        raise InvalidArgumentError(f'input "{min(twice)}" is given twice')
    given |= named

    slots: list[tuple[str, Port, Any]] = []
    for port in prototype.inputs:
        value = given.get(port.name)
        if port.kind == "dynamic" and value is not None:
            values = value if isinstance(value, list | tuple) else [value]
            slots += [(f"{port.name}{index}", port, each) for index, each in enumerate(values)]
        elif value is not None:
            slots.append((port.name, port, value))

    encoded = {name: encode(value, name) for name, _, value in slots if not is_literal(value)}
    literals = [slot for slot in slots if slot[0] not in encoded]
    # Of Add(1, 0.5), the float decides.
    for name, port, value in sorted(literals, key=lambda s: as_array(s[2]).dtype.kind in "biu"):
        known = [
            (_dtypes.name_of(encoded[other].header.dtype), its_port)
            for other, its_port, _ in slots
            if other in encoded
        ]
        # An index or a shape says nothing of a value's dtype.
        others = [dtype for dtype, its in known if its.dtypes == port.dtypes or "float" in dtype]
        encoded[name] = encode(_typed(value, port, others), name)
    return [encoded[name] for name, _, _ in slots]
