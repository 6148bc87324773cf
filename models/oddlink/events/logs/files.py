"""Raw logs from files and folders, gzipped or not."""

import io
import itertools
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from oddlink.errors import InputError
from oddlink.events.frames import LOGON_FIELDS
from oddlink.events.logs import framing
from oddlink.events.logs.account import LogFiles, nothing_usable
from oddlink.events.logs.columns import logon_frame
from oddlink.events.logs.names import Names
from oddlink.events.logs.reader import LogReader
from oddlink.events.options import FileOptions
from oddlink.events.reading.pieces import opened, unzipped
from oddlink.events.reading.roles import is_header
from oddlink.progress import Progress, silent

_BLOCK = 4_000_000
"""Characters read at a time."""
_RECORDS_A_FRAME = 50_000
_HEAD, _HEAD_RECORDS = 200_000, 100
"""The characters, and the records in them, by which a file is known for a raw log."""


def log_files(paths: Iterable[str | Path]) -> list[Path]:
    """Each folder gives way to the files under it, by name, bar hidden ones."""
    files = []
    for path in map(Path, paths):
        under = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else None
        files += [path] if under is None else [file for file in under if not _is_hidden(file.relative_to(path))]
    return list(dict.fromkeys(files))


def is_raw_log(path: Path, naming: dict[str, Any] | None = None) -> bool:
    """Whether the file's first records are a raw log's. Tables of edges and of normalised events are not."""
    with opened(path) as file:
        head = _text(file).read(_HEAD)
    names = Names(naming)
    if framing.is_table(head, names.rules.mapping):
        return True
    records = list(itertools.islice(framing.records(head), _HEAD_RECORDS))
    if len(records) == 1 and isinstance(records[0][1], framing.Damaged):  # the start of one long list in an envelope
        records = list(itertools.islice(framing.records(head[head.find("[") :]), _HEAD_RECORDS))
    reader = LogReader(names, time.time(), timeless=True)
    reader.read(records)
    tally = reader.tally
    if tally.logons["mapped"]:
        return True
    top = records[0][1] if records else None
    if isinstance(top, dict) and is_header([key for key in top if not isinstance(top[key], dict)], FileOptions()):
        return False
    if tally.logons:
        return set(tally.logons) != {"normalised"} or (isinstance(top, dict) and "outcome" not in top)
    return tally.count("ignored") + tally.count("rejected") > 2 * tally.unknown and tally.count("ignored") > 0


def read_logs(
    paths: Iterable[str | Path],
    *,
    format: str | None = None,
    naming: dict[str, Any] | None = None,
    now: float | None = None,
    timeless: bool = False,
    settle: bool = False,
    progress: Progress = silent,
) -> LogFiles:
    """Raises InputError if no file holds a logon. `now` gives classic syslog its year; see LogReader for `timeless`.

    With `settle` the logs are a history, and say which full name each short one stands for. Where that parts names,
    they are read again. A pipe cannot be, so there nothing is settled.
    """
    files, naming, now = log_files(paths), naming or {}, time.time() if now is None else now
    logs = _read(files, format, naming, now, timeless, settle, progress)
    if not settle:
        return logs
    users = logs.frame.filter(pl.col("outcome") == "success")["user"].drop_nulls().unique()
    settled, parts = logs.shortened.settle(set(users))
    naming = naming | {"settled": settled} if settled else naming
    if not parts:
        logs.naming = naming
    elif all(path.is_file() for path in files):
        del logs
        return _read(files, format, naming, now, timeless, False, progress)
    return logs


def _read(
    files: list[Path],
    format: str | None,
    naming: dict[str, Any],
    now: float,
    timeless: bool,
    settling: bool,
    progress: Progress,
) -> LogFiles:
    names = Names(naming, settling=settling)
    frames, logs = [], LogFiles(pl.DataFrame(), {}, [], names.shortened, names.rules.mapping, naming)
    sizes = [path.stat().st_size if path.is_file() else 0 for path in files]
    for path, before in zip(files, itertools.accumulate(sizes, initial=0), strict=False):
        reader = LogReader(names, now, format=format, timeless=timeless)
        with opened(path) as file:
            records = _records(_text(file), names, path, logs.not_utf8)
            for record in records:
                reader.read(itertools.chain([record], itertools.islice(records, _RECORDS_A_FRAME)))
                if len(reader.logons) >= _RECORDS_A_FRAME:
                    frames.append(logon_frame(reader.logons))
                    reader.logons = []
                progress("Reading", before + (file.tell() if not file.closed and file.seekable() else 0), sum(sizes))
        frames += [logon_frame(reader.logons)] if reader.logons else []
        logs.tallies[path] = reader.tally
    if not frames:
        raise InputError(nothing_usable(logs.tallies, logs.mapping))
    frame = pl.concat(frames, how="diagonal_relaxed")
    rest = sorted(set(frame.columns) - set(LOGON_FIELDS), key=lambda name: (name != "id", name))
    logs.frame = frame.select(
        *(frame[name] for name in LOGON_FIELDS), *(frame[name] for name in rest if frame[name].count())
    )
    return logs


def _text(file: io.BufferedReader) -> TextIO:
    return io.TextIOWrapper(unzipped(file), encoding="utf-8-sig", errors="replace")


def _records(text: TextIO, names: Names, path: Path, not_utf8: list[Path]) -> Iterator[framing.Numbered]:
    def blocks() -> Iterator[str]:
        while block := text.read(_BLOCK):
            lines = [block + text.readline()]
            for line in iter(text.readline, ""):
                lines.append(line)
                if framing.ends_record(line):
                    break
            block = "".join(lines)
            if "\ufffd" in block and path not in not_utf8:
                not_utf8.append(path)
            yield block

    runs, mapping, line = blocks(), names.rules.mapping, 1
    top = next(runs, "")
    if mapping and framing.is_table(top, mapping):
        yield from framing.rows(
            itertools.chain.from_iterable(map(framing.lines_of, itertools.chain([top], runs))), mapping
        )
        return
    for block in itertools.chain([top], runs):
        yield from framing.records(block, line)
        line += block.count("\n")


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)
