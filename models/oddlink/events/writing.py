"""Frames written to files, in the layout that the name's suffix asks for."""

import os
import re
from pathlib import Path
from typing import Literal

import msgspec
import polars as pl

from oddlink.errors import InputError

_LAYOUTS = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}

FORMULA = r"'*(?:[=@\t\r]|[+-][\s\S])"
"""How a cell begins that a spreadsheet would run. CSV gets an apostrophe before it, which the reader takes off."""
_PLAIN_NUMBER = r"^[+-]?[0-9]+(?:\.[0-9]+)?$"


def check_output(path: str | Path) -> None:
    """Refuse a place that `write_frame` could not write to, before the work is done."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder: give the name of a file")
    _layout(path)
    check_writable(path)


def check_writable(path: Path) -> None:
    """Refuse a file or folder that could not be made or replaced."""
    nearest = next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())
    if nearest != path.absolute() and not nearest.is_dir():
        raise InputError(f"cannot write {path}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write {path}: no permission to write to {nearest}")


def write_frame(frame: pl.DataFrame, path: str | Path) -> None:
    """Write CSV, TSV or JSON Lines, gzipped or not, or Parquet. A file is replaced only once the new one is whole."""
    path = Path(path)
    check_output(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink() or (path.exists() and not path.is_file()):
        _write(frame, path, path)
        return
    staging = path.with_name(f".writing-{os.getpid()}-{path.name}")
    try:
        _write(frame, path, staging)
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)


def _write(frame: pl.DataFrame, name: Path, place: Path) -> None:
    layout = _layout(name)
    compression: Literal["gzip", "uncompressed"] = "gzip" if name.suffix.lower() == ".gz" else "uncompressed"
    level = 1 if compression == "gzip" else None
    with place.open("wb") as file:
        if layout == "parquet":
            frame.write_parquet(file)
        elif layout == "jsonl":
            frame.write_ndjson(file, compression=compression, compression_level=level)
        else:
            separator = "\t" if layout == "tsv" else ","
            _without_formulas(_flat(frame)).write_csv(
                file, separator=separator, compression=compression, compression_level=level
            )


def _layout(path: Path) -> str:
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if (suffix and suffix not in _LAYOUTS) or name.endswith(".parquet.gz"):
        raise InputError(f"cannot write {path}: end its name in .csv, .tsv or .jsonl, with .gz or not, or in .parquet")
    return _LAYOUTS.get(suffix, "csv")


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """A list or a record becomes JSON in its cell."""
    nested = [column for column in frame if column.dtype.is_nested()]
    return frame.with_columns(
        pl.Series(column.name, [msgspec.json.encode(cell).decode() for cell in column.to_list()], pl.String)
        for column in nested
    )


def _without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    for name, dtype in frame.schema.items():
        if dtype in (pl.String, pl.Categorical, pl.Enum):
            text = frame[name].cast(pl.String)
            runs = text.str.contains(f"^{FORMULA}")
            if runs.any():
                runs &= ~text.str.contains(_PLAIN_NUMBER)
                frame = frame.with_columns(pl.when(runs).then("'" + text).otherwise(text).alias(name))
    return frame.rename(lambda name: f"'{name}" if re.match(FORMULA, name) else name)
