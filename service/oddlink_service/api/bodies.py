"""A request's body, read within the limits on its size."""

import asyncio
import functools
import gzip
import io
import zlib
from collections.abc import Callable
from typing import TypeVar

import msgspec
from fastapi import Request
from starlette.requests import HTTPConnection

from oddlink.errors import InputError
from oddlink_service.api.errors import TooLargeError, UnsupportedError
from oddlink_service.api.guard import hold_bytes
from oddlink_service.api.service import service_of

T = TypeVar("T")

BODY_IDLE_SECONDS = 30
"""A sender that stops in mid-body for this long gives up its place."""

_SMALL_JSON_BYTES = 1_000_000
_INFLATED_STEP = 1 << 20


async def read_body(request: Request, limit: int | None = None) -> bytes:
    """The body, gunzipped if need be. It counts against the service's buffer until the reply is sent."""
    settings = service_of(request).settings
    limits = limit or settings.max_body_bytes, limit or settings.max_inflated_bytes
    return await _read(request, *limits, hold=functools.partial(hold_bytes, request))


async def read_upload(request: Request) -> bytes:
    """An admin's bundle. It may be larger than the whole buffer, so it does not count against it."""
    limit = service_of(request).settings.max_upload_bytes
    return await _read(request, limit, limit, hold=lambda size: None)


async def read_json(request: Request, shape: type[T]) -> T:
    """A small body as a msgspec type."""
    try:
        return msgspec.json.decode(await read_body(request, _SMALL_JSON_BYTES), type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"the body cannot be used: {error}") from error


def check_rows(request: HTTPConnection, rows: int) -> None:
    limit = service_of(request).settings.max_rows
    if rows > limit:
        raise TooLargeError(f"the request holds {rows:,} rows, and the limit is {limit:,}: send smaller batches")


async def _read(request: Request, limit: int, inflated_limit: int, hold: Callable[[int], None]) -> bytes:
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise UnsupportedError(f"Content-Encoding {encoding[:40]!r} is not read: send gzip, or no encoding")
    body = await _received(request, limit, hold)
    # A file that is posted as it lies may be gzipped with no header to say so.
    if encoding.endswith("gzip") or body.startswith(b"\x1f\x8b"):
        async with service_of(request).inflating:
            body = await asyncio.to_thread(_gunzip, body, inflated_limit)
        hold(len(body))
    return body


async def _received(request: Request, limit: int, hold: Callable[[int], None]) -> bytes:
    too_large = f"the body is larger than the limit of {limit:,} bytes"
    promised = int(request.headers.get("content-length", 0))
    if promised > limit:
        raise TooLargeError(too_large)
    chunks, size = [], 0
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout(BODY_IDLE_SECONDS) as idle:
            async for chunk in request.stream():
                if chunk:
                    size += len(chunk)
                    if size > limit:
                        raise TooLargeError(too_large)
                    hold(len(chunk))
                    chunks.append(chunk)
                    if size != promised:
                        idle.reschedule(loop.time() + BODY_IDLE_SECONDS)
    except TimeoutError:
        raise InputError(f"no more of the body came for {BODY_IDLE_SECONDS} s") from None
    return b"".join(chunks)


def _gunzip(body: bytes, limit: int) -> bytes:
    inflated = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
            while inflated.write(file.read(_INFLATED_STEP)):
                if inflated.tell() > limit:
                    raise TooLargeError(f"decompressed, the body is larger than the limit of {limit:,} bytes")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the body is not valid gzip: {error}") from error
    return inflated.getvalue()
