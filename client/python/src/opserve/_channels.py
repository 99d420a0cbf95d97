"""gRPC's channels, and an exchange over a blocking one."""

import threading
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import grpc

from ._errors import CancelledError, Error, from_rpc
from ._settings import Security, Target
from ._steps import Exchange


class Channels:
    """One for each target, of `grpc` or of `grpc.aio`, opened when first needed."""

    def __init__(self, module: ModuleType, security: Security) -> None:
        self._module = module
        self._security = security
        self._lock = threading.Lock()
        self._open: dict[Target, Any] | None = {}  # None once closed.

    def start(self, step: Exchange) -> Any:
        """Gives gRPC's object for the call. It does not block."""
        with self._lock:
            if self._open is None:
                raise CancelledError("the client is closed")
            if step.target not in self._open:
                self._open[step.target] = self._connect(step.target)
            channel = self._open[step.target]
        method = channel.unary_stream if isinstance(step.request, bytes) else channel.stream_stream
        metadata = self._security.metadata
        if step.target.is_replica:  # Tells a proxy to send all such calls to one replica.
            metadata += (("opserve-resident", "1"),)
        if step.request_id:
            metadata += (("x-request-id", step.request_id),)
        try:
            return method(step.method)(step.request, timeout=step.timeout, metadata=metadata)
        except ValueError:  # Another thread has just closed the channel.
            raise CancelledError("the client is closed") from None

    def read_to_end(self, call: Any, step: Exchange) -> None:
        """Of a call on a blocking channel."""
        try:
            for message in call:
                step.receive(message)
        except grpc.RpcError:
            raise self.error_of(call, step) from None
        except BaseException:
            call.cancel()
            raise

    def error_of(self, failure: Any, step: Exchange) -> Error:
        if self._open is None:
            return CancelledError("the client is closed")
        return from_rpc(failure, step.target.address)

    def take_all(self) -> Iterable[Any]:
        """For the caller to close. No call starts afterwards."""
        with self._lock:
            channels, self._open = self._open or {}, None
        return channels.values()

    def _connect(self, target: Target) -> Any:
        options = self._security.channel_options(target)
        if self._module is grpc:
            # Reads answers on the caller's thread, which saves a small call two switches.
            options.append(("SingleThreadedUnaryStream", 1))
        if credentials := self._security.credentials:
            return self._module.secure_channel(target.uri(), credentials, options)
        return self._module.insecure_channel(target.uri(), options)
