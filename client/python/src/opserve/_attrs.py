"""Attribute values, to and from the wire. A type is named as a prototype spells it: "ListInt"."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _dtypes, _tensors
from ._errors import InvalidArgumentError
from ._literals import converted
from ._messages import Message, pb

# By AttrDescription.Type's numbers, which are also those of AttrValue's fields.
TYPES = dict(
    enumerate(
        (
            *("Int", "Float", "Bool", "String", "Type", "Tensor"),
            *("ListInt", "ListFloat", "ListBool", "ListString", "ListType", "ListTensor"),
            "ListListInt",
        ),
        start=1,
    )
)
_FIELDS = {name: pb.AttrValue.DESCRIPTOR.fields_by_number[n].name for n, name in TYPES.items()}


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range)


def _type_of(value: object) -> str:
    if isinstance(value, list | tuple | range):
        items = {_type_of(item) for item in value}
        if items == {"Int", "Float"}:
            return "ListFloat"
        if len(items) > 1:
            raise InvalidArgumentError(f"a list cannot mix {' and '.join(sorted(items))}")
        return "List" + (items.pop() if items else "Int")
    for name, classes in (
        ("Bool", bool | np.bool_),
        ("Int", numbers.Integral),
        ("Float", numbers.Real),
        ("String", str),
        ("Type", np.dtype | type),
    ):
        if isinstance(value, classes):
            return name
    return "Type" if _dtypes.is_of_torch(value) else "Tensor"


_ITEM_ENCODERS: dict[str, Callable[[Any], Any]] = {
    "Int": int,
    "Float": lambda value: float(converted(np.array(float(value)), np.dtype(np.float32))),
    "Bool": bool,
    "String": str,
    "Type": _dtypes.to_wire,
    "Tensor": lambda value: _tensors.encode(value).whole(),
}


def _encode_as(type_name: str, value: Any) -> Any:
    if type_name.startswith("List"):
        return {"values": [_encode_as(type_name.removeprefix("List"), item) for item in value]}
    return _ITEM_ENCODERS[type_name](value)


def _encode(value: Any, declared: str) -> Message:
    """By the value's own type, which the server widens or refuses, unless that is ambiguous."""
    if isinstance(value, np.ndarray) and declared and "Tensor" not in declared:
        value = value.tolist()
    found = "Tensor" if declared == "Tensor" else _type_of(value)
    if _is_list(value) and len(value) == 0 and declared.startswith("List"):
        found = declared
    elif declared.endswith("Type") or (declared == "Int" and _dtypes.is_name(value)):
        found = found.replace("String", "Type")
    if found not in _FIELDS:
        raise InvalidArgumentError(f"no attribute has the type {found}")
    return pb.AttrValue(**{_FIELDS[found]: _encode_as(found, value)})


def encode(attrs: Mapping[str, Any], declared: Mapping[str, str]) -> dict[str, Message]:
    """Leaves out those that are None, which then have their defaults."""
    encoded = {}
    for name, value in attrs.items():
        try:
            if value is not None:
                encoded[name] = _encode(value, declared.get(name, ""))
        except (ValueError, OverflowError) as error:
            raise InvalidArgumentError(f'attribute "{name}": {error}') from None
    return encoded


def _decode_as(type_name: str, value: Any) -> Any:
    if type_name.startswith("List"):
        return [_decode_as(type_name.removeprefix("List"), item) for item in value.values]
    if type_name == "Float":
        return float(str(np.float32(value)))  # 0.1, not 0.10000000149.
    if type_name == "Type":
        return _dtypes.from_wire(value)
    return _tensors.decode_array(value) if type_name == "Tensor" else value


def decode(message: Message) -> Any:
    for field, value in message.ListFields():
        return _decode_as(TYPES[field.number], value)
    return None
