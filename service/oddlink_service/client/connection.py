"""Requests to the service, tried again while that is safe and may help."""

import random
import re
import ssl
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import httpx
import msgspec
from websockets.sync.client import ClientConnection, connect

from oddlink.errors import InputError, OddlinkError
from oddlink_service.messages import Failure
from oddlink_service.names import is_loopback

RETRIED = (408, 429, 502, 503, 504)

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 2.0
_FIRST_CONTACT_SECONDS = 2.0
"""A service that has never answered is more likely a wrong address than a restart."""


class RefusedError(OddlinkError):
    """The service said no, and gave this status."""

    def __init__(self, cause: str, status: int) -> None:
        super().__init__(f"the service refused ({status}): {cause}")
        self.status = status

    @classmethod
    def of(cls, body: str | bytes, status: int) -> "RefusedError":
        try:
            return cls(msgspec.json.decode(body, type=Failure).error, status)
        except (msgspec.DecodeError, UnicodeError):
            return cls("its answer is not oddlink's", status)


class UnreachableError(OddlinkError):
    """No answer came. The last request may or may not have been stored."""


class Connection:
    """To one of several replicas. It moves on to the next when one fails."""

    def __init__(self, urls: Sequence[str], token: str | None, timeout: float, retry_seconds: float) -> None:
        if token and not re.fullmatch(r"[!-~]+", token):
            raise InputError("the token holds a space or a letter that is not ASCII")
        self._urls = list(map(_checked, urls))
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._local = all(is_loopback(httpx.URL(url).host) for url in self._urls)
        secure = any(url.startswith("https") for url in self._urls)
        self._tls = ssl.create_default_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._http = httpx.Client(headers=self._headers, timeout=timeout, trust_env=not self._local, verify=self._tls)
        self._retry_seconds = retry_seconds
        self._answered = False
        self._failing_since: float | None = None

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        media_type: str = "application/json",
        query: Mapping[str, Any] | None = None,
        *,
        retry: bool = True,
        key: str | None = None,
    ) -> bytes:
        """Every try has the same idempotency key, a new one unless it is given, so edges and events are stored once."""
        headers = {"Content-Type": media_type, "Idempotency-Key": key or uuid.uuid4().hex} if body is not None else {}
        while True:
            try:
                response = self._http.request(method, self._urls[0] + path, content=body, params=query, headers=headers)
            except httpx.TransportError as error:
                self.pause(self.unreachable(error), retry=retry)
                continue
            if response.status_code in RETRIED:
                self._answered = True
                asked = response.headers.get("retry-after", "")
                refusal = RefusedError.of(response.content, response.status_code)
                self.pause(refusal, float(asked) if asked.isdecimal() else 0.0, retry=retry)
                continue
            self.answered()
            if response.is_success or response.status_code == 422:
                return response.content
            if response.status_code == 401 and not self._headers:
                raise RefusedError("it needs a token: give --token or ODDLINK_TOKEN, or in Python `token=`", 401)
            raise RefusedError.of(response.content, response.status_code)

    def socket(self, path: str) -> ClientConnection:
        url = "ws" + self._urls[0].removeprefix("http") + path
        tls = self._tls if url.startswith("wss") else None
        return connect(url, additional_headers=self._headers, ssl=tls, proxy=None if self._local else True)

    def answered(self) -> None:
        self._answered, self._failing_since = True, None

    def unreachable(self, error: Exception) -> UnreachableError:
        return UnreachableError(f"no answer from {self._urls[0]}: {error or type(error).__name__}")

    def pause(self, failure: OddlinkError, at_least: float = 0.0, *, retry: bool = True) -> None:
        """Wait before another try, or raise the failure once there have been failures for too long."""
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        failing = now - self._failing_since
        patience = self._retry_seconds if self._answered else min(self._retry_seconds, _FIRST_CONTACT_SECONDS)
        if not retry or failing >= patience:
            self._failing_since = None
            raise failure
        self._urls.append(self._urls.pop(0))
        pause = min(_FIRST_PAUSE_SECONDS + failing / 2, _LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
        time.sleep(min(max(pause, at_least), patience - failing))

    def close(self) -> None:
        self._http.close()


def _checked(url: str) -> str:
    try:
        parts = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL:
        parts = httpx.URL()
    if parts.scheme not in ("http", "https") or not parts.host or parts.userinfo or parts.query:
        raise InputError("the service's URL must be like http://localhost:8000, with no password or query")
    return str(parts).rstrip("/")
