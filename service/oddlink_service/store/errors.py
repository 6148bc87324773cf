"""Why the service cannot do something just now. Each class carries the HTTP status that says so.

OddlinkError
└── ServiceError
    ├── OverloadError       429  too much is waiting; nothing was stored
    ├── ConflictError       409  the name is taken
    │   └── TooManyGraphsError
    ├── ShuttingDownError   503  another replica, or this one once it is back, will answer
    └── StoreError          503  the store refuses, or holds what cannot be read
        ├── StoreDownError      it does not answer; what was sent may have been stored
        │   └── StoreLoadingError
        ├── StoreFullError      it has no room; nothing was stored
        ├── ExpiredError        blobs went before anything named them; nothing was stored
        ├── LogMovedError       the caller's last entry is not in the log, so it must reload
        └── GraphGoneError      the store has no such graph
"""

from typing import ClassVar

from oddlink.errors import OddlinkError


class ServiceError(OddlinkError):
    """Any of the errors below."""

    status: ClassVar[int] = 503
    retry_after: ClassVar[int | None] = 1
    """Seconds, or None where trying again will not help."""


class OverloadError(ServiceError):
    """Too much is waiting to be scored. Nothing was stored."""

    status = 429


class ConflictError(ServiceError):
    """The name is taken, or the store holds as many graphs as it may."""

    status = 409
    retry_after = None


class TooManyGraphsError(ConflictError):
    def __init__(self, name: str, limit: int) -> None:
        super().__init__(f"graph {name} cannot be made: the store holds as many as it may ({limit})")


class ShuttingDownError(ServiceError):
    def __init__(self) -> None:
        super().__init__("this replica is shutting down")


class StoreError(ServiceError):
    """The store refuses, or holds what cannot be read."""


class StoreDownError(StoreError):
    """The store does not answer. What was being appended may or may not be in the log."""


class StoreLoadingError(StoreDownError):
    """The store has started, and will answer when it has read its files."""


class StoreFullError(StoreError):
    """The store has no room. Nothing was stored."""

    retry_after = 5


class ExpiredError(StoreError):
    """Blobs went before a checkpoint or an entry named them. Nothing was stored."""

    def __init__(self, name: str) -> None:
        super().__init__(f"what was written for graph {name} left the store before it was complete")


class LogMovedError(StoreError):
    """The caller's last entry is not in the log: it was trimmed or lost, or the graph was replaced."""

    def __init__(self, name: str) -> None:
        super().__init__(f"the log of graph {name} does not hold the last entry that this replica read")


class GraphGoneError(StoreError):
    """The store has no such graph."""

    def __init__(self, name: str, *, deleted: bool) -> None:
        super().__init__(f"the store has no graph {name}")
        self.deleted = deleted
        """False where the store knows of no deletion, and so may have lost its data."""
