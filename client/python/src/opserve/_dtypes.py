"""Dtypes, between NumPy or PyTorch and the wire."""

import sys
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from ._errors import InvalidArgumentError
from ._messages import pb

DType: TypeAlias = np.dtype[Any]

_WIRE_NAMES = {"float32": "DT_FLOAT", "float64": "DT_DOUBLE", "bfloat16": "DT_BF16"}
_NAMES = {wire: name for name, wire in _WIRE_NAMES.items()}
_NAME_OF: dict[int, str] = {
    number: _NAMES.get(wire, wire.removeprefix("DT_").lower())
    for wire, number in pb.DataType.items()
    if number != 0
}
_NUMBER_OF_NAME = {name: number for number, name in _NAME_OF.items()}
# Quantized elements are plain integers to NumPy.
_DTYPE_OF: dict[int, DType] = {
    number: np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name.removeprefix("q"))
    for number, name in _NAME_OF.items()
}
_NUMBER_OF = {
    dtype: number for number, dtype in _DTYPE_OF.items() if not _NAME_OF[number].startswith("q")
}


def name_of(number: int) -> str:
    return _NAME_OF.get(number, f"dtype {number}")


def from_wire(number: int) -> DType:
    if number not in _DTYPE_OF:
        raise InvalidArgumentError(f"this client does not know {name_of(number)}; upgrade it")
    return _DTYPE_OF[number]


def is_of_torch(value: object) -> bool:
    """Whoever has a torch.dtype has imported torch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "dtype", ()))


def to_wire(dtype: Any) -> int:
    """Takes a dtype, a type or a name. NumPy's other names could mislead: its "float" is wider."""
    try:
        if isinstance(dtype, str):
            return _NUMBER_OF_NAME[dtype]
        if is_of_torch(dtype):
            return _NUMBER_OF_NAME[str(dtype).removeprefix("torch.")]
        known = np.dtype(dtype)
        return _NUMBER_OF[known if known.isnative else known.newbyteorder()]
    except (KeyError, TypeError):
        names = ", ".join(sorted(_NUMBER_OF_NAME))
        raise InvalidArgumentError(f"dtype {dtype} is not one of {names}") from None


def is_name(text: object) -> bool:
    return isinstance(text, str) and text in _NUMBER_OF_NAME
