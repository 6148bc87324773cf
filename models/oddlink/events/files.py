"""Edges and logons from files, or from a frame in memory."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from oddlink.errors import InputError
from oddlink.events.batch import Column
from oddlink.events.history import FileHistory
from oddlink.events.logs.files import is_raw_log, log_files, read_logs
from oddlink.events.logs.rules import load_naming
from oddlink.events.options import FileOptions
from oddlink.events.reading import dyglib, records
from oddlink.events.reading.pieces import Hints, opened
from oddlink.events.reading.reader import Reader
from oddlink.events.reading.roles import Roles
from oddlink.events.reading.sources import pieces_of
from oddlink.progress import Progress, silent

_STAGE = "Reading"
_AS_IT_COMES = FileOptions()


def read_history(
    paths: Iterable[str | Path],
    options: FileOptions = _AS_IT_COMES,
    *,
    columns: Sequence[Column] | None = None,
    naming: dict[str, Any] | None = None,
    training: bool = False,
    progress: Progress = silent,
) -> FileHistory:
    """Read tables, raw logs and folders of them as one history. `columns` and `naming` are a bundle's.

    With no bundle, or for `training` one like it, raw logs settle which full name each short one stands for.
    """
    settle = training or naming is None
    files = files_among([Path(path) for path in paths])
    naming = load_naming(options.names, options.mapping, naming)
    logs, reader = _raw_logs(files, options, naming), Reader(options, columns, naming)
    _read(files, logs, reader, settle, progress)
    if (text := reader.misjudged()) and all(path.is_file() for path in files):
        reader = Reader(options, columns, naming, text)
        _read(files, logs, reader, settle, progress)
    reader.notes += dyglib.notes_on(files)
    return reader.finish()


def history_of(
    frame: pl.DataFrame,
    options: FileOptions = _AS_IT_COMES,
    *,
    columns: Sequence[Column] | None = None,
    naming: dict[str, Any] | None = None,
) -> FileHistory:
    """Check a frame as if it were a file."""
    reader = Reader(options, columns, load_naming(options.names, options.mapping, naming))
    hints = reader.hints()
    reader.add("row", records.of_frame(frame, hints), hints)
    return reader.finish()


def files_among(paths: list[Path]) -> list[Path]:
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file")
    files = [file for path in paths for file in (log_files([path]) if path.is_dir() else [path])]
    files = dyglib.tables_among(files, paths)
    if not files:
        raise InputError("there are no files to read")
    return files


def _raw_logs(files: list[Path], options: FileOptions, naming: dict[str, Any]) -> set[Path]:
    if options.format or options.mapping:
        return set(files)
    if options.u or options.v or options.header:
        return set()
    logs = {path for path in files if path.is_file() and is_raw_log(path, naming)}
    # Among logs, a file with no logons near its top is one more log, and not a faulty table.
    return {path for path in files if path in logs or not _is_table(path, options)} if logs else logs


def _is_table(path: Path, options: FileOptions) -> bool:
    if not path.is_file():
        return False
    try:
        with opened(path) as file:
            piece = next(pieces_of(file, path, Hints(), lambda read: None))
            return Roles(piece.cells.columns, piece.headed, options).logons or piece.headed
    except InputError:
        return False


def _read(files: list[Path], logs: set[Path], reader: Reader, settle: bool, progress: Progress) -> None:
    total, done = sum(path.stat().st_size for path in files), 0

    def advance(read: int) -> None:
        progress(_STAGE, done + read, total)

    for raw, group in itertools.groupby(files, key=logs.__contains__):
        if raw:
            found = read_logs(
                list(group), format=reader.options.format, naming=reader.naming, settle=settle, progress=progress
            )
            reader.naming = found.naming
            hints = reader.hints()
            reader.add("logon", records.of_frame(found.frame, hints, first=1), hints, from_logs=True)
            reader.notes += found.notes()
            continue
        for path in group:
            hints = reader.hints()
            with opened(path) as file:
                reader.add(f"{path}, line", dyglib.with_messages(pieces_of(file, path, hints, advance), path), hints)
            done += path.stat().st_size
            advance(0)
