"""Carries news of writes between the replica with a client's resident tensors and the others.

So none serves what was replaced or deleted elsewhere. The C++ client follows the same protocol.
"""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Collection, Sequence

from ._endpoints import has_left_its_name, nothing_listens_at
from ._errors import DeadlineExceededError, Error
from ._messages import Message, pb
from ._settings import Target
from ._steps import SERVICE, Blocking, Exchange, Pause, Steps

# Seconds for which a client of the first replica need not ask again; a writer who missed it waits.
_LEASE = 0.05
# A replica that hangs must not hold up every call.
_PATIENCE, _SHUNNED_FOR = 1.0, 10.0
# A channel takes up to two seconds to notice that its replica is back.
_TIME_TO_RECONNECT, _BETWEEN_POLLS = 3.0, 0.1


class TooFewReplicasError(Exception):
    """Unlike an UnavailableError, it is no reason to leave the home."""


def _sync(replica: Target, timeout: float | None, **step: object) -> Steps[Message]:
    request = pb.SyncTensorsRequest(**step).SerializeToString()
    received: list[bytes] = []
    yield Exchange(replica, SERVICE + "SyncTensors", request, received.append, timeout)
    return pb.SyncTensorsResponse.FromString(b"".join(received))


def _witness(
    replica: Target, timeout: float | None, changes: Message, got: float
) -> Steps[Message]:
    changes.waited_us = int(1e6 * (time.monotonic() - got))
    return _sync(replica, timeout, witness=changes)


class OtherReplicas:
    def __init__(self, home: Target, replicas: Sequence[Target]) -> None:
        """`replicas` are in the order in which clients choose among them."""
        self.home = home
        self._first = replicas[0]
        self._others = [replica for replica in replicas if replica != home]
        self._lease_end = -math.inf
        self._shunned_until: dict[Target, float] = {}

    def catch_up(self, timeout: float | None) -> Steps[None]:
        """Before a call: hands on the changes that the home, or another, has missed."""
        if not self._others or (start := time.monotonic()) < self._lease_end:
            return
        so_far = yield from _sync(self.home, timeout)
        answers = yield from self._poll(
            lambda other: _sync(other, _PATIENCE, after=so_far.heard),
            (len(self._others) + 1) // 2,
            "may know of newer tensors",
        )
        ends = so_far.changes.ends.by_server
        for other, (answer, got) in answers.items():
            if answer.changes.by_name:
                yield from _witness(self.home, timeout, answer.changes, got)
            if any(answer.heard.by_server[server] < ends[server] for server in ends):
                rest = yield from _sync(self.home, timeout, after=answer.heard)
                with contextlib.suppress(Error):
                    yield from _witness(other, _PATIENCE, rest.changes, time.monotonic())
        if self.home == self._first:
            self._lease_end = start + _LEASE

    def announce(self, names: Collection[str], timeout: float | None) -> Steps[bool]:
        """After a write or a delete. Says whether another replica had one of these tensors."""
        if not (names and self._others):
            return False
        changes = (yield from _sync(self.home, timeout, remember={"names": list(names)})).changes
        got = time.monotonic()
        answers = yield from self._poll(
            lambda other: _witness(other, _PATIENCE, changes, got),
            len(self._others) // 2,
            "could later serve what this call has changed",
        )
        if self._first != self.home and self._first not in answers:
            yield Pause(_LEASE)
        return any(answer.deleted_any for answer, _ in answers.values())

    def _poll(
        self, ask: Callable[[Target], Steps[Message]], bearable: int, danger: str
    ) -> Steps[dict[Target, tuple[Message, float]]]:
        """Each answer and its time. More than `bearable` may be missing if they have stopped."""
        last_try = time.monotonic() + _TIME_TO_RECONNECT
        answers = {}
        missed = self._others
        while True:
            for other in missed:
                if self._is_shunned(other):
                    continue
                try:
                    answers[other] = (yield from ask(other)), time.monotonic()
                except Error as error:
                    if isinstance(error, DeadlineExceededError):
                        self._shunned_until[other] = time.monotonic() + _SHUNNED_FOR
            missed = [other for other in missed if other not in answers]
            if len(missed) <= bearable:
                return answers
            if not (silent := (yield Blocking(functools.partial(self._still_running, missed)))):
                return answers
            if all(map(self._is_shunned, silent)) or time.monotonic() > last_try:
                self._shunned_until.clear()
                raise TooFewReplicasError(
                    f"no answer from {', '.join(each.endpoint for each in silent)}, which {danger};"
                    " resident tensors need more than half of the replicas, or all that still run"
                )
            yield Pause(_BETWEEN_POLLS)

    def _still_running(self, replicas: list[Target]) -> list[Target]:
        def has_stopped(replica: Target) -> bool:
            refuses = not self._is_shunned(replica) and nothing_listens_at(replica, _PATIENCE)
            return refuses or has_left_its_name(replica)

        return [replica for replica in replicas if not has_stopped(replica)]

    def _is_shunned(self, replica: Target) -> bool:
        return time.monotonic() < self._shunned_until.get(replica, -math.inf)
