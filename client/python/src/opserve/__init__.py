"""The client of opserve, a service that runs tensor operators.

>>> with opserve.Client("127.0.0.1:50051") as client:
...     y = client.run("Acos", numpy.float32([1, 0.5, 0]))
"""

from ._async_client import AsyncClient
from ._client import Client
from ._errors import (
    AbortedError,
    CancelledError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InternalError,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
)
from ._formatted import FormattedArray
from ._graphs.structure import Graph, Node
from ._graphs.versions import Reload, Versioned, VersionInfo, Versions
from ._local_server import LocalServer
from ._prototypes import Attribute, Port, Prototype
from ._results import Result, Stats
from ._settings import Tls
from ._tensors import DimRange, Resident, ResidentInfo, Spec, Tagged

__version__ = "0.1.0"

__all__ = [
    "AbortedError",
    "AsyncClient",
    "Attribute",
    "CancelledError",
    "Client",
    "DeadlineExceededError",
    "DimRange",
    "Error",
    "FailedPreconditionError",
    "FormattedArray",
    "Graph",
    "InternalError",
    "InvalidArgumentError",
    "LocalServer",
    "Node",
    "NotFoundError",
    "Port",
    "Prototype",
    "Reload",
    "Resident",
    "ResidentInfo",
    "ResourceExhaustedError",
    "Result",
    "Spec",
    "Stats",
    "Tagged",
    "Tls",
    "UnauthenticatedError",
    "UnavailableError",
    "VersionInfo",
    "Versioned",
    "Versions",
]
