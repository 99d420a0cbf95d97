"""The replicas behind a list of addresses."""

import socket
from collections.abc import Sequence

from ._settings import Target, ips_of


def replicas_of(targets: Sequence[Target], before: Sequence[Target] | None = None) -> list[Target]:
    """In the order of the C++ client, so that all clients of these servers pick the same one.

    At first, a name that cannot be looked up is left for gRPC to complain of. Later it keeps the
    replicas that it had `before`, unless it is certain to have none.
    """
    replicas = []
    for target in targets:
        whole = target._replace(is_replica=True)
        try:
            ips = set() if target.is_unix else ips_of(target.host) - {target.host}
        except (OSError, UnicodeError) as error:
            if before is None:
                replicas.append(whole)
            elif not (isinstance(error, socket.gaierror) and error.errno == socket.EAI_NONAME):
                replicas += [each for each in before if each.address == target.address]
        else:
            replicas += [whole._replace(ip=ip) for ip in ips] or [whole]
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
