"""The replicas behind a list of addresses."""

import contextlib
import socket

from ._settings import Target


def _ips_of(host: str) -> set[str]:
    return {str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)}


def replicas_of(targets: list[Target]) -> list[Target]:
    """In the order of the C++ client, so that all clients of these servers pick the same one.

    A name that cannot be looked up is left for gRPC to complain of.
    """
    replicas = []
    for target in targets:
        ips: set[str] = set()
        if not target.is_unix:
            with contextlib.suppress(OSError, UnicodeError):
                ips = _ips_of(target.host) - {target.host}
        replicas += [Target(target.address, ip, is_replica=True) for ip in ips or [None]]
    by_endpoint = {replica.endpoint: replica for replica in replicas}
    return [by_endpoint[endpoint] for endpoint in sorted(by_endpoint)]


def once_per_server(replicas: list[Target], home: Target) -> list[Target]:
    """A name with addresses of both families has each server twice. Keeps those like `home`."""

    def is_like_home(replica: Target) -> bool:
        return replica.endpoint.startswith("[") == home.endpoint.startswith("[")

    names = {replica.host for replica in replicas if is_like_home(replica)}
    return [each for each in replicas if is_like_home(each) or each.host not in names]


def nothing_listens_at(replica: Target, patience: float) -> bool:
    """False unless it is certain. Silence is no proof."""
    try:
        if replica.is_unix:
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(patience)
                probe.connect(replica.endpoint.removeprefix("unix:"))
        else:
            port = int(replica.address.rpartition(":")[2])
            socket.create_connection((replica.ip or replica.host, port), patience).close()
    except (OSError, UnicodeError) as error:
        return isinstance(error, ConnectionRefusedError | FileNotFoundError)
    return False


def has_left_its_name(replica: Target) -> bool:
    """False unless it is certain."""
    try:
        ips = set() if replica.is_unix else _ips_of(replica.host)
    except (OSError, UnicodeError) as error:
        return isinstance(error, socket.gaierror) and error.errno == socket.EAI_NONAME
    return replica.ip is not None and replica.ip not in ips
