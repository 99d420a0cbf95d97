"""An exception for each kind of failure."""

import grpc


class Error(Exception):
    """A call failed. Its text is the server's message."""

    code: grpc.StatusCode = grpc.StatusCode.UNKNOWN
    request_id: str | None = None  # Finds the call in the server's log.


class NotFoundError(Error, LookupError):
    """There is no such operator or graph."""

    code = grpc.StatusCode.NOT_FOUND


class InvalidArgumentError(Error, ValueError):
    """The call is wrong, as the server or this client found."""

    code = grpc.StatusCode.INVALID_ARGUMENT


class FailedPreconditionError(Error):
    """The server has no such resident tensor; put it again."""

    code = grpc.StatusCode.FAILED_PRECONDITION


class AbortedError(Error):
    """A resident tensor that the call read and would replace changed meanwhile; call again."""

    code = grpc.StatusCode.ABORTED


class ResourceExhaustedError(Error):
    """The call is above a limit, or the server is too busy for it now."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class DeadlineExceededError(Error, TimeoutError):
    code = grpc.StatusCode.DEADLINE_EXCEEDED


class CancelledError(Error):
    """The client was closed during the call, or the server gave it up."""

    code = grpc.StatusCode.CANCELLED


class UnauthenticatedError(Error):
    """The token or the client certificate is missing or wrong."""

    code = grpc.StatusCode.UNAUTHENTICATED


class UnavailableError(Error, ConnectionError):
    """No server could be reached, after all retries."""

    code = grpc.StatusCode.UNAVAILABLE


class InternalError(Error):
    """An operator broke, or the answer was garbled."""

    code = grpc.StatusCode.INTERNAL


def error_of(code: grpc.StatusCode, message: str) -> Error:
    error = next((kind for kind in Error.__subclasses__() if kind.code == code), Error)(message)
    error.code = code
    return error


# A server's own failures carry a request id. Without one, these codes are how gRPC reports a
# stream that a proxy or a dying server reset.
_BREAKS = (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN, grpc.StatusCode.CANCELLED)


def from_rpc(failure: "grpc.Call | grpc.aio.AioRpcError", address: str) -> Error:
    code, message = failure.code(), failure.details() or ""
    trailers = tuple(failure.trailing_metadata() or ())
    request_id = next((str(value) for key, value in trailers if key == "x-request-id"), None)
    if code == grpc.StatusCode.UNAVAILABLE or (code in _BREAKS and request_id is None):
        code, message = grpc.StatusCode.UNAVAILABLE, f"{address} is not available: {message}"
    error = error_of(code, message)
    error.request_id = request_id
    return error
