"""What a way out is given, and what it must do."""

import asyncio
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Literal

import httpx
import msgspec

from oddlink.alerting.incidents import Incident
from oddlink.alerting.result import Alert
from oddlink.errors import InputError

TIMEOUT_SECONDS = 10


class Notice(msgspec.Struct):
    """An incident as it stands, for one who may have seen an earlier revision."""

    graph: str
    change: Literal["opened", "updated", "judged", "merged"]
    url: str | None
    """Its page in the console, where the service knows its own address."""
    incident: Incident
    alerts: list[Alert]
    """A few of those that tell its story."""


class DeliveryError(Exception):
    """The receiver does not have it. The message holds no secret."""


class Outlet(ABC):
    """One receiver."""

    key: str
    """Its lease and cursor are stored under this."""
    batch: ClassVar[int] = 50
    """The most notices in one `send`."""
    repeat_within: ClassVar[float | None] = None
    """For a receiver that forgets: each minute, `repeat` gets the incidents with an alert in so many seconds."""

    @abstractmethod
    async def send(self, notices: list[Notice]) -> None:
        """Return once the receiver has them all, or raise `DeliveryError`."""

    async def repeat(self, notices: list[Notice]) -> None:
        await self.send(notices)


def checked_url(url: str, option: str) -> httpx.URL:
    """The URL is not quoted in the error, since it may hold a password."""
    try:
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
            return parsed
    except httpx.InvalidURL:
        pass
    raise InputError(f"{option} must be an http:// or https:// URL")


def key_of(way: str, url: httpx.URL) -> str:
    """The same for a receiver whose password has changed."""
    address = f"{url.username} {url.copy_with(userinfo=b'')}"
    return f"{way}-{hashlib.sha256(address.encode()).hexdigest()[:16]}"


async def post(client: httpx.AsyncClient, url: httpx.URL, body: bytes, headers: Mapping[str, str]) -> None:
    """Only a 2xx counts. A redirect is not followed, and the reply's body is never read."""
    headers = {"Content-Type": "application/json", **headers}
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS), client.stream("POST", url, content=body, headers=headers) as reply:
            if not reply.is_success:
                raise DeliveryError(f"the receiver answered {reply.status_code}")
    except TimeoutError:
        raise DeliveryError(f"the receiver did not answer in {TIMEOUT_SECONDS} s") from None
    except httpx.HTTPError as error:
        raise DeliveryError(f"the receiver cannot be reached: {type(error).__name__} {error}") from error
