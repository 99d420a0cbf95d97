"""Carries news of writes between the replica with a client's resident tensors and the others.

So none serves what was replaced or deleted elsewhere. The C++ client follows the same protocol.
"""

import functools
import math
import time
from collections.abc import Collection, Sequence

from ._endpoints import nothing_listens_at, replicas_of
from ._errors import DeadlineExceededError, Error, UnavailableError
from ._messages import Message, pb
from ._settings import Target
from ._steps import SERVICE, Blocking, Exchange, Pause, Steps

# Seconds for which a client of the first replica need not ask again; a writer who missed it waits.
_LEASE = 0.05
# A replica that hangs must not hold up every call.
_PATIENCE, _SHUNNED_FOR = 1.0, 10.0
# For the steps without which a call fails.
_PATIENCE_WITH_HOME = 30.0


class OtherReplicas:
    def __init__(self, home: Target, replicas: Sequence[Target], targets: list[Target]) -> None:
        """`replicas` are those of `targets`, in the order in which clients choose among them."""
        self.home = home
        self._replicas = replicas
        self._targets = targets
        self._others = [replica for replica in replicas if replica != home]
        self._lease_end = -math.inf
        self._shunned_until: dict[Target, float] = {}

    def catch_up(self) -> Steps[None]:
        """Before a call: hands on the changes that some replica was out of reach for."""
        if not self._others or (start := time.monotonic()) < self._lease_end:
            return
        answers = yield from self._ask(self._replicas)
        missed = [other for other in self._others if other not in answers]
        if 2 * len(missed) > len(self._replicas):
            yield from self._require_stopped(missed, "may know of newer tensors")
        for source, answer in answers.items():
            if not answer.changes.by_name:
                continue
            reached = {} if missed else (yield from self._deliver(source, answer.changes))
            if source != self.home and len(reached) < len(self._others):
                yield from self._sync(self.home, _PATIENCE_WITH_HOME, witness=answer.changes)
        if self.home == self._replicas[0]:
            self._lease_end = start + _LEASE

    def announce(self, names: Collection[str]) -> Steps[bool]:
        """After a write or a delete. Says whether another replica had one of these tensors."""
        if not (names and self._others):
            return False
        step = self._sync(self.home, _PATIENCE_WITH_HOME, remember={"names": list(names)})
        changes = (yield from step).changes
        answers = yield from self._deliver(self.home, changes)
        if len(answers) < len(self._others):
            witnesses = yield from self._ask(answers, witness=changes)
            missed = [other for other in self._others if other not in witnesses]
            if 2 * len(missed) >= len(self._replicas):
                yield from self._require_stopped(missed, "could later serve what this call changed")
            if self._replicas[0] in missed:
                yield Pause(_LEASE)
        return any(answer.deleted_any for answer in answers.values())

    def _deliver(self, source: Target, changes: Message) -> Steps[dict[Target, Message]]:
        others = [replica for replica in self._replicas if replica != source]
        answers = yield from self._ask(others, apply=changes)
        if len(answers) == len(others):
            yield from self._ask([source], forget=changes)
        return answers

    def _require_stopped(self, missed: list[Target], danger: str) -> Steps[None]:
        """A replica that has stopped holds no tensor, so it is no danger."""
        if silent := (yield Blocking(functools.partial(self._still_running, missed))):
            self._shunned_until.clear()
            raise UnavailableError(
                f"no answer from {', '.join(each.endpoint for each in silent)}, which {danger}; "
                "resident tensors need more than half of the replicas, or all that still run"
            )

    def _still_running(self, missed: list[Target]) -> list[Target]:
        silent = [
            each
            for each in missed
            if self._is_shunned(each) or not nothing_listens_at(each, _PATIENCE)
        ]
        if silent and self.home in (listed := replicas_of(self._targets)):
            return [each for each in silent if each in listed]
        return silent

    def _is_shunned(self, replica: Target) -> bool:
        return time.monotonic() < self._shunned_until.get(replica, -math.inf)

    def _ask(self, replicas: Collection[Target], **step: object) -> Steps[dict[Target, Message]]:
        """The answers of those that gave one."""
        answers = {}
        for replica in replicas:
            if self._is_shunned(replica):
                continue
            try:
                answers[replica] = yield from self._sync(replica, _PATIENCE, **step)
            except Error as error:
                if isinstance(error, DeadlineExceededError) and replica != self.home:
                    self._shunned_until[replica] = time.monotonic() + _SHUNNED_FOR
        return answers

    def _sync(self, replica: Target, patience: float, **step: object) -> Steps[Message]:
        request = pb.SyncTensorsRequest(**step).SerializeToString()
        received: list[bytes] = []
        yield Exchange(replica, SERVICE + "SyncTensors", request, received.append, patience)
        return pb.SyncTensorsResponse.FromString(b"".join(received))
