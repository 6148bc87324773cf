"""Why the service cannot do something just now. Each class carries the HTTP status that says so.

OddlinkError
└── ServiceError
    ├── OverloadError       429  too much is waiting; nothing was stored
    ├── ConflictError       409  the name is taken, or there are too many graphs
    └── StoreError          503  the store refuses, or holds what cannot be read
        ├── StoreDownError      it does not answer; what was sent may have been stored
        └── StoreFullError      it has no room; nothing was stored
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


class StoreError(ServiceError):
    """The store refuses, or holds what cannot be read."""


class StoreDownError(StoreError):
    """The store does not answer. What was being appended may or may not be in the log."""


class StoreFullError(StoreError):
    """The store has no room. Nothing was stored."""

    retry_after = 5
