"""The versions of the graphs that a server has loaded."""

import numbers
from dataclasses import dataclass
from datetime import UTC, datetime

from .._errors import InvalidArgumentError
from .._messages import Message


@dataclass(frozen=True)
class Versioned:
    """In place of a graph's name: that version of it, or the newest for None."""

    name: str
    version: int | None

    def __post_init__(self) -> None:
        version: object = self.version
        is_whole = isinstance(version, numbers.Integral) and not isinstance(version, bool)
        if version is not None and not (is_whole and 0 <= (self.version or 0) < 1 << 63):
            raise InvalidArgumentError(
                f"the version is {version!r}; use a positive integer, or None for the newest"
            )


def versioned(graph: str | Versioned) -> Versioned:
    return graph if isinstance(graph, Versioned) else Versioned(graph, None)


@dataclass(frozen=True)
class VersionInfo:
    version: int
    content_hash: str
    memory_bytes: int
    load_ns: int
    loaded_at: datetime


@dataclass(frozen=True)
class Reload:
    ended_at: datetime
    error: str | None  # None if it succeeded.


@dataclass(frozen=True)
class Versions:
    graphs: dict[str, tuple[VersionInfo, ...]]  # The newest last.
    last_reload: Reload | None  # None before the first.


def _moment(unix_ms: int) -> datetime:
    return datetime.fromtimestamp(unix_ms / 1000, UTC)


def _decode_version(message: Message) -> VersionInfo:
    return VersionInfo(
        message.version,
        message.content_hash,
        message.memory_bytes,
        message.load_ns,
        _moment(message.loaded_at_unix_ms),
    )


def decode_versions(answer: Message) -> Versions:
    graphs = {graph.name: tuple(map(_decode_version, graph.versions)) for graph in answer.graphs}
    if not answer.HasField("last_reload"):
        return Versions(graphs, None)
    last = answer.last_reload
    return Versions(graphs, Reload(_moment(last.ended_at_unix_ms), last.error or None))
