"""What became of the records of a file, a request or a feed."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import msgspec

Fate = Literal["ignored", "rejected"]

MAX_CAUSES = 50
"""For each fate. A cause can quote a record, so there is no end to them."""
MAX_SAMPLE = 1000
"""Characters."""
_OTHER_CAUSES = "other causes"


class Cause(msgspec.Struct):
    """Why some records were passed over, with the first of them."""

    cause: str
    count: int
    line: int
    """In its file or request."""
    sample: str


@dataclass
class Tally:
    logons: Counter[str] = field(default_factory=Counter)
    """By format."""
    causes: dict[Fate, dict[str, Cause]] = field(default_factory=lambda: {"ignored": {}, "rejected": {}})
    totals: Counter[Fate] = field(default_factory=Counter)
    unknown: int = 0
    """Of those passed over, how many no format knew."""

    def pass_over(self, fate: Fate, cause: str, line: int, record: object) -> None:
        self.totals[fate] += 1
        causes = self.causes[fate]
        if cause not in causes and len(causes) >= MAX_CAUSES:
            cause = _OTHER_CAUSES
        if cause not in causes:
            causes[cause] = Cause(cause, 0, line, _sample(record))
        causes[cause].count += 1

    def count(self, fate: Fate) -> int:
        return self.totals[fate]

    def commonest(self, *fates: Fate) -> list[Cause]:
        causes = [cause for fate in fates for cause in self.causes[fate].values()]
        return sorted(causes, key=lambda cause: (cause.cause == _OTHER_CAUSES, -cause.count))

    def add(self, later: "Tally") -> None:
        """Take in a later tally. Its causes push out the oldest, and its samples replace earlier ones."""
        self.logons += later.logons
        self.totals += later.totals
        self.unknown += later.unknown
        for fate, causes in self.causes.items():
            for name, cause in later.causes[fate].items():
                before = causes.pop(name, None)
                causes[name] = msgspec.structs.replace(cause, count=cause.count + (before.count if before else 0))
            for name in list(causes)[:-MAX_CAUSES]:
                del causes[name]


def _sample(record: object) -> str:
    try:
        text = record if isinstance(record, str) else msgspec.json.encode(record).decode()
    except (RecursionError, ValueError, TypeError):
        text = "(a record that cannot be shown)"
    return text[:MAX_SAMPLE]
