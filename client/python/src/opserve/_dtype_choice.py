"""Gives the literals among an operator's inputs their dtypes."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from . import _dtypes
from ._arrays import Array, as_array
from ._binding import Slot
from ._literals import (
    INTEGER,
    REAL,
    as_declared,
    holds,
    holds_exactly,
    is_literal,
    notation_of,
    width_of_kind,
)
from ._prototypes import Port
from ._steps import Steps
from ._tensors import Encoded, Resident, Spec, encode

# For numbers beside no array: Python's own types first.
_USUAL_DTYPES = ("bool", "int64", "int32", "uint64", "float64", "float32", "complex128")

# Whether inference accepts inputs that are so described.
Judge: TypeAlias = Callable[[Sequence[Encoded]], Steps[bool]]


def _dtype(name: str) -> _dtypes.DType:
    return _dtypes.from_wire(_dtypes.to_wire(name))


def _takes_only_integers(port: Port) -> bool:
    return all("int" in name for name in port.dtypes)


def _usual_dtype(literals: Sequence[Array], port: Port) -> str | None:
    """Integers are not rounded unless a float stands among them, or the port needs floats."""
    notation = max(map(notation_of, literals))
    if notation == 0 and _takes_only_integers(port):
        return None  # A mask is no list of indices.
    must_be_exact = notation == INTEGER and "int64" in port.dtypes
    for name in (*_USUAL_DTYPES, *port.dtypes):
        if name not in port.dtypes or not holds(_dtype(name), literals):
            continue
        if not must_be_exact or all(holds_exactly(_dtype(name), each) for each in literals):
            return name
    return None


class DTypeChoice:
    """A literal follows the arrays beside it, unless inference allows a wider dtype."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self._slots = slots
        self._literals: dict[int, Array] = {}
        self._tensors: dict[int, Encoded] = {}
        self._dtypes: dict[int, str | None] = {}  # None where there is no choice to make.
        for index, (name, _, value) in enumerate(slots):
            if is_literal(value):
                self._literals[index] = as_array(value)
                continue
            tensor = self._tensors[index] = encode(value, name)
            known = value.dtype if isinstance(value, Resident) else None
            self._dtypes[index] = known or _dtypes.name_of(tensor.header.dtype)
        self._followers: list[int] = []
        for index in self._literals:
            self._dtypes[index] = self._first_choice(index)

    def encode(self) -> list[Encoded]:
        return [self._tensors.get(at) or self._encode_literal(at) for at in range(len(self._slots))]

    def widen_where_allowed(self, accepts: Judge) -> Steps[None]:
        """Prototypes do not say which inputs must agree in dtype, so inference is asked."""
        for index in self._followers:
            narrow, exact = self._dtypes[index], self._literals[index]
            assert narrow is not None
            wide = _usual_dtype([exact], self._slots[index].port)
            if wide is None or wide == narrow:
                continue
            alike = self._alike(narrow, wide)
            # Of two, either both must agree, or the operator checks nothing.
            is_lone = len({self._slots[at].port.name for at in alike}) < 3
            if is_lone or holds_exactly(_dtype(narrow), exact):
                continue
            if not (yield from accepts(self._described({index: wide}))):
                continue
            # A plugin may check nothing, and then misread its inputs. So inference is believed
            # only if it refuses some mix of dtypes.
            for other in alike:
                if not (yield from accepts(self._described({other: wide}))):
                    self._dtypes[index] = wide
                    break

    def _alike(self, narrow: str, wide: str) -> list[int]:
        slots = enumerate(self._slots)
        return [at for at, slot in slots if self._dtypes[at] == narrow and wide in slot.port.dtypes]

    def _first_choice(self, index: int) -> str | None:
        exact, port = self._literals[index], self._slots[index].port
        is_index = _takes_only_integers(port)
        if is_index and exact.dtype == bool:
            return None
        tensors = [(self._dtypes[at], self._slots[at].port) for at in self._tensors]
        peers = [name for name, its_port in tensors if its_port.dtypes == port.dtypes]
        # An index or a shape says nothing of a value's dtype.
        values = [name for name, its_port in tensors if not _takes_only_integers(its_port)]
        for name in peers if is_index else peers + values:
            if name not in port.dtypes or notation_of(exact) > width_of_kind(_dtype(name)):
                continue
            if width_of_kind(_dtype(name)) >= REAL or holds(_dtype(name), [exact]):
                self._followers.append(index)
                return name
        # Of Add(1, 0.5), the float decides.
        together = [
            each
            for at, each in self._literals.items()
            if not _takes_only_integers(self._slots[at].port)
        ]
        return (None if is_index else _usual_dtype(together, port)) or _usual_dtype([exact], port)

    def _described(self, changes: dict[int, str]) -> list[Encoded]:
        described = []
        for index, (name, *_) in enumerate(self._slots):
            dtype = changes.get(index) or self._dtypes[index]
            if index in self._literals:
                exact = self._literals[index]
                described.append(encode(Spec(dtype or exact.dtype, exact.shape), name))
            elif not _dtypes.is_name(dtype):
                described.append(self._tensors[index])
            else:
                is_resident = self._tensors[index].header.resident
                shape = None if is_resident else self._tensors[index].header.shape
                described.append(encode(Spec(dtype, shape), name))
        return described

    def _encode_literal(self, index: int) -> Encoded:
        exact, dtype, name = self._literals[index], self._dtypes[index], self._slots[index].name
        return encode(exact if dtype is None else as_declared(exact, _dtype(dtype), name), name)
