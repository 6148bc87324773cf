"""The messages that both the service and its client know."""

from typing import Any

import msgspec

from oddlink.alerting.result import Alert, Result
from oddlink.events.batch import Column
from oddlink.series.result import Divergence

ARROW = "application/vnd.apache.arrow.stream"
TAR = "application/octet-stream"
"""A bundle's folder as a tar file. Tools that read OpenAPI know this type, and not `application/x-tar`."""


class Answer(Result, kw_only=True, omit_defaults=True, gc=False):
    """For one edge: its result; or `duplicate`, with the first score; or an `error`, and nothing was changed."""

    score: float | None = None  # type: ignore[assignment]
    alert: bool = False
    duplicate: bool = False
    error: str | None = None


class EdgesReply(msgspec.Struct, omit_defaults=True, gc=False):
    """An answer for each edge, in the request's order."""

    results: list[Answer]
    accepted: int
    duplicates: int
    rejected: int
    model: str | None
    """None if the graph does not exist, and no edge was fit to make it."""
    unknown_keys: list[str] = []
    """The first keys that were not read, since they are neither an edge's fields nor the bundle's columns."""


class EventsReply(msgspec.Struct, omit_defaults=True):
    """What became of a request's records."""

    accepted: int
    duplicates: int
    ignored: int
    rejected: int
    alerts: int
    model: str | None
    causes: dict[str, int] = {}
    """The commonest reasons why records were rejected, then why they were ignored."""
    results: list[Any] | None = None
    """In the order of the request: a result, `{"duplicate": true}`, `{"ignored": cause}` or `{"error": cause}`."""
    unknown_keys: list[str] = []
    """The first attributes of normalised events that were not read, since the bundle has no such columns."""


class PointAnswer(Answer, kw_only=True, omit_defaults=True):
    """For one row: its result; or `duplicate`, with the first score; or an `error`, and nothing was changed."""

    series: list[Divergence] | None = None
    deviations: dict[str, float] | None = None


class PointsReply(msgspec.Struct):
    """An answer for each row, in the request's order."""

    results: list[PointAnswer]
    accepted: int
    duplicates: int
    rejected: int
    model: str


class StreamedAlert(Alert, kw_only=True, gc=False):
    missed: int = 0
    """How many alerts between the reader's last and this one are no longer stored."""


class Reading(msgspec.Struct):
    """How a graph reads what it is sent. A sender of files reads them the same way."""

    columns: list[Column] | None
    """The message's, in order. None without a bundle."""
    naming: dict[str, Any]
    """The rules for the names in logons."""


class Names(msgspec.Struct):
    """What the token may read."""

    graphs: list[str]
    series: list[str]


class Serving(msgspec.Struct):
    model: str


class Failure(msgspec.Struct):
    """Why a request was refused."""

    error: str
    status: int
