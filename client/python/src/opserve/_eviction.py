"""Deletes a name from the replicas beside the one that holds a client's resident tensors.

Clients turn to them when that one is lost, so they must not keep a tensor that it has since
replaced or deleted.
"""

import contextlib
import secrets
from collections.abc import Collection, Sequence

from ._errors import Error, FailedPreconditionError
from ._messages import Message, pb
from ._settings import Target
from ._steps import SERVICE, Exchange, Steps

_PATIENCE = 2.0  # Seconds. A replica that hangs must not hold up the write for long.


def _send(target: Target, rpc: str, request: Message) -> Steps[bytes]:
    answers: list[bytes] = []
    yield Exchange(target, SERVICE + rpc, request.SerializeToString(), answers.append, _PATIENCE)
    return b"".join(answers)


def _delete(target: Target, name: str) -> Steps[bool]:
    try:
        yield from _send(target, "DeleteTensor", pb.DeleteTensorRequest(name=name))
    except FailedPreconditionError:
        return False
    return True


class OtherReplicas:
    def __init__(self, home: Target, replicas: Sequence[Target]) -> None:
        self.home = home
        self._others = [replica for replica in replicas if replica != home]

    def evict(self, names: Collection[str]) -> Steps[bool]:
        """From each replica that answers. Says whether any had one of them."""
        found = False
        for other in self._others if names else ():
            with contextlib.suppress(Error):
                answer = yield from _send(other, "ListTensors", pb.ListTensorsRequest())
                held = pb.ListTensorsResponse.FromString(answer).tensors
                stale = {each.description.name for each in held}.intersection(names)
                if stale and (yield from self._is_another_server(other)):
                    for name in stale:
                        found |= yield from _delete(other, name)
        return found

    def _is_another_server(self, other: Target) -> Steps[bool]:
        """One server may have several addresses. Only then is a mark at one found at the other."""
        mark = pb.Tensor(name=f"opserve-mark-{secrets.token_hex(8)}", dtype="DT_UINT8", data=b"0")
        request = pb.PutTensorRequest(tensor=mark, expires_in_ms=60_000)
        yield from _send(self.home, "PutTensor", request)
        if (yield from _delete(other, mark.name)):
            self._others = [each for each in self._others if each != other]
            return False
        return (yield from _delete(self.home, mark.name))
