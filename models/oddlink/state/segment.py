"""Segments: the immutable pieces in which state is stored, in bundles and in stores alike."""

import lz4.frame
import msgspec

from oddlink.errors import BundleError

FORMAT_VERSION = 1
"""Of segments, of the records in them, and of the bundle around them."""


class Cells(msgspec.Struct):
    """Some rows of one column of a table."""

    layout: str
    """A fingerprint of the record's fields, so that bytes are never read as another record."""
    data: bytes


class TableSegment(msgspec.Struct, tag="table"):
    name: str
    used: int
    rows: bytes
    """The numbers of the rows held here, as little-endian uint32."""
    columns: dict[str, Cells]


class LedgerSegment(msgspec.Struct, tag="ledger"):
    name: str
    restart: bool
    """Whether what earlier segments said of this ledger is void."""
    removed: list[int | str]
    entries: list[tuple[int | str, msgspec.Raw]]


Segment = TableSegment | LedgerSegment


def pack(segment: Segment) -> bytes:
    """Compress a segment, with a checksum. It shares nothing with the state, so any thread may do this."""
    packed: bytes = lz4.frame.compress(msgspec.msgpack.encode(segment), content_checksum=True)
    return bytes([FORMAT_VERSION]) + packed


def unpack(packed: bytes) -> Segment:
    if packed[:1] != bytes([FORMAT_VERSION]):
        found = packed[0] if packed else "none"
        raise BundleError(f"the state has format version {found}, and this oddlink reads version {FORMAT_VERSION}")
    try:
        segment: Segment = msgspec.msgpack.decode(lz4.frame.decompress(memoryview(packed)[1:]), type=Segment)
    except (RuntimeError, msgspec.DecodeError) as error:
        raise BundleError(f"a segment of the state is damaged: {error}") from error
    return segment
