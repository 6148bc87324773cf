"""What users get back for an edge, and what is kept of one that alerts."""

from typing import Any, Literal

import msgspec

Explain = Literal["all", "alerts", "none"]
Trail = Literal["previous", "entry", "origin"]
"""The logon's own account came from there; it made the oddest recent edge into the source; it began the chain of odd
edges that ends with that one."""


class Neighbor(msgspec.Struct, omit_defaults=True, gc=False):
    """A node near the edge that is implicated."""

    node: str
    of: str
    """The end that it is a neighbor of: `u` or `v`; for a logon `user`, `source` or `destination`."""
    weight: float
    """From 0 to 1."""
    reason: str
    trail: Trail | None = None
    """Of a node that led to the edge's source, how it did."""
    witness: bool = False
    """Of a series: it seems sound, and is named as the closest one, from which the series at fault has parted."""


class Result(msgspec.Struct, omit_defaults=True, gc=False):
    """The answer for one edge or logon that was scored."""

    score: float
    """-log10 of the share of normal traffic that scores as high."""
    alert: bool
    kind: str | None = None
    parts: dict[str, float] | None = None
    flags: list[str] | None = None
    neighbors: list[Neighbor] | None = None
    relation: str | None = None
    """Of a logon: which of its edges scored highest."""
    alert_id: int | None = None


class Duplicate(msgspec.Struct, gc=False):
    """The answer for a row whose id was seen before."""

    duplicate: bool
    score: float
    """The first one."""


class Alert(msgspec.Struct, kw_only=True, gc=False):
    """A result that alerted, as it is read back."""

    id: int
    """The row's number among all that its graph has accepted. It is the same on every replica, and only grows."""
    t: float
    arrived: float | None
    edge: dict[str, Any]
    """The edge (`u`, `v`, `t`, `m`, `id`) or the normalised event, as it was sent."""
    source: str
    """The node that acted: `u`; for a logon the source host, or the account where the log gives no source."""
    target: str
    """The node acted on: `v`; for a logon the destination host, or the account where the log gives none."""
    account: str | None = None
    """A logon's `user:` node."""
    failed: bool = False
    at_home: bool = False
    """The account is known on its source and got in, and there is little evidence that it is on a path."""
    hubs: list[str] = []
    """Those of source, target and account that so many nodes talk to that sharing one says nothing."""
    score: float
    threshold: float
    model: str
    kind: str
    parts: dict[str, float]
    flags: list[str]
    neighbors: list[Neighbor]
    relation: str | None = None
    incident: int = 0
    """The incident that it was filed under."""
