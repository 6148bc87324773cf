"""What an operator chooses for a graph. It is stored with the graph, so that every replica acts alike."""

import math
from typing import Literal

import msgspec

from oddlink.errors import InputError


class Limits(msgspec.Struct, frozen=True):
    """The most that a graph remembers. Past a limit, something old makes room."""

    nodes: int = 1_000_000
    pairs: int = 10_000_000
    ids: int = 2_000_000
    alerts: int = 100_000
    incidents: int = 20_000
    mutes: int = 10_000

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            least = 100 if name in ("nodes", "pairs") else 1
            if not least <= getattr(self, name) <= 1_000_000_000:
                raise InputError(f"the limit on {name} must be from {least} to 1,000,000,000")


class Threshold(msgspec.Struct, frozen=True):
    """How the score at which an edge alerts is set."""

    rule: Literal["budget", "z", "fixed"] = "budget"
    value: float = 10.0
    """Incidents a day on normal traffic, a robust z-score, or the score itself."""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.value) and self.value > 0):
            raise InputError(f"the value of a {self.rule} threshold must be a number above 0")
