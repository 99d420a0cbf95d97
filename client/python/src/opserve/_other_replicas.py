"""Carries news of writes between the replica with a client's resident tensors and the others.

So none serves what was replaced or deleted elsewhere. The C++ client follows the same protocol.
"""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Collection

from ._endpoints import ReplicaList, nothing_listens_at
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


def _patience(timeout: float | None) -> float:
    return min(_PATIENCE, (timeout or math.inf) / 4)


def _may_run(replicas: list[Target], patience: float) -> list[Target]:
    return [replica for replica in replicas if not nothing_listens_at(replica, patience)]


class OtherReplicas:
    def __init__(self, listed: ReplicaList) -> None:
        self.home = listed.home
        self.listed = listed
        self._lease_end = -math.inf
        self._shunned_until: dict[Target, float] = {}

    def catch_up(self, timeout: float | None) -> Steps[None]:
        """Before a call: hands on the changes that the home, or another, has missed."""
        if not self.listed.others or (start := time.monotonic()) < self._lease_end:
            return
        so_far = yield from _sync(self.home, timeout)
        answers = yield from self._poll(
            lambda other: _sync(other, _patience(timeout), after=so_far.heard),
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
                    yield from _witness(other, _patience(timeout), rest.changes, time.monotonic())
        if self.listed.first == self.home:
            self._lease_end = start + _LEASE

    def announce(self, names: Collection[str], timeout: float | None) -> Steps[bool]:
        """After a write or a delete. Says whether another replica had one of these tensors."""
        yield from self.listed.refresh(timeout)
        # A name may stand for more replicas later, which then need the log.
        if not (names and (self.listed.others or self.home.ip)):
            return False
        changes = (yield from _sync(self.home, timeout, remember={"names": list(names)})).changes
        got = time.monotonic()
        answers = yield from self._poll(
            lambda other: _witness(other, _patience(timeout), changes, got),
            0,
            f"could later serve what this call has changed at {self.home.endpoint};"
            " a write needs every replica that still runs",
            timeout,
        )
        if self.listed.first not in {self.home, *answers}:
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
        last_try = now + min(_TIME_TO_RECONNECT, (timeout or math.inf) / 2)
        answers = {}
        errors: dict[Target, Error] = {}
        to_ask = [each for each in self.listed.others if self._shunned_until.get(each, now) <= now]
        while True:
            for other in to_ask:
                self._shunned_until.pop(other, None)
                try:
                    answers[other] = (yield from ask(other)), time.monotonic()
                except Error as error:
                    errors[other] = error
                    if isinstance(error, DeadlineExceededError):
                        self._shunned_until[other] = time.monotonic() + _SHUNNED_FOR
            yield from self.listed.refresh(timeout)
            missing = [other for other in self.listed.others if other not in answers]
            if len(missing) <= bearable * (len(missing) + len(answers) + 1):
                return answers
            to_ask = yield Blocking(functools.partial(_may_run, missing, _patience(timeout)))
            if not to_ask:
                return answers
            if time.monotonic() > last_try:
                silent = ", ".join(each.endpoint for each in to_ask)
                cause = errors.get(to_ask[0], "it hung")
                raise TooFewReplicasError(f"no answer from {silent}, which {danger} ({cause})")
            yield Pause(_BETWEEN_POLLS)
