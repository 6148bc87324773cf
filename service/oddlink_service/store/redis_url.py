"""What a Redis URL says. No message here repeats any part of one, since it may hold a password."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio.connection import AbstractConnection, Connection, parse_url

from oddlink.errors import InputError

Address = tuple[str, int]
"""A host and a port, or a Unix socket's path and 0."""

_SENTINEL = "+sentinel"
_FORMS = (
    "the Redis URL cannot be read: it must be redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], rediss://... for TLS, "
    "unix://PATH or redis+sentinel://HOST:PORT,HOST:PORT/SERVICE[/DB], with any of @ / ? # in a password "
    "percent-encoded, and only options that redis-py knows"
)


@dataclass(frozen=True, repr=False)
class RedisUrl:
    addresses: list[Address]
    """Where to start: the server, one node of a Cluster, or the Sentinels."""
    service: str | None
    """The name under which the Sentinels know the primary."""
    _options: dict[str, Any]
    _sentinel_login: dict[str, Any]

    @classmethod
    def parse(cls, url: str) -> "RedisUrl":
        try:
            parsed = cls._parse(url.strip())
            parsed.connection(parsed.addresses[0])
        except Exception:  # redis-py refuses an option with any of several classes, and may quote it
            raise InputError(_FORMS) from None
        return parsed

    @classmethod
    def _parse(cls, url: str) -> "RedisUrl":
        parts = urlsplit(url)
        if parts.scheme == "unix":
            options: dict[str, Any] = dict(parse_url(url))
            return cls([(options.pop("path"), 0)], None, options, {})
        login, _, hosts = parts.netloc.rpartition("@")
        service, database, port = None, parts.path.strip("/"), 6379
        if parts.scheme.endswith(_SENTINEL):
            service, _, database = database.partition("/")
            service, port = unquote(service), 26379
        if service == "" or not (database or "0").isdigit() or "@" in parts.path + parts.query + parts.fragment:
            raise ValueError
        places = [urlsplit(f"//{host}") for host in hosts.split(",")]
        options = dict(parse_url(f"{parts.scheme.removesuffix(_SENTINEL)}://{login}@/{database}?{parts.query}"))
        sentinel_login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        addresses = [(place.hostname or "localhost", place.port or port) for place in places]
        return cls(addresses, service, options, sentinel_login | {"db": 0})

    def connection(self, address: Address, *, sentinel: bool = False) -> AbstractConnection:
        """A connection that is not yet open. It never resends by itself, and leaves time limits to its caller."""
        host, port = address
        options: dict[str, Any] = {"socket_read_size": 1 << 20, **self._options}
        options |= self._sentinel_login if sentinel else {}
        options |= {"host": host, "port": port} if port else {"path": host}
        options |= {"protocol": 2, "socket_timeout": None, "decode_responses": False}
        connection: AbstractConnection = options.pop("connection_class", Connection)(**options)
        return connection

    def __str__(self) -> str:
        places = ", ".join(map(describe, self.addresses))
        return f"Redis {self.service} through Sentinel at {places}" if self.service else f"Redis at {places}"


def describe(address: Address) -> str:
    return f"{address[0]}:{address[1]}" if address[1] else address[0]
