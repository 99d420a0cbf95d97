"""What the blocking and the asyncio client share."""

from collections.abc import Callable, Sequence
from typing import Any

import grpc

from ._balancer import Balancer
from ._calls import Calls
from ._channels import Channels
from ._settings import Security, Tls, parse_addresses
from ._tensors import Resident


class BaseClient:
    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        *,
        timeout: float | None = None,
        retries: int = 5,
        tls: Tls | bool = False,
        token: str | None = None,
    ) -> None:
        """Nothing is sent until the first call.

        address: HOST:PORT or unix:PATH, or several. By default $OPSERVE_SERVER, else this machine.
        timeout: Seconds for each call and its retries, unless the call gives its own.
        retries: How often to try all addresses again while none is available.
        tls: True, or the certificates to use.
        token: A bearer token. By default $OPSERVE_TOKEN.
        """
        self._calls = Calls(Balancer(parse_addresses(address), retries), timeout)
        security = Security(tls, token)
        self._blocking = Channels(grpc, security)
        self._awaitable = Channels(grpc.aio, security)


class Ops:
    """Each operator as a function: `client.ops.Acos(x)`."""

    def __init__(
        self, run: Callable[..., Any], help_of: Callable[[str], str], names: Callable[[], list[str]]
    ) -> None:
        self._run, self._help_of, self._names = run, help_of, names

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        if op_type.startswith("_"):
            raise AttributeError(op_type)

        def call(*inputs: Any, **keywords: Any) -> Any:
            return self._run(op_type, *inputs, **keywords)

        call.__name__ = call.__qualname__ = op_type
        call.__doc__ = self._help_of(op_type)
        return call

    def __dir__(self) -> list[str]:
        return self._names()


def name_of(tensor: str | Resident) -> str:
    return tensor.name if isinstance(tensor, Resident) else tensor
