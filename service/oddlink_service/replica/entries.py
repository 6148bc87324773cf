"""What a log holds: batches, commands and roll-outs, and how each is written."""

import asyncio
import hashlib
from typing import NamedTuple

import lz4.frame
import msgspec

from oddlink.bundle import Bundle, Model
from oddlink.commands import Command
from oddlink.state.segment import FORMAT_VERSION
from oddlink_service.replica.kinds import Rows
from oddlink_service.store.contract import Entry, Store
from oddlink_service.store.errors import LogMovedError, StoreError


class RollOut(msgspec.Struct, tag=True):
    """Switch to a bundle that was stored beforehand, in blobs that are keyed by their content."""

    blobs: list[str]
    """The model, then the segments."""
    replace_memory: bool


class Switch(NamedTuple):
    """A roll-out with its bundle at hand."""

    bundle: Bundle
    replace_memory: bool


Change = Rows | Command | Switch

_VERSION = bytes([FORMAT_VERSION])
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Rows | Command | RollOut).decode


def payload_of(change: Rows | Command | RollOut) -> bytes:
    """With a checksum. Compressing halves the log, and costs about what the store saves on the bytes."""
    packed: bytes = lz4.frame.compress(_encode(change), content_checksum=True)
    return _VERSION + packed


def content_of(payload: bytes) -> Rows | Command | RollOut:
    if payload[:1] != _VERSION:
        raise msgspec.DecodeError("it has another format version")
    content: Rows | Command | RollOut = _decode(lz4.frame.decompress(memoryview(payload)[1:]))
    return content


async def change_of(store: Store, name: str, entry: Entry) -> Change:
    """Read an entry. One that cannot be read is never passed over, since other replicas may have applied it."""
    try:
        change = content_of(entry.payload)
    except (RuntimeError, msgspec.DecodeError) as error:
        place = f"entry {entry.mark.position} of graph {name}"
        raise StoreError(f"{place} is damaged, or was written by a newer oddlink: {error}") from error
    if isinstance(change, RollOut):
        return Switch(await _fetch_bundle(store, name, change.blobs), change.replace_memory)
    return change


async def store_bundle(store: Store, name: str, bundle: Bundle) -> list[str]:
    keys = []
    for blob in (_encode(bundle.model), *bundle.segments):
        keys.append(await asyncio.to_thread(_content_hash, blob))
        await store.put(name, keys[-1], blob)
    return keys


async def _fetch_bundle(store: Store, name: str, keys: list[str]) -> Bundle:
    blobs = []
    for key in keys:
        if (blob := await store.get(name, key)) is None:
            raise LogMovedError(name)  # the entry has just been trimmed
        if await asyncio.to_thread(_content_hash, blob) != key:
            raise StoreError(f"a bundle that is stored for graph {name} is damaged")
        blobs.append(blob)
    return Bundle(msgspec.msgpack.decode(blobs[0], type=Model), {}, blobs[1:])


def _content_hash(blob: bytes) -> str:
    return hashlib.sha256(blob).hexdigest()
