"""Carries news of writes between the replica with a client's resident tensors and the others.

So none serves what was replaced or deleted elsewhere. The C++ client follows the same protocol.
"""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Collection

from ._endpoints import nothing_listens_at, once_per_server, replicas_of
from ._errors import DeadlineExceededError, Error
from ._messages import Message, pb
from ._settings import Target
from ._steps import SERVICE, Blocking, Exchange, Pause, Steps

# Seconds for which a client of the first replica need not ask again; a writer who missed it waits.
_LEASE = 0.05
# A replica that hangs must not hold up every read.
_PATIENCE, _SHUNNED_FOR = 1.0, 10.0
# A channel takes up to two seconds to notice that its replica is back.
_TIME_TO_RECONNECT, _BETWEEN_POLLS = 3.0, 0.1
# A write must also reach the replicas that a name has gained.
_BETWEEN_LOOKUPS = 1.0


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
    def __init__(self, home: Target, targets: list[Target], replicas: list[Target]) -> None:
        """`replicas` are those of `targets`, just looked up."""
        self.home = home
        self._targets = targets
        self._replicas = once_per_server(replicas, home)
        self._looked_up = time.monotonic()
        self._lease_end = -math.inf
        self._shunned_until: dict[Target, float] = {}

    @property
    def _others(self) -> list[Target]:
        return [each for each in self._replicas if each.endpoint != self.home.endpoint]

    def catch_up(self, timeout: float | None) -> Steps[None]:
        """Before a call: hands on the changes that the home, or another, has missed."""
        if not self._others or (start := time.monotonic()) < self._lease_end:
            return
        so_far = yield from _sync(self.home, timeout)
        answers = yield from self._poll(
            lambda other: _sync(other, _PATIENCE, after=so_far.heard),
            0.5,
            "may know of newer tensors; a read needs half of the replicas",
            timeout,
        )
        ends = so_far.changes.ends.by_server
        for other, (answer, got) in answers.items():
            if answer.changes.by_name:
                yield from _witness(self.home, timeout, answer.changes, got)
            if any(answer.heard.by_server[server] < ends[server] for server in ends):
                rest = yield from _sync(self.home, timeout, after=answer.heard)
                with contextlib.suppress(Error):
                    yield from _witness(other, _PATIENCE, rest.changes, time.monotonic())
        if self._replicas[:1] == [self.home]:
            self._lease_end = start + _LEASE

    def announce(self, names: Collection[str], timeout: float | None) -> Steps[bool]:
        """After a write or a delete. Says whether another replica had one of these tensors."""
        if names and time.monotonic() > self._looked_up + _BETWEEN_LOOKUPS:
            yield Blocking(self._look_up)
        if not (names and self._others):
            return False
        changes = (yield from _sync(self.home, timeout, remember={"names": list(names)})).changes
        got = time.monotonic()
        answers = yield from self._poll(
            lambda other: _witness(other, _PATIENCE, changes, got),
            0,
            f"could later serve what this call has changed at {self.home.endpoint};"
            " a write needs every replica that still runs",
            timeout,
        )
        if any(first != self.home and first not in answers for first in self._replicas[:1]):
            yield Pause(_LEASE)
        return any(answer.deleted_any for answer, _ in answers.values())

    def _poll(
        self,
        ask: Callable[[Target], Steps[Message]],
        bearable: float,
        danger: str,
        timeout: float | None,
    ) -> Steps[dict[Target, tuple[Message, float]]]:
        """Each answer and its time. Over the `bearable` share may be missing if all stopped."""
        now = time.monotonic()
        last_try = now + min(_TIME_TO_RECONNECT, timeout or math.inf)
        answers = {}
        to_ask = [other for other in self._others if self._shunned_until.get(other, now) <= now]
        while True:
            for other in to_ask:
                try:
                    answers[other] = (yield from ask(other)), time.monotonic()
                    self._shunned_until.pop(other, None)
                except DeadlineExceededError:
                    self._shunned_until[other] = time.monotonic() + _SHUNNED_FOR
                except Error:
                    pass
            others = self._others
            if len(set(others) - answers.keys()) <= bearable * (len(others) + 1):
                return answers
            if not (to_ask := (yield Blocking(functools.partial(self._may_run, answers)))):
                return answers
            if time.monotonic() > last_try:
                silent = ", ".join(each.endpoint for each in to_ask)
                raise TooFewReplicasError(f"no answer from {silent}, which {danger}")
            yield Pause(_BETWEEN_POLLS)

    def _look_up(self) -> None:
        self._replicas = once_per_server(replicas_of(self._targets, self._replicas), self.home)
        self._looked_up = time.monotonic()

    def _may_run(self, answered: Collection[Target]) -> list[Target]:
        self._look_up()
        missing = [other for other in self._others if other not in answered]
        return [other for other in missing if not nothing_listens_at(other, _PATIENCE)]
