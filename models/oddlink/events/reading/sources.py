"""A file's own first bytes, not its name, say how it is read."""

import io
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from oddlink.errors import InputError
from oddlink.events.reading import delimited, records
from oddlink.events.reading.pieces import Hints, Piece, blocks, unzipped

_PARQUET = b"PAR1"
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_LINES_LOOKED_AT = 20


def pieces_of(file: io.BufferedReader, path: Path, hints: Hints, advance: Callable[[int], None]) -> Iterator[Piece]:
    """`advance` is told how many bytes of the file are read."""
    for piece in _pieces(unzipped(file), path, hints):
        yield piece
        if not file.closed and file.seekable():
            advance(file.tell())


def _pieces(file: io.BufferedReader, path: Path, hints: Hints) -> Iterator[Piece]:
    start = file.peek(4096)
    if start.startswith(_PARQUET):
        yield from records.of_parquet(file, hints)
        return
    with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
        if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[") and b"{" in start:
            yield from records.of_json_array(text.read(), hints)
            return
        runs = blocks(text)
        first = next(runs, "")
        if not first.strip():
            raise InputError("the file is empty")
        top = [line.lstrip() for line in first.lstrip().split("\n", _LINES_LOOKED_AT)[:_LINES_LOOKED_AT]]
        objects = sum(line.startswith('{"') for line in top)
        is_json = top[0].startswith("{") if not objects else 2 * objects >= len(top)
        is_json = is_json or (objects > 0 and not _JSON_SUFFIXES.isdisjoint(map(str.lower, path.suffixes)))
        yield from (records.of_json_lines if is_json else delimited.pieces)(itertools.chain([first], runs), hints)
