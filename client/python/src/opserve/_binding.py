"""From Python's arguments to an operator's named inputs. The server judges all the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import _dtypes
from ._arrays import as_array, holds_tensors, is_literal, literal_as, width_of_kind
from ._errors import InvalidArgumentError
from ._prototypes import Port, Prototype
from ._tensors import Encoded, Resident, encode

# For numbers beside no array: Python's own types first.
_USUAL_DTYPES = ("bool", "int64", "int32", "float64", "float32", "complex128")


def _by_port(ports: Sequence[Port], positional: Sequence[Any]) -> dict[str, Any]:
    values = list(positional)
    dynamic = [index for index, port in enumerate(ports) if port.kind == "dynamic"]
    if len(dynamic) == 1 and len(values) >= len(ports):
        # Its tensors may be spread out, as well as in a list.
        first, end = dynamic[0], dynamic[0] + len(values) - len(ports) + 1
        if end - first > 1 or not holds_tensors(values[first]):
            values[first:end] = [values[first:end]]
    if len(values) > len(ports):
        names = ", ".join(port.name for port in ports) or "none"
        raise InvalidArgumentError(f"got {len(values)} inputs; it takes {names}")
    return {port.name: value for port, value in zip(ports, values, strict=False)}


def _takes_only_integers(port: Port) -> bool:
    return all("int" in name for name in port.dtypes)


def _typed(literal: Any, port: Port, others: Sequence[tuple[str, Port]]) -> Any:
    """As in NumPy, a Python number takes the dtype of the arrays beside it."""
    exact = as_array(literal)
    if exact.dtype == bool and _takes_only_integers(port):
        return exact  # A mask is no list of indices.
    alike = [name for name, its_port in others if its_port.dtypes == port.dtypes]
    # An index or a shape says nothing of a value's dtype.
    values = [name for name, its_port in others if not _takes_only_integers(its_port)]
    if _takes_only_integers(port):
        values = []
    names = [
        name for name in (*alike, *values, *_USUAL_DTYPES, *port.dtypes) if name in port.dtypes
    ]
    return literal_as(exact, (_dtypes.from_wire(_dtypes.to_wire(name)) for name in names))


def _say_in_dtype(literal: Any) -> int:
    """Of Add(1, 0.5), the float decides."""
    exact = as_array(literal)
    return width_of_kind(exact.dtype) if exact.size > 0 else -1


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
            values = value if holds_tensors(value) else [value]
            slots += [(f"{port.name}{index}", port, each) for index, each in enumerate(values)]
        elif value is not None:
            slots.append((port.name, port, value))

    encoded: dict[str, Encoded] = {}
    known: list[tuple[str, Port]] = []
    tensors = [slot for slot in slots if not is_literal(slot[2])]
    literals = [slot for slot in slots if is_literal(slot[2])]
    for name, port, value in tensors + sorted(literals, key=lambda slot: -_say_in_dtype(slot[2])):
        encoded[name] = encode(_typed(value, port, known) if is_literal(value) else value, name)
        dtype = value.dtype if isinstance(value, Resident) else None
        known.append((dtype or _dtypes.name_of(encoded[name].header.dtype), port))
    return [encoded[name] for name, _, _ in slots]
