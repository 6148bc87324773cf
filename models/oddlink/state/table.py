"""Fixed-size records in NumPy arrays, which kernels read and write."""

import hashlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from oddlink.compiled import Array
from oddlink.errors import BundleError
from oddlink.state.segment import Cells, TableSegment


class Table:
    """Columns that share row numbers, such as all that is kept for each node. A new row is all zeros.

    Whoever writes to a row calls `touch`. Growing replaces the arrays, so look a column up anew for each batch.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.used = 0
        """The rows that are stored: those below this number."""
        self._columns: dict[str, Array] = {}
        self._layouts: dict[str, str] = {}
        self.changed_at = np.zeros(0, np.int64)
        """For each row, the log position that last changed it. A kernel writes here instead of calling `touch`."""

    def __getitem__(self, column: str) -> Array:
        return self._columns[column]

    def declare(self, column: str, dtype: DTypeLike, *shape: int) -> None:
        """Add a column, or say how to read one that was loaded. `shape` is that of one row."""
        record = np.dtype(dtype)
        layout = hashlib.sha256(f"{record.descr}{shape}".encode()).hexdigest()[:12]
        if column not in self._columns:
            self._columns[column] = np.zeros((len(self.changed_at), *shape), record)
            self._layouts[column] = layout
        elif self._layouts[column] == layout:
            self._columns[column] = self._columns[column].view(record).reshape(len(self.changed_at), *shape)
        else:
            raise BundleError(f"the stored {self.name}.{column} records are not laid out as this oddlink expects")

    def reserve(self, rows: int) -> None:
        """Make room for this many rows. Room that is never written takes no memory."""
        if rows > len(self.changed_at):
            room = max(rows, 2 * len(self.changed_at))
            self.changed_at = self._grown(self.changed_at, room)
            for column, cells in self._columns.items():
                self._columns[column] = self._grown(cells, room)

    def use(self, rows: int) -> None:
        """Count at least this many rows as stored."""
        self.reserve(rows)
        self.used = max(self.used, rows)

    def touch(self, rows: Array | slice | int, position: int) -> None:
        """Note that the log entry at `position` changed these rows."""
        self.changed_at[rows] = position

    def clear(self, rows: Array | int, position: int) -> None:
        """Zero some rows in every column."""
        for cells in self._columns.values():
            _as_bytes(cells)[rows] = 0
        self.touch(rows, position)

    @property
    def nbytes(self) -> int:
        return sum(cells[: self.used].nbytes for cells in self._columns.values())

    def segments(self, since: int | None, size: int) -> Iterator[TableSegment]:
        rows = np.arange(self.used) if since is None else np.flatnonzero(self.changed_at[: self.used] > since)
        step = max(1, size * self.used // max(1, self.nbytes))
        for start in range(0, len(rows), step):
            chosen = rows[start : start + step]
            columns = {
                column: Cells(self._layouts[column], _as_bytes(cells).take(chosen, axis=0).tobytes())
                for column, cells in sorted(self._columns.items())
                if cells.size
            }
            yield TableSegment(self.name, self.used, chosen.astype("<u4").tobytes(), columns)

    def load(self, segment: TableSegment) -> None:
        rows = np.frombuffer(segment.rows, "<u4")
        if segment.used > max(len(self.changed_at), 1):
            self.reserve(2 * segment.used)  # or the first edge would wait for every column to be copied
        self.use(segment.used)
        for column, cells in segment.columns.items():
            data = np.frombuffer(cells.data, np.uint8).reshape(len(rows), -1)
            if self._layouts.get(column) != cells.layout:
                self._columns[column] = np.zeros((len(self.changed_at), data.shape[1]), np.uint8)
                self._layouts[column] = cells.layout
            _as_bytes(self._columns[column])[rows] = data

    def _grown(self, cells: Array, room: int) -> Array:
        grown = np.zeros((room, *cells.shape[1:]), cells.dtype)
        if self.used:
            _as_bytes(grown)[: self.used] = _as_bytes(cells)[: self.used]
        return grown


def _as_bytes(cells: Array) -> Array:
    """A view of (rows, bytes): NumPy copies structured arrays field by field, many times slower."""
    return cells.reshape(len(cells), cells[:1].size).view(np.uint8)
