"""The replicas behind a list of addresses."""

import functools
import math
import socket
import threading
import time
from collections.abc import Sequence

from ._settings import Target, has_proxy, ips_of
from ._steps import Blocking, Steps

_BETWEEN_LOOKUPS, _LONGEST_WAIT_FOR_LOOKUP = 1.0, 0.2  # Seconds.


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
            had = [each for each in before or [] if each.address == target.address]
            is_unknown = isinstance(error, socket.gaierror) and error.errno == socket.EAI_NONAME
            if before is None:
                replicas.append(whole)
            elif not is_unknown or (has_proxy() and whole in had):  # A proxy may know more names.
                replicas += had
        else:
            replicas += [whole._replace(ip=ip) for ip in ips] or [whole]
    by_endpoint = {replica.endpoint: replica for replica in replicas}
    return [by_endpoint[endpoint] for endpoint in sorted(by_endpoint)]


def _once_per_server(replicas: list[Target], home: Target) -> list[Target]:
    """A name with addresses of both families has each server twice. Keeps those like `home`."""

    def is_like_home(replica: Target) -> bool:
        return replica.endpoint.startswith("[") == home.endpoint.startswith("[")

    names = {replica.host for replica in replicas if is_like_home(replica)}
    return [each for each in replicas if is_like_home(each) or each.host not in names]


class ReplicaList:
    """What a client's addresses stand for, as of about a second ago."""

    def __init__(self, home: Target, targets: list[Target], replicas: list[Target]) -> None:
        """`replicas` are those of `targets`, just looked up."""
        self.home = home
        self._targets = targets
        self._next_lookup = math.inf
        self._adopt(replicas)

    @property
    def others(self) -> list[Target]:
        return [each for each in self._replicas if each.endpoint != self.home.endpoint]

    @property
    def first(self) -> Target:
        return (self._replicas or [self.home])[0]

    @property
    def home_has_left(self) -> bool:
        """New clients would no longer tell it of their writes."""
        return 0 < len(self._replicas) == len(self.others)

    def refresh(self, timeout: float | None) -> Steps[None]:
        """An answer that is slow serves a later call."""
        if time.monotonic() < self._next_lookup:
            return
        self._next_lookup = math.inf
        thread = threading.Thread(
            target=lambda: self._adopt(replicas_of(self._targets, self._replicas)), daemon=True
        )
        thread.start()
        patience = min(_LONGEST_WAIT_FOR_LOOKUP, (timeout or math.inf) / 4)
        yield Blocking(functools.partial(thread.join, patience))

    def _adopt(self, replicas: list[Target]) -> None:
        self._replicas = _once_per_server(replicas, self.home)
        self._next_lookup = time.monotonic() + _BETWEEN_LOOKUPS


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
