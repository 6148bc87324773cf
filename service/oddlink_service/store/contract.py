"""What a store keeps for each graph: a log, blobs, one checkpoint, and leases with cursors.

A store orders and keeps bytes, and reads none of them. Each method is atomic, and any may raise a `StoreError`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from oddlink.state.segment import FORMAT_VERSION
from oddlink_service.store.errors import StoreError

TAG_BYTES = 8
PAGE_ENTRIES = 1000
PAGE_BYTES = 4 << 20
"""A page of the log ends with the entry that takes it to either size."""
UNUSED_BLOB_SECONDS = 900
"""How long a blob waits for a checkpoint or an entry to name it."""


class Mark(NamedTuple):
    """A place in a log. Positions have no gaps. The tag is random, so a log that shrank and grew again is noticed."""

    position: int
    tag: bytes


class Entry(NamedTuple):
    mark: Mark
    payload: bytes


class Layer(msgspec.Struct):
    """A snapshot, or a delta on the layers before it."""

    blobs: list[str]
    size: int
    """Of the blobs together, in bytes."""


class _Version(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION


class Checkpoint(_Version, frozen=True, kw_only=True):
    """The state as it was after the entry at `mark`."""

    id: str
    mark: Mark
    layers: list[Layer]
    seconds: float = 0.0
    """What it took to write."""

    @property
    def blobs(self) -> list[str]:
        return [key for layer in self.layers for key in layer.blobs]

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, name: str, stored: bytes) -> "Checkpoint":
        try:
            version = msgspec.msgpack.decode(stored, type=_Version).format_version
            if version != FORMAT_VERSION:
                raise StoreError(
                    f"graph {name} is stored in format version {version}, and this oddlink reads {FORMAT_VERSION}"
                )
            return msgspec.msgpack.decode(stored, type=cls)
        except msgspec.DecodeError as error:
            raise StoreError(f"the checkpoint of graph {name} is damaged: {error}") from error


class Store(ABC):
    """A set of series is a graph here too."""

    least_blob_bytes = 0
    """Where storing any blob is slow, a checkpoint is written in ones of about this size."""
    description: str
    """Where the store is, without its secrets."""
    persistent = True
    """Whether what it has acknowledged outlasts a crash."""
    fullness = 0.0
    """The share of its room that is used, or 0 where it has no cap."""
    errors = 0
    """Calls that it refused or did not answer."""

    @abstractmethod
    async def check(self) -> None:
        """Raise unless the store can be used now. Call it first, and then every few seconds."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def names(self) -> list[str]:
        """The graphs, sorted."""

    @abstractmethod
    async def create(self, name: str, checkpoint: Checkpoint, *, limit: int, replace: bool = False) -> bool:
        """Begin a graph, with an empty log after the checkpoint's mark.

        Returns False, and drops the checkpoint's blobs, if the graph is there and not to be replaced. Raises
        `TooManyGraphsError` if that would make more than `limit` graphs.
        """

    @abstractmethod
    async def delete(self, name: str) -> bool:
        """Remove all that is kept for a graph. Returns whether there was one."""

    @abstractmethod
    async def append(
        self, name: str, after: Mark, payload: bytes, blobs: Sequence[str] = ()
    ) -> tuple[list[Entry], Mark]:
        """Add an entry to the end of the log, once, and keep `blobs` for as long as it is there.

        Returns the first page of the entries between `after` and the new one, and the new one's mark. Raises
        `LogMovedError` or `GraphGoneError`, having added nothing, unless `after` is in the log.
        """

    @abstractmethod
    async def read(self, name: str, after: Mark) -> tuple[list[Entry], int]:
        """The first page of the entries after a mark, and the log's last position. Raises as `append` does."""

    @abstractmethod
    async def trim(self, name: str, through: Mark) -> None:
        """Drop the entries up to a mark and at it, if it is in the log and not past the checkpoint."""

    @abstractmethod
    async def put(self, name: str, key: str, blob: bytes, *, overdraw: bool = False) -> None:
        """Store a blob, unless the key has one. It expires unless a checkpoint or an entry names it in time.

        `overdraw` goes past the store's cap if need be: a full store gets room back only through a checkpoint.
        """

    @abstractmethod
    async def get(self, name: str, key: str) -> bytes | None: ...

    @abstractmethod
    async def discard(self, name: str, keys: Sequence[str]) -> None:
        """Drop now those of these blobs that nothing names."""

    @abstractmethod
    async def checkpoint(self, name: str) -> Checkpoint:
        """The graph's checkpoint. Raises `GraphGoneError`."""

    @abstractmethod
    async def commit(self, name: str, previous: Checkpoint, checkpoint: Checkpoint) -> bool:
        """Replace `previous`, if it is still the checkpoint, the new mark is in the log and the new blobs are there.

        Drops the blobs that are no longer needed: on success those of `previous` alone, and all unused ones whose key
        starts with `previous.id`, since other writers meant them to follow it; otherwise the new ones.
        """

    @abstractmethod
    async def scrub(self, name: str) -> None:
        """See to it that what was dropped from a graph also leaves the store's files."""

    @abstractmethod
    async def lease(self, name: str, role: str, holder: str, seconds: float) -> bool:
        """Take or renew the sole right to a role in a graph. Returns False while another holds it."""

    @abstractmethod
    async def release(self, name: str, role: str, holder: str) -> None: ...

    @abstractmethod
    async def cursor(self, name: str, role: str) -> bytes | None:
        """How far the holders of a role have come."""

    @abstractmethod
    async def set_cursor(self, name: str, role: str, holder: str, value: bytes) -> bool:
        """Returns False, and changes nothing, if the lease has been released or has passed to another."""
