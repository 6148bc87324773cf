"""Ids for raw records that have none and are plainly unique, so that a retry is known however it is regrouped."""

import hashlib

import msgspec

from oddlink.events.logs.logon import Logon

_REMEMBERED = 100_000


class Fingerprints:
    """Of one file or request."""

    def __init__(self) -> None:
        self._time: float | None = None
        self._copies: dict[str, int] = {}

    def of(self, logon: Logon, record: object) -> str:
        """Empty unless the record's own stamp has a fraction of a second, or it cannot happen twice in one."""
        if logon.time is None or not (logon.time % 1 or logon.once):
            return ""
        try:
            content = msgspec.msgpack.encode((logon.time, logon.destination, record))
        except (OverflowError, RecursionError, TypeError, ValueError):
            return ""
        digest = hashlib.blake2s(content, digest_size=12).hexdigest()
        if len(self._copies) >= _REMEMBERED and logon.time != self._time:
            self._copies = {}
        self._time = logon.time
        # A syslog daemon may give one stamp to all the lines that it reads at once, so copies near each other count.
        copies = self._copies[digest] = self._copies.get(digest, 0) + 1
        return digest if copies == 1 else f"{digest}-{copies}"
