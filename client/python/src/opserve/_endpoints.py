"""The replicas behind a list of addresses."""

import contextlib
import socket

from ._settings import Target


def replicas_of(targets: list[Target]) -> list[Target]:
    """In the order of the C++ client, so that all clients of these servers pick the same one.

    A name that cannot be looked up is left for gRPC to complain of.
    """
    replicas = []
    for target in targets:
        ips: set[str] = set()
        if not target.is_unix:
            with contextlib.suppress(OSError, UnicodeError):
                found = socket.getaddrinfo(target.host, None, type=socket.SOCK_STREAM)
                ips = {str(entry[4][0]) for entry in found} - {target.host}
        replicas += [Target(target.address, ip, is_replica=True) for ip in ips or [None]]
    by_endpoint = {replica.endpoint: replica for replica in replicas}
    return [by_endpoint[endpoint] for endpoint in sorted(by_endpoint)]


def nothing_listens_at(replica: Target, patience: float) -> bool:
    """Whether it is certain that no server runs there. Silence is no proof."""
    try:
        if replica.is_unix:
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(patience)
                probe.connect(replica.endpoint.removeprefix("unix:"))
        else:
            port = int(replica.address.rpartition(":")[2])
            socket.create_connection((replica.ip or replica.host, port), patience).close()
    except socket.gaierror as error:
        return error.errno == socket.EAI_NONAME
    except (OSError, UnicodeError) as error:
        return isinstance(error, ConnectionRefusedError | FileNotFoundError)
    return False
