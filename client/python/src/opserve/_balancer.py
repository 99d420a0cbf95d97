"""Chooses a server for each call, and tries again while none is available."""

import functools
import itertools
import math
import random
import threading
import time
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, TypeAlias, TypeVar, cast

from ._endpoints import ReplicaList, replicas_of
from ._errors import DeadlineExceededError, FailedPreconditionError, UnavailableError
from ._other_replicas import OtherReplicas, TooFewReplicasError
from ._settings import Target, has_proxy
from ._steps import Blocking, Exchange, Pause, Steps, T

_AS_GOOD_AS_NEVER = 10 * 365 * 86400.0
_SERVING = b"\x08\x01"  # As a HealthCheckResponse.
_MOST_HOMES = 4 * 8192  # A server holds 8192 tensors.
_LONGEST_PROBE = 3.0  # Seconds.


class Uses(NamedTuple):
    """What a call has to do with resident tensors."""

    reads: Collection[str] = ()
    writes: Collection[str] = ()
    may_repeat: bool = True
    deletes: bool = False  # What it reads.


def check_health(target: Target, timeout: float | None) -> Steps[None]:
    answers: list[bytes] = []
    yield Exchange(target, "/grpc.health.v1.Health/Check", b"", answers.append, timeout)
    if answers != [_SERVING]:
        raise UnavailableError(f"{target.address} is shutting down")


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        is_set = seconds is not None and seconds < _AS_GOOD_AS_NEVER
        self._end = time.monotonic() + float(seconds or 0) if is_set else None

    def left(self) -> float | None:
        if self._end is None:
            return None
        if (left := self._end - time.monotonic()) <= 0:
            raise DeadlineExceededError("the deadline passed")
        return left


U = TypeVar("U")
Attempt: TypeAlias = Callable[[Target], Steps[T]]


def _first_available(
    attempt: Attempt[T], targets: Sequence[Target], retries: int, deadline: Deadline
) -> Steps[T]:
    for retry in itertools.count():
        for target in targets:
            try:
                return (yield from attempt(target))
            except UnavailableError as error:
                failure = error
        # Doubles from about 50 ms to 2 s. The spread keeps clients that failed together apart.
        pause = min(0.05 * 2 ** min(retry, 10), 2) * random.uniform(0.75, 1.25)
        if retry >= retries or pause >= (deadline.left() or math.inf):
            break
        yield Pause(pause)
    raise failure


class Balancer:
    def __init__(self, targets: list[Target], retries: int) -> None:
        self._targets = targets
        self._retries = retries
        # Or every short-lived client would call the first address.
        self._turns = itertools.count(random.randrange(len(targets)))
        self._lock = threading.Lock()
        self._has_unknown_names = has_proxy()
        self._pinned: OtherReplicas | None = None  # Its home holds the resident tensors.
        self._homes: dict[str, Target] = {}  # Where each was last written, the oldest first.

    def call(self, attempt: Attempt[T], deadline: Deadline, uses: Uses | None = None) -> Steps[T]:
        """A call that `uses` resident tensors goes to the pinned replica, while that answers."""
        if self._has_unknown_names:
            yield Blocking(self._learn_names)
        if uses is None:
            first = next(self._turns) % len(self._targets)
            in_turn = self._targets[first:] + self._targets[:first]
            return (yield from _first_available(attempt, in_turn, self._retries, deadline))
        try:
            return (yield from self._call_pinned(attempt, deadline, uses))
        except TooFewReplicasError as error:
            raise UnavailableError(str(error)) from None

    def _call_pinned(self, attempt: Attempt[T], deadline: Deadline, uses: Uses) -> Steps[T]:
        if last := self._pinned:
            yield from last.listed.refresh(deadline.left())
            if last.listed.home_has_left:
                self._unpin(last)
        was_pinned = self._pinned is not None
        pinned = self._pinned or (yield from self._pin(self._retries, deadline))
        try:
            return (yield from self._call_replica(pinned, attempt, deadline, uses))
        except UnavailableError:
            if not (was_pinned and uses.may_repeat):
                raise
        pinned = self._pinned or (yield from self._pin(0, deadline))
        return (yield from self._call_replica(pinned, attempt, deadline, uses))

    def check_health(self, deadline: Deadline) -> Steps[None]:
        if self._has_unknown_names:
            yield Blocking(self._learn_names)
        yield from _first_available(
            lambda target: check_health(target, deadline.left()), self._targets, 0, deadline
        )

    def _learn_names(self) -> None:
        """So that opening a channel does not block an event loop."""
        for target in self._targets:
            target.avoids_proxy()
        self._has_unknown_names = False

    def _unpin(self, pinned: OtherReplicas) -> None:
        with self._lock:
            self._pinned = None if self._pinned is pinned else self._pinned

    def _pin(self, retries: int, deadline: Deadline) -> Steps[OtherReplicas]:
        def probe(target: Target) -> Steps[Target]:
            if target == replicas[-1]:
                yield from check_health(target, deadline.left())
                return target
            # One that hangs must leave time for the next.
            try:
                yield from check_health(
                    target, min((deadline.left() or math.inf) / 2, _LONGEST_PROBE)
                )
            except DeadlineExceededError:
                raise UnavailableError(f"{target.address} does not answer") from None
            return target

        replicas = yield Blocking(functools.partial(replicas_of, self._targets))
        found = yield from _first_available(probe, replicas, retries, deadline)
        with self._lock:
            self._pinned = self._pinned or OtherReplicas(
                ReplicaList(found, self._targets, replicas)
            )
            return self._pinned

    def _call_replica(
        self, pinned: OtherReplicas, attempt: Attempt[T], deadline: Deadline, uses: Uses
    ) -> Steps[T]:
        replica = pinned.home
        for name in uses.reads:
            # This replica may have an older tensor of that name.
            if self._homes.get(name, replica) != replica:
                raise FailedPreconditionError(
                    f'the replica with the resident tensor "{name}" was lost; put it again'
                )

        def at_home(step: Callable[[float | None], Steps[U]]) -> Steps[U]:
            return _first_available(
                lambda _: step(deadline.left()), [replica], self._retries, deadline
            )

        announce = functools.partial(pinned.announce, uses.reads if uses.deletes else uses.writes)
        try:
            if uses.reads or not uses.writes:
                yield from at_home(pinned.catch_up)
            retries = self._retries if uses.may_repeat else 0
            result = yield from _first_available(attempt, [replica], retries, deadline)
            yield from at_home(announce)
        except UnavailableError:
            # One try does not show that it has gone.
            if uses.may_repeat or not (yield from self._answers(replica, deadline)):
                self._unpin(pinned)
            raise
        except FailedPreconditionError:
            if uses.deletes and (yield from at_home(announce)):
                return cast(T, None)
            raise
        with self._lock:
            for name in uses.writes:
                self._homes.pop(name, None)
                self._homes[name] = replica
            while len(self._homes) > _MOST_HOMES:
                del self._homes[next(iter(self._homes))]
        return result

    def _answers(self, replica: Target, deadline: Deadline) -> Steps[bool]:
        try:
            yield from _first_available(
                lambda _: check_health(replica, deadline.left()), [replica], self._retries, deadline
            )
        except UnavailableError:
            return False
        return True
