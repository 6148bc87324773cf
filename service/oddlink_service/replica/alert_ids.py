"""The ids of the latest alerts, stored or not. Ids are not consecutive, so a gap shows only against these."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

_KEPT = 1_000_000
"""Ten times the alerts that a graph stores by default, in 8 to 16 MB."""


class AlertIds:
    def __init__(self) -> None:
        self._ids = array("q")

    def extend(self, ids: Iterable[int]) -> None:
        """Each is above all before it."""
        self._ids.extend(ids)
        if len(self._ids) > 2 * _KEPT:
            del self._ids[:-_KEPT]

    def between(self, earlier: int, later: int) -> int:
        return max(0, bisect_left(self._ids, later) - bisect_right(self._ids, earlier))
