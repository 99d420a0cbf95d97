"""What an operator takes and gives."""

import functools
from dataclasses import dataclass
from typing import Any

from . import _attrs, _dtypes
from ._messages import Message


@dataclass(frozen=True)
class Port:
    name: str
    kind: str  # "required", "optional", or "dynamic" for a list of tensors.
    dtypes: tuple[str, ...]


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str  # Such as "Float" or "ListInt".
    default: Any  # None if it is required.


@dataclass(frozen=True)
class Prototype:
    op_type: str
    description: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attrs: tuple[Attribute, ...]

    @functools.cached_property
    def help(self) -> str:
        def port(each: Port) -> str:
            kind = "" if each.kind == "required" else f" ({each.kind})"
            return f"{each.name}{kind}: {', '.join(each.dtypes)}"

        def attr(each: Attribute) -> str:
            default = ", required" if each.default is None else f" = {each.default!r}"
            return f"{each.name}: {each.type}{default}"

        sections = {
            "Inputs": [port(each) for each in self.inputs],
            "Outputs": [port(each) for each in self.outputs],
            "Attributes": [attr(each) for each in self.attrs],
        }
        lists = ["\n    ".join([f"{title}:", *rows]) for title, rows in sections.items() if rows]
        return "\n\n".join([self.description.strip() or self.op_type, *lists])


def _decode_port(message: Message) -> Port:
    kind = {1: "optional", 2: "dynamic"}.get(message.kind, "required")
    return Port(message.name, kind, tuple(map(_dtypes.name_of, message.dtypes)))


def decode_prototype(message: Message) -> Prototype:
    return Prototype(
        message.op_type,
        message.description,
        tuple(map(_decode_port, message.inputs)),
        tuple(map(_decode_port, message.outputs)),
        tuple(
            Attribute(each.name, _attrs.TYPES.get(each.type, ""), _attrs.decode(each.default_value))
            for each in message.attrs
        ),
    )
