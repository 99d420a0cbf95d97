"""Carries news of writes between the replica with a client's resident tensors and the others.

So none serves what was replaced or deleted elsewhere. The C++ client follows the same protocol.
"""

import math
import time
from collections.abc import Collection, Sequence

from ._errors import DeadlineExceededError, Error
from ._messages import Message, pb
from ._settings import Target
from ._steps import SERVICE, Exchange, Pause, Steps

# Seconds for which a client of the first replica need not ask again; a writer who missed it waits.
_LEASE = 0.05
# A replica that hangs must not hold up every call.
_PATIENCE, _SHUNNED_FOR = 1.0, 10.0


class OtherReplicas:
    def __init__(self, home: Target, replicas: Sequence[Target]) -> None:
        """`replicas` are in the order in which clients choose among them."""
        self.home = home
        self._replicas = replicas
        self._others = [replica for replica in replicas if replica != home]
        self._lease_end = -math.inf
        self._shunned_until: dict[Target, float] = {}

    def catch_up(self) -> Steps[None]:
        """Before a call: hands on the changes that some replica was out of reach for."""
        if (start := time.monotonic()) < self._lease_end:
            return
        reached_any = False
        for other in self._others:
            reached_any |= yield from self._hand_on(other)
        if reached_any:
            yield from self._hand_on(self.home)
        if self.home == self._replicas[0]:
            self._lease_end = start + _LEASE

    def announce(self, names: Collection[str]) -> Steps[bool]:
        """After a write or a delete. Says whether another replica had one of these tensors."""
        if not (names and self._others):
            return False
        self._shunned_until.pop(self.home, None)  # It has just answered.
        answer = yield from self._sync(self.home, remember={"names": list(names)})
        if answer is None:
            return False
        answers = yield from self._deliver(self.home, answer.changes)
        if self._replicas[0] != self.home and answers[0] is None:
            yield Pause(_LEASE)
        return any(each.deleted_any for each in answers if each is not None)

    def _hand_on(self, source: Target) -> Steps[bool]:
        answer = yield from self._sync(source)
        if answer is not None and answer.changes.ages_us:
            yield from self._deliver(source, answer.changes)
        return answer is not None

    def _deliver(self, source: Target, changes: Message) -> Steps[list[Message | None]]:
        answers = []
        for replica in self._replicas:
            if replica != source:
                answers.append((yield from self._sync(replica, apply=changes)))
        if all(answer is not None for answer in answers):
            yield from self._sync(source, forget=changes)
        return answers

    def _sync(self, replica: Target, **step: object) -> Steps[Message | None]:
        if time.monotonic() < self._shunned_until.get(replica, -math.inf):
            return None
        request = pb.SyncTensorsRequest(**step).SerializeToString()
        received: list[bytes] = []
        try:
            yield Exchange(replica, SERVICE + "SyncTensors", request, received.append, _PATIENCE)
        except Error as error:
            if isinstance(error, DeadlineExceededError):
                self._shunned_until[replica] = time.monotonic() + _SHUNNED_FOR
            return None
        return pb.SyncTensorsResponse.FromString(b"".join(received))
