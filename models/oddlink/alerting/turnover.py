"""What makes room when the alerts or the incidents of a graph reach their limit."""

from collections import OrderedDict


class Turnover:
    """Ids from oldest to newest, in two tiers.

    The expendable ones go first while they fill more than a quarter of the limit. So a flood displaces only its like,
    and its newest still stay long enough to be read.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept: OrderedDict[int, None] = OrderedDict()
        self._expendable: OrderedDict[int, None] = OrderedDict()

    def add(self, number: int, expendable: bool) -> int | None:
        """Take a new id as the newest of its tier. Returns the id that must go, if there are now too many."""
        (self._expendable if expendable else self._kept)[number] = None
        if len(self._kept) + len(self._expendable) <= self._limit:
            return None
        return next(iter(self._expendable if 4 * len(self._expendable) > self._limit + 3 else self._kept))

    def renew(self, number: int, expendable: bool) -> int | None:
        """As `add`, for an id that may be there already."""
        tier = self._expendable if expendable else self._kept
        if number in tier:
            tier.move_to_end(number)
            return None
        self.discard(number)
        return self.add(number, expendable)

    def discard(self, number: int) -> None:
        (self._expendable if number in self._expendable else self._kept).pop(number, None)
