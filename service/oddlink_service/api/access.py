"""The check of a caller's token that every route with data makes.

A route takes a parameter of type `Ingest`, `Read` or `Admin`; a WebSocket runs inside `session`. Both hold a token to
the graph in the path, `{graph}` or `{name}`. Where the path has none, the route asks the `Grant` that it gets.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated

import msgspec
from fastapi import Depends, Request, WebSocket, WebSocketDisconnect
from fastapi.security import HTTPBearer
from starlette.requests import HTTPConnection

from oddlink_service.api.errors import ForbiddenError, UnauthorizedError, encode_failure, failure_of
from oddlink_service.api.service import service_of
from oddlink_service.tokens import Grant, Role

TOKEN_WAIT_SECONDS = 10
"""For a WebSocket's first message."""

_EVERYTHING = Grant("admin")
_POLICY_VIOLATION, _TRY_AGAIN_LATER = 1008, 1013  # RFC 6455's close codes


def authorize(connection: HTTPConnection, role: Role, token: str | None = None) -> Grant:
    tokens = service_of(connection).tokens
    if not tokens:
        return _EVERYTHING
    token = token or _header_token(connection)
    if not token:
        raise UnauthorizedError("this service needs a token: send `Authorization: Bearer TOKEN`")
    grants = tokens.grants(token)
    if not grants:
        raise UnauthorizedError("the token is not known")
    grants = [grant for grant in grants if grant.role in (role, "admin")]
    if not grants:
        raise ForbiddenError(f"this needs a token with the role {role}")
    graph = connection.path_params.get("graph") or connection.path_params.get("name")
    for grant in grants:
        if graph is None or grant.allows(graph):
            return grant
    raise ForbiddenError("the token is tied to other graphs")


def _header_token(connection: HTTPConnection) -> str | None:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() in ("bearer", "splunk") else None


class _Needs(HTTPBearer):
    """A dependency that OpenAPI shows as bearer authentication."""

    def __init__(self, role: Role) -> None:
        super().__init__(scheme_name="token")
        self._role = role

    async def __call__(self, request: Request) -> Grant:  # type: ignore[override]
        return authorize(request, self._role)


Ingest = Annotated[Grant, Depends(_Needs("ingest"))]
Read = Annotated[Grant, Depends(_Needs("read"))]
Admin = Annotated[Grant, Depends(_Needs("admin"))]


class _Hello(msgspec.Struct, forbid_unknown_fields=True):
    token: str


def token_in(message: str | bytes) -> str | None:
    """The token, if this WebSocket message is `{"token": "..."}`."""
    try:
        return msgspec.json.decode(message, type=_Hello).token
    except (msgspec.DecodeError, UnicodeError):
        return None


async def receive_message(socket: WebSocket) -> str | bytes:
    event = await socket.receive()
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(event["code"])
    message: str | bytes = event.get("text") or event.get("bytes") or b""
    return message


@asynccontextmanager
async def session(socket: WebSocket, role: Role) -> AsyncIterator[None]:
    """Accept a WebSocket and check its token, from the header or else the first message, which gets no reply.

    An error, here or in the block, is sent as a last message before the socket closes. A caller that goes away ends
    the block quietly.
    """
    await socket.accept()
    try:
        await _greet(socket, role)
    except Exception as error:
        await _close(socket, error)
        raise WebSocketDisconnect from None
    try:
        yield
    except Exception as error:
        await _close(socket, error)


async def _greet(socket: WebSocket, role: Role) -> None:
    token = None
    if service_of(socket).tokens and not _header_token(socket):
        with suppress(TimeoutError):
            token = token_in(await asyncio.wait_for(receive_message(socket), TOKEN_WAIT_SECONDS))
        if not token:
            raise UnauthorizedError('this service needs a token: make the first message {"token": "..."}')
    authorize(socket, role, token)


async def _close(socket: WebSocket, error: Exception) -> None:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, WebSocketDisconnect):
        return
    failure = failure_of(error)
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.send_text(encode_failure(failure).decode())
        await socket.close(_TRY_AGAIN_LATER if failure.status in (429, 503) else _POLICY_VIOLATION)
