"""The messages that both the service and its client know."""

import msgspec

from oddlink.alerting.result import Result

ARROW = "application/vnd.apache.arrow.stream"
TAR = "application/x-tar"


class Answer(Result, kw_only=True, omit_defaults=True, gc=False):
    """For one edge: its result; or `duplicate`, with the first score; or an `error`, and nothing was changed."""

    score: float | None = None  # type: ignore[assignment]
    alert: bool = False
    duplicate: bool = False
    error: str | None = None


class EdgesReply(msgspec.Struct, gc=False):
    """An answer for each edge, in the request's order."""

    results: list[Answer]
    accepted: int
    duplicates: int
    rejected: int
    model: str | None
    """None if the graph does not exist, and no edge was fit to make it."""
