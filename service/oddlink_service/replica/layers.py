"""State on its way to a store and back. A blob is a list of packed segments, so that small ones share a key."""

import asyncio
import os
import secrets
from collections import deque
from collections.abc import Iterator
from typing import Any

import msgspec

from oddlink.bundle import Bundle, Model
from oddlink.errors import BundleError
from oddlink.state.segment import LedgerSegment, Segment, pack, unpack
from oddlink.state.state import SEGMENT_BYTES, State
from oddlink_service.store.contract import TAG_BYTES, Checkpoint, Layer, Mark, Store


def new_id() -> str:
    return secrets.token_hex(6)


class LayerWriter:
    """Stores segments as the blobs of one layer."""

    def __init__(self, store: Store, name: str, *, after: Checkpoint | None) -> None:
        self._store, self._name = store, name
        self._prefix = f"{after.id if after else 'seed'}-{new_id()}"
        self._overdraw = after is not None
        self.layer = Layer([], 0)

    async def write(self, segments: deque[Segment] | deque[bytes], piece: int = SEGMENT_BYTES) -> None:
        """Empty the queue into the store a blob at a time, so that neither it nor this process is held up."""
        while segments:
            blob = await asyncio.to_thread(_next_blob, segments, piece)
            key = f"{self._prefix}-{len(self.layer.blobs)}"
            await self._store.put(self._name, key, blob, overdraw=self._overdraw)
            self.layer.blobs.append(key)
            self.layer.size += len(blob)


def _next_blob(segments: deque[Segment] | deque[bytes], piece: int) -> bytes:
    packed, size = [], 0
    while segments and size < piece // 2:
        segment = segments.popleft()
        packed.append(segment if isinstance(segment, bytes) else pack(segment))
        size += len(packed[-1])
    return msgspec.msgpack.encode(packed)


async def create(
    store: Store, name: str, segments: list[bytes], *, limit: int, replace: bool = False, mark: Mark | None = None
) -> bool:
    """Begin a graph from packed segments. No one sees it until they are all stored."""
    writer = LayerWriter(store, name, after=None)
    await writer.write(deque(segments))
    checkpoint = Checkpoint(id=new_id(), mark=mark or Mark(0, os.urandom(TAG_BYTES)), layers=[writer.layer])
    return await store.create(name, checkpoint, limit=limit, replace=replace)


async def load_state(store: Store, name: str) -> tuple[State, Mark]:
    """The state at a graph's checkpoint."""
    blobs, mark = await _fetch(store, name)
    state = await asyncio.to_thread(State, map(unpack, _packed(blobs)))
    state.position = mark.position
    return state, mark


async def stored_bundle(store: Store, name: str, description: dict[str, Any]) -> Bundle:
    """A graph's checkpoint as a bundle, with every segment's checksum tested."""
    blobs, _ = await _fetch(store, name)

    def bundle() -> Bundle:
        segments = list(_packed(blobs))
        ledgers = State(segment for segment in map(unpack, segments) if isinstance(segment, LedgerSegment))
        return Bundle(Model.in_state(ledgers), description, segments)

    return await asyncio.to_thread(bundle)


async def _fetch(store: Store, name: str) -> tuple[deque[bytes], Mark]:
    """The blobs of the checkpoint. If another replica compacts meanwhile, start again from its snapshot."""
    checkpoint = await store.checkpoint(name)
    while True:
        blobs: deque[bytes] = deque()
        for key in checkpoint.blobs:
            if (blob := await store.get(name, key)) is None:
                break
            blobs.append(blob)
        else:
            return blobs, checkpoint.mark
        failed, checkpoint = checkpoint, await store.checkpoint(name)
        if checkpoint.id == failed.id:
            raise BundleError("a segment of the state is missing")


def _packed(blobs: deque[bytes]) -> Iterator[bytes]:
    """Lets go of each blob once it is read."""
    while blobs:
        try:
            yield from msgspec.msgpack.decode(blobs.popleft(), type=list[bytes])
        except msgspec.DecodeError as error:
            raise BundleError(f"a segment of the state is damaged: {error}") from error
