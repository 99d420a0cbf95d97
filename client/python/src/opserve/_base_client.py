"""What the blocking and the asyncio client share."""

from collections.abc import Callable, Sequence
from typing import Any

import grpc

from ._balancer import Balancer
from ._calls import Calls
from ._channels import Channels
from ._graphs.calls import GraphCalls
from ._settings import Security, Tls, parse_addresses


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
        self._graphs = GraphCalls(self._calls)
        security = Security(tls, token)
        self._blocking = Channels(grpc, security)
        self._awaitable = Channels(grpc.aio, security)


class _Op:
    def __init__(
        self, op_type: str, run: Callable[..., Any], help_of: Callable[[str], str]
    ) -> None:
        self._op_type, self._run, self._help_of = op_type, run, help_of

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        return self._run(self._op_type, *inputs, **keywords)

    def __repr__(self) -> str:
        return f"<operator {self._op_type}>"

    @property
    def __doc__(self) -> str:  # type: ignore[override]  # Fetched only if someone asks.
        return self._help_of(self._op_type)


class Ops:
    """Each operator as a function: `client.ops.Acos(x)`."""

    def __init__(
        self, run: Callable[..., Any], help_of: Callable[[str], str], names: Callable[[], list[str]]
    ) -> None:
        self._run, self._help_of, self._names = run, help_of, names

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        if op_type.startswith("_"):
            raise AttributeError(op_type)
        return _Op(op_type, self._run, self._help_of)

    def __dir__(self) -> list[str]:
        return self._names()
