"""Bodies of logs with neither ids nor times, where a retry and the next round of a brute force look alike.

A shipper sends a body again when it has had no answer. One answer may be lost on its way, and hardly two in a row. So
a body that has been answered twice is new when it comes a third time.
"""

import hashlib
from dataclasses import dataclass

RETRY_SECONDS = 600
"""A body is new again after this long, or at most twice that."""

_ANSWERS = 2
_BODIES_REMEMBERED = 10_000


@dataclass(slots=True)
class Repeat:
    period: int
    answered: int = 0

    @property
    def key(self) -> bytes:
        """Another replica that first meets the body in the same period has the same."""
        return b"\0%d %d" % (self.period, self.answered // _ANSWERS)


class Repeats:
    def __init__(self) -> None:
        self._by_body: dict[tuple[str, bytes], Repeat] = {}

    def of(self, graph: str, body: bytes, now: float) -> Repeat:
        known, period = (graph, hashlib.sha256(body).digest()), int(now // RETRY_SECONDS)
        repeat = self._by_body.pop(known, None)
        if repeat is None or period - repeat.period > 1:
            repeat = Repeat(period)
        self._by_body[known] = repeat
        if len(self._by_body) > _BODIES_REMEMBERED:
            del self._by_body[next(iter(self._by_body))]
        return repeat
