"""Log entries that are not edges, and change how later edges are scored. `at` is the wall clock when one was given."""

from typing import Literal

import msgspec

from oddlink.settings import Threshold


class AddMute(msgspec.Struct, tag=True):
    """Withhold the alerts of a node, or with `peer` of a pair, until a time."""

    node: str
    peer: str | None
    until: float
    note: str
    at: float


class RemoveMute(msgspec.Struct, tag=True):
    id: int


class SetVerdict(msgspec.Struct, tag=True):
    """From now on the incident's pairs are normal, or are never learned."""

    incident: int
    verdict: Literal["benign", "malicious"]
    at: float
    alerts: dict[int, float] = {}
    """The times of some of its alerts, by id. A newer version that scores the log anew may number either otherwise."""


class Freeze(msgspec.Struct, tag=True):
    """While frozen, nothing new becomes normal."""

    frozen: bool


class SetThreshold(msgspec.Struct, tag=True):
    threshold: Threshold


class Erase(msgspec.Struct, tag=True):
    """Forget a node: its name, its records, its pairs and its alerts."""

    node: str


class JudgeWaiting(msgspec.Struct, tag=True):
    """The senders of a set of series have fallen silent: judge the steps that wait, unless a later one has begun."""

    newest: float
    """The time of the last of them."""
    at: float


Command = AddMute | RemoveMute | SetVerdict | Freeze | SetThreshold | Erase | JudgeWaiting
