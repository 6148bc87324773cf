"""Every failure of a request as `{"error": cause}`, with a status that tells a sender whether to try again.

A route raises an `OddlinkError`, and its class picks the status:

InputError, BundleError  400        NotFoundError     404
UnauthorizedError        401        TooLargeError     413
ForbiddenError           403        UnsupportedError  415
ServiceError             its own: 409, and with Retry-After 429 and 503
"""

import logging

import msgspec
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from oddlink.errors import InputError, NotFoundError, OddlinkError
from oddlink.events.wire import BatchTooLargeError
from oddlink_service.messages import Failure
from oddlink_service.store.errors import ServiceError

_log = logging.getLogger(__name__)


class UnauthorizedError(OddlinkError):
    """No token, or one that the service does not know."""


class ForbiddenError(OddlinkError):
    """A known token that may not do this, or a web page from elsewhere."""


class TooLargeError(InputError):
    """A request past one of the service's limits."""


class UnsupportedError(InputError):
    """A body in an encoding that the route does not read."""


_STATUSES: dict[type[Exception], int] = {
    OddlinkError: 400,
    ClientDisconnect: 400,
    UnauthorizedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    TooLargeError: 413,
    BatchTooLargeError: 413,
    UnsupportedError: 415,
}


def failure_of(error: Exception) -> Failure:
    """What the caller is told. A fault of our own is logged, and is a 503, which senders retry and 500 is not."""
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return Failure(f"{first['loc'][-1]}: {first['msg']}", 400)
    if isinstance(error, HTTPException):
        return Failure(error.detail, error.status_code)
    if isinstance(error, ServiceError):
        return Failure(str(error), error.status)
    for cause in type(error).__mro__:
        if cause in _STATUSES:
            return Failure(str(error), _STATUSES[cause])
    _log.error("a request met a fault", exc_info=error)
    return Failure(f"a fault in oddlink ({type(error).__name__}): see its log", 503)


def error_reply(error: Exception) -> Response:
    failure = failure_of(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if failure.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if failure.status in (429, 503):
        headers["Retry-After"] = str(getattr(error, "retry_after", None) or ServiceError.retry_after)
    return Response(encode_failure(failure), failure.status, headers, "application/json")


def encode_failure(failure: Failure) -> bytes:
    """The cause may quote what was sent, and that need not be valid Unicode."""
    return msgspec.json.encode(Failure(failure.error.encode(errors="replace").decode(), failure.status))
