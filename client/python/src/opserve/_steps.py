"""What a call waits for.

Each call is written once, as a generator of these steps. Client blocks on each, and AsyncClient
awaits it; both throw a step's failure back into the generator.
"""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from ._settings import Target

T = TypeVar("T")

SERVICE = "/opserve.v1.OpService/"


@dataclass(frozen=True)
class Exchange:
    """One RPC. Whatever its kind, it is read as a stream, which is the same on the wire."""

    target: Target
    method: str
    request: bytes | Iterator[bytes]
    receive: Callable[[bytes], None]
    timeout: float | None
    request_id: str | None = None


@dataclass(frozen=True)
class Pause:
    seconds: float


@dataclass(frozen=True)
class Blocking:
    """Its result is sent back."""

    work: Callable[[], Any]


Steps: TypeAlias = Generator[Exchange | Pause | Blocking, Any, T]
