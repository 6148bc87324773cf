"""What every request passes first: the checks on where it comes from, and on how much is already being handled."""

import functools
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from oddlink_service.api.errors import ForbiddenError, error_reply
from oddlink_service.api.service import Service
from oddlink_service.names import is_loopback
from oddlink_service.store.errors import OverloadError

HEALTH_PATHS = ("/healthz", "/readyz")

_VISIT = "oddlink.visit"
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")


@dataclass(slots=True)
class _Visit:
    guard: "Guard"
    held: int = 0
    """Bytes of body."""
    status: int | None = None


class Guard:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._visits = 0
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        visit = scope[_VISIT] = _Visit(self)

        async def send_noted(message: Message) -> None:
            if message["type"] == "http.response.start":
                visit.status = message["status"]
                message["headers"] = [*message.get("headers", ()), _NO_SNIFFING]
            await send(message)

        self._visits += 1
        try:
            if refusal := self._refusal(scope):
                await _refuse(refusal, scope, receive, send_noted)
                return
            if scope["path"] not in HEALTH_PATHS:
                await self._service.started.wait()
            await self._app(scope, receive, send_noted if scope["type"] == "http" else send)
        except WebSocketDisconnect:
            pass
        except Exception as error:
            if scope["type"] != "http" or visit.status is not None:
                raise
            await error_reply(error)(scope, receive, send_noted)
        finally:
            self._visits -= 1
            self._held -= visit.held
            if visit.status is not None:
                self._service.metrics.count_request(_route_of(scope), visit.status, time.perf_counter() - started)

    def hold(self, visit: _Visit, size: int) -> None:
        """A request that is alone is never refused for its size here: it has limits of its own."""
        others = self._held - visit.held
        if size > 0 and others and self._held + size > self._service.settings.max_buffered_bytes:
            raise OverloadError("the service holds as many requests as it may: try again")
        self._held += size
        visit.held += size

    def _refusal(self, scope: Scope) -> Exception | None:
        if scope["path"] in HEALTH_PATHS:
            return None
        if self._visits > self._service.settings.max_connections:
            return OverloadError("the service has as many connections as it may: try again")
        # A token is never sent by a browser on its own, so with one there is nothing for a foreign page to ride on.
        return None if self._service.tokens else _foreign(HTTPConnection(scope))


def hold_bytes(connection: HTTPConnection, size: int) -> None:
    """Count bytes against the service's buffer until the connection ends, or a negative size gives them back."""
    visit: _Visit = connection.scope[_VISIT]
    visit.guard.hold(visit, size)


def _route_of(scope: Scope) -> str:
    """The path as it is declared. A route that serves both graphs and series does not know its own prefix."""
    if "route" not in scope:
        return "other"
    path: str = scope["route"].path
    for parameter, prefix in (("graph", "/v1/graphs/{graph}"), ("name", "/v1/series/{name}")):
        if parameter in scope["path_params"] and scope["path"].startswith("/v1/") and not path.startswith(prefix):
            return prefix + path
    return path


def _foreign(connection: HTTPConnection) -> ForbiddenError | None:
    """A page elsewhere gives itself away by its Origin, or by its Host if it pointed its own name at loopback."""
    host = connection.headers.get("host", "localhost")
    if not _names_loopback(host):
        return ForbiddenError("without a token, this service answers only to localhost and loopback addresses")
    origin = connection.headers.get("origin")
    if origin is not None and origin.partition("://")[2].lower() != host.lower():
        return ForbiddenError("without a token, this service answers no web page but its own")
    return None


@functools.lru_cache(maxsize=16)
def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


async def _refuse(error: Exception, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await WebSocket(scope, receive, send).send_denial_response(error_reply(error))
    else:
        await error_reply(error)(scope, receive, send)
