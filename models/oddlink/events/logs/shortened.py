"""Which full names of a log came to one short name.

`ws1` must meet `ws1.corp.example`, and `CORP` must meet `corp.example`, so a name loses all but its first label. No log
says whether `corp.example` and `corp.local` are then rightly one, or `web1.prod.example` and `web1.test.example`.
"""

from collections import defaultdict
from typing import Literal

Kind = Literal["host", "domain"]

_MOST = 200_000
"""Short names of each kind. Failed logons can invent any number."""
_REMEDIES: dict[Kind, str] = {"host": 'keep_host_domains = ["{rest}"]', "domain": '"{full}" = [] under [domains]'}


class Shortened:
    def __init__(self) -> None:
        self._full: dict[Kind, defaultdict[str, list[str]]] = {"host": defaultdict(list), "domain": defaultdict(list)}

    def add(self, kind: Kind, short: str, full: str) -> None:
        known = self._full[kind]
        if full != short and len(known) < _MOST and len(known[short]) < 2 and full not in known[short]:
            known[short].append(full)

    def notes(self) -> list[str]:
        notes = []
        for kind, known in self._full.items():
            if merged := [(short, *full) for short, full in known.items() if len(full) > 1]:
                short, first, second = merged[0]
                remedy = _REMEDIES[kind].format(full=second, rest=second.partition(".")[2])
                others = f", and likewise {len(merged) - 1:,} more" if merged[1:] else ""
                notes.append(
                    f"{first} and {second} are read as the one {kind} {short}{others}. "
                    f"If they differ, put {remedy} in the file for --names."
                )
        return notes
