"""What makes room when the alerts or the incidents of a graph reach their limit."""

from collections import OrderedDict


def expendable_goes(expendable: int, limit: int) -> bool:
    """Whether the oldest of so many expendable ones makes room, and not the oldest of the others.

    They go first while they fill more than a quarter of the limit. So a flood displaces only its like, and its newest
    still stay long enough to be read.
    """
    return 4 * expendable > limit + 3


class Turnover:
    """Ids from oldest to newest, in two tiers."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept: OrderedDict[int, None] = OrderedDict()
        self._expendable: OrderedDict[int, None] = OrderedDict()

    def renew(self, number: int, expendable: bool) -> int | None:
        """Make an id the newest of its tier. Returns the id that must go, if there are now too many."""
        tier, other = (self._expendable, self._kept) if expendable else (self._kept, self._expendable)
        if number in tier:
            tier.move_to_end(number)
            return None
        other.pop(number, None)
        tier[number] = None
        if len(tier) + len(other) <= self._limit:
            return None
        return next(iter(self._expendable if expendable_goes(len(self._expendable), self._limit) else self._kept))

    def discard(self, number: int) -> None:
        self._kept.pop(number, None)
        self._expendable.pop(number, None)
