"""Chooses a server for each call, and tries again while none is available."""

import contextlib
import functools
import itertools
import random
import socket
import threading
import time
from collections.abc import Callable

from ._errors import DeadlineExceededError, UnavailableError
from ._settings import Target
from ._steps import Blocking, Pause, Steps, T

_AS_GOOD_AS_NEVER = 10 * 365 * 86400.0


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        is_set = seconds is not None and seconds < _AS_GOOD_AS_NEVER
        self._end = time.monotonic() + seconds if seconds is not None and is_set else None

    def left(self) -> float | None:
        if self._end is None:
            return None
        if (left := self._end - time.monotonic()) <= 0:
            raise DeadlineExceededError("the deadline passed")
        return left


def _replicas_of(targets: list[Target]) -> list[Target]:
    """In random order. A name that cannot be looked up is left for gRPC to complain of."""
    replicas = []
    for target in targets:
        ips = set()
        if not target.is_unix:
            with contextlib.suppress(OSError, UnicodeError):
                found = socket.getaddrinfo(target.host, None, type=socket.SOCK_STREAM)
                ips = {str(entry[4][0]) for entry in found} - {target.host}
        replicas += [Target(target.address, ip) for ip in ips] or [target]
    return random.sample(replicas, len(replicas))


class Balancer:
    def __init__(self, targets: list[Target], retries: int) -> None:
        self._targets = targets
        self._retries = retries
        # Or every short-lived client would call the first address.
        self._turns = itertools.count(random.randrange(len(targets)))
        self._lock = threading.Lock()
        self._replicas: list[Target] = []  # The first holds this client's resident tensors.

    def call(
        self,
        attempt: Callable[[Target], Steps[T]],
        deadline: Deadline,
        *,
        is_pinned: bool = False,
        may_repeat: bool = True,
    ) -> Steps[T]:
        for retry in itertools.count():
            candidates = (yield from self._pinned()) if is_pinned else self._in_turn()
            for target in candidates:
                try:
                    return (yield from attempt(target))
                except UnavailableError as error:
                    failure = error
                    self._unpin(target)
                    if not may_repeat:
                        raise
            # Doubles from about 50 ms to 2 s. The spread keeps clients that failed together apart.
            pause = min(0.05 * 2 ** min(retry, 10), 2) * random.uniform(0.75, 1.25)
            if retry >= self._retries or pause >= (deadline.left() or float("inf")):
                break
            yield Pause(pause)
        raise failure

    def _in_turn(self) -> list[Target]:
        first = next(self._turns) % len(self._targets)
        return self._targets[first:] + self._targets[:first]

    def _pinned(self) -> Steps[list[Target]]:
        if replicas := self._replicas:
            return replicas
        found = yield Blocking(functools.partial(_replicas_of, self._targets))
        with self._lock:
            self._replicas = self._replicas or found
            return self._replicas

    def _unpin(self, target: Target) -> None:
        """Once all have failed, their names are looked up again."""
        with self._lock:
            self._replicas = [each for each in self._replicas if each != target]
