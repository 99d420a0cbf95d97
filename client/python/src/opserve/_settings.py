"""Where and how a client connects."""

import contextlib
import functools
import ipaddress
import os
import re
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import grpc

from ._errors import InvalidArgumentError

DEFAULT_ADDRESS = "127.0.0.1:50051"

_CHANNEL_OPTIONS: list[tuple[str, Any]] = [
    ("grpc.max_receive_message_length", -1),  # A large model's description is one message.
    # Over all the addresses of a name. The defaults would take minutes to notice a replica return.
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.service_config_disable_resolution", 1),
    # Or a new client would share the waits of one that could not reach a server.
    ("grpc.use_local_subchannel_pool", 1),
    # A machine that dies closes no connection; without pings, a call to it would wait forever.
    ("grpc.keepalive_time_ms", 30000),
    ("grpc.http2.max_pings_without_data", 0),
]


@dataclass(frozen=True)
class Tls:
    """Each of the first three is a path, or PEM bytes."""

    authorities: str | os.PathLike[str] | bytes | None = None  # None for gRPC's own.
    certificate: str | os.PathLike[str] | bytes | None = None  # The client's, with `key`.
    key: str | os.PathLike[str] | bytes | None = None
    server_name: str | None = None  # To expect in place of the address's host.

    def __repr__(self) -> str:
        return "Tls(...)"  # It may hold a key.


def ips_of(host: str) -> set[str]:
    return {str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)}


def has_proxy() -> bool:
    return any(name in os.environ for name in ("grpc_proxy", "https_proxy", "http_proxy"))


@functools.lru_cache(maxsize=1024)
def _leads_to_this_machine(host: str) -> bool:
    if f".{host}".lower().removesuffix(".").endswith(".localhost"):
        return True
    found: list[str] = []

    def look_up() -> None:
        with contextlib.suppress(OSError, UnicodeError):
            found.extend(ips_of(host))

    # Behind a proxy, there may be no answer.
    thread = threading.Thread(target=look_up, daemon=True)
    thread.start()
    thread.join(1.0)
    ips = [getattr(ip, "ipv4_mapped", None) or ip for ip in map(ipaddress.ip_address, found)]
    return bool(ips) and all(ip.is_loopback or ip.is_unspecified for ip in ips)


class Target(NamedTuple):
    """What one channel connects to."""

    address: str  # As the user wrote it.
    ip: str | None = None  # One of the addresses of its name; None for all of them.
    is_replica: bool = False  # For calls about resident tensors.

    @property
    def is_unix(self) -> bool:
        return self.address.startswith("unix:")

    @property
    def host(self) -> str:
        return self.address.rpartition(":")[0].strip("[]")

    @property
    def endpoint(self) -> str:
        """The same however the address was written, once its name is looked up."""
        if self.is_unix:
            return "unix:" + self.address.removeprefix("unix:").removeprefix("//")
        host, port = self.ip or self.host, int(self.address.rpartition(":")[2])
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    def avoids_proxy(self) -> bool:
        """A proxy would get the token, and has another loopback. May block, once for each name."""
        return has_proxy() and (self.is_unix or _leads_to_this_machine(self.ip or self.host))

    def uri(self) -> str:
        if self.is_unix:
            return quote(os.fsencode(self.endpoint), safe=":/").replace("unix://", "unix:/%2F", 1)
        escaped = quote(self.endpoint, safe=":[]")
        if self.ip is None:
            return f"dns:///{escaped}"  # With the scheme, a host may be called "ipv4".
        return f"ipv6:{escaped}" if ":" in self.ip else f"ipv4:{escaped}"


def parse_addresses(addresses: str | Sequence[str] | None) -> list[Target]:
    if addresses is None:
        addresses = os.environ.get("OPSERVE_SERVER") or DEFAULT_ADDRESS
    listed = addresses.split(",") if isinstance(addresses, str) else addresses
    targets = [Target(address.strip()) for address in listed or [""]]
    for address, *_ in targets:
        match = re.fullmatch(r"unix:.+|(?:[\w.-]+|\[[\w:.%]+\]):([0-9]{1,5})", address)
        if not match or not 0 < int(match[1] or 1) < 65536:
            raise InvalidArgumentError(
                f"{address!r} is no address; write HOST:PORT, [IPV6]:PORT or unix:PATH"
            )
    return targets


def _pem(source: str | os.PathLike[str] | bytes | None) -> bytes | None:
    return source if source is None or isinstance(source, bytes) else Path(source).read_bytes()


class Security:
    def __init__(self, tls: Tls | bool, token: str | None) -> None:
        token = os.environ.get("OPSERVE_TOKEN") if token is None else token
        if token and not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise InvalidArgumentError("the token must be printable ASCII without spaces")
        self.metadata: tuple[tuple[str, str], ...]
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self.credentials: grpc.ChannelCredentials | None = None
        self._server_name: str | None = None
        if not tls:
            return
        files = Tls() if tls is True else tls
        if not isinstance(files, Tls):
            raise TypeError('tls takes True or a Tls, such as opserve.Tls("ca.pem")')
        if (files.certificate is None) != (files.key is None):
            raise InvalidArgumentError("a client certificate and its key must be given together")
        self._server_name = files.server_name
        self.credentials = grpc.ssl_channel_credentials(
            _pem(files.authorities), _pem(files.key), _pem(files.certificate)
        )

    def channel_options(self, target: Target) -> list[tuple[str, Any]]:
        # gRPC resends an RPC that no server has seen, as when a connection ends of old age. That
        # slows every call, so it is only for a replica's, some of which we may not repeat.
        options = [*_CHANNEL_OPTIONS, ("grpc.enable_retries", int(target.is_replica))]
        if target.avoids_proxy():
            options.append(("grpc.enable_http_proxy", 0))
        if self._server_name:
            options.append(("grpc.ssl_target_name_override", self._server_name))
        elif target.ip is not None:  # The certificate is still for the name.
            options.append(("grpc.default_authority", target.address))
        return options
