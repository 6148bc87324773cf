"""The whole state of one graph or one set of series."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from numpy.typing import DTypeLike

from oddlink.compiled import Array
from oddlink.state.ledger import Ledger, Value
from oddlink.state.segment import Segment, TableSegment
from oddlink.state.table import Table

SEGMENT_BYTES = 1 << 20
"""Redis takes a value of this size in under 20 ms."""
_SMALL = "small:"


class State:
    """Named tables and ledgers. All that a score depends on is here; indexes into it are rebuilt on loading."""

    def __init__(self, segments: Iterable[Segment] = ()) -> None:
        """Start empty, or from a snapshot followed by its deltas."""
        self.position = 0
        """The log position of the entry being applied. Whoever reads the log sets it; offline it stays 0."""
        self._tables: dict[str, Table] = {}
        self._ledgers: dict[str, Ledger[Any, Any]] = {}
        for segment in segments:
            if isinstance(segment, TableSegment):
                self.table(segment.name).load(segment)
            else:
                self._ledgers.setdefault(segment.name, Ledger(segment.name)).load(segment)

    def table(self, name: str) -> Table:
        return self._tables.setdefault(name, Table(name))

    def small(self, name: str, dtype: DTypeLike, *shape: int) -> Array:
        """An array of fixed shape that goes whole into every checkpoint, so no one has to touch it."""
        table = self.table(_SMALL + name)
        table.use(1)
        table.declare("value", dtype, *shape)
        value: Array = table["value"][0] if shape else table["value"]
        return value

    def ledger(self, name: str, kind: type[Value]) -> Ledger[Any, Value]:
        ledger = self._ledgers.setdefault(name, Ledger(name))
        ledger.declare(kind)
        return ledger

    def take_tables(self, other: "State", keep: str = "") -> None:
        """Replace the tables by those of another state, bar the table and the small array called `keep`.

        The next checkpoint must then be a snapshot.
        """
        kept = {name: table for name, table in self._tables.items() if name in (keep, _SMALL + keep)}
        self._tables = other._tables | kept

    def segments(self, since: int | None = None, size: int = SEGMENT_BYTES) -> Iterator[Segment]:
        """Copies of what the entries after position `since` changed, or of everything: a delta, or a snapshot.

        `since` is not before the position at which this state was loaded. Apply nothing until the iterator is spent.
        """
        for name, table in sorted(self._tables.items()):
            yield from table.segments(None if name.startswith(_SMALL) else since, size)
        for _, ledger in sorted(self._ledgers.items()):
            yield from ledger.segments(since, size)

    @property
    def nbytes(self) -> int:
        """The size of the tables."""
        return sum(table.nbytes for table in self._tables.values())

    def changed_bytes(self, since: int) -> int:
        """The size of the table rows that the entries after position `since` changed."""
        return sum(
            table.nbytes // table.used * int((table.changed_at[: table.used] > since).sum())
            for table in self._tables.values()
            if table.used
        )

    def digest(self) -> str:
        """A hash that is equal for equal states."""
        digest = hashlib.sha256()
        for segment in self.segments():
            digest.update(msgspec.msgpack.encode(segment))
        return digest.hexdigest()
