"""From Python's arguments to an operator's named inputs. The server judges all the rest."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ._arrays import holds_tensors
from ._errors import InvalidArgumentError
from ._prototypes import Port, Prototype


class Slot(NamedTuple):
    """One tensor of a call."""

    name: str
    port: Port
    value: Any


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


def bind(prototype: Prototype, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Slot]:
    given = _by_port(prototype.inputs, positional)
    if twice := given.keys() & named.keys():
        raise InvalidArgumentError(f'input "{min(twice)}" is given twice')
    given |= named

    slots: list[Slot] = []
    for port in prototype.inputs:
        value = given.get(port.name)
        if port.kind == "dynamic" and value is not None:
            values = value if holds_tensors(value) else [value]
            slots += [Slot(f"{port.name}{index}", port, each) for index, each in enumerate(values)]
        elif value is not None:
            slots.append(Slot(port.name, port, value))
    return slots
