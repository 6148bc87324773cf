"""Records of any size, by key: alerts, incidents, mutes, the model."""

from collections.abc import Callable, Iterator, Mapping, ValuesView
from typing import Any, TypeVar

import msgspec

from oddlink.state.segment import LedgerSegment

Key = TypeVar("Key", int, str)
Value = TypeVar("Value")

_REMEMBERED_REMOVALS = 200_000
"""Past this many, a checkpoint that is far behind gets the whole ledger instead."""


class Ledger(Mapping[Key, Value]):
    """A dict that knows which keys changed at which log position. It keeps the order in which keys were first put.

    A value that is changed in place must be `put` again.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._values: dict[Key, Any] = {}
        self._changed_at: dict[Key, int] = {}
        self._removed_at: dict[Key, int] = {}
        self._complete_since = 0

    def __getitem__(self, key: Key) -> Value:
        value: Value = self._values[key]
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[Key]:
        return iter(self._values)

    def __reversed__(self) -> Iterator[Key]:
        return reversed(self._values.keys())

    def __len__(self) -> int:
        return len(self._values)

    # Those of `Mapping` go through Python for each key, which a search of 100,000 alerts would notice.
    @property
    def get(self) -> Callable[..., Any]:
        return self._values.get

    def values(self) -> ValuesView[Value]:
        return self._values.values()

    def put(self, key: Key, value: Value, position: int) -> None:
        self._values[key] = value
        self._changed_at[key] = position

    def remove(self, key: Key, position: int) -> None:
        del self._values[key]
        self._changed_at.pop(key, None)
        self._removed_at[key] = position
        if len(self._removed_at) > _REMEMBERED_REMOVALS:
            self._removed_at.clear()
            self._complete_since = position

    def declare(self, kind: type[Value]) -> None:
        """Decode the values that were loaded."""
        decoder = msgspec.msgpack.Decoder(kind)
        for key, value in self._values.items():
            if isinstance(value, msgspec.Raw):
                self._values[key] = decoder.decode(value)

    def segments(self, since: int | None, size: int) -> Iterator[LedgerSegment]:
        if since is None or since < self._complete_since:
            keys, segment = list(self._values), LedgerSegment(self.name, True, [], [])
        else:
            keys = [key for key, position in self._changed_at.items() if position > since]
            removed: list[int | str] = [key for key, position in self._removed_at.items() if position > since]
            segment = LedgerSegment(self.name, False, removed, [])
        filled = 0
        for key in keys:
            encoded = msgspec.msgpack.encode(self._values[key])
            segment.entries.append((key, msgspec.Raw(encoded)))
            filled += len(encoded)
            if filled >= size:
                yield segment
                segment, filled = LedgerSegment(self.name, False, [], []), 0
        if segment.restart or segment.removed or segment.entries:
            yield segment

    def load(self, segment: LedgerSegment) -> None:
        values: dict[Any, Any] = self._values
        if segment.restart:
            values.clear()
        for key in segment.removed:
            values.pop(key, None)
        values.update(segment.entries)
