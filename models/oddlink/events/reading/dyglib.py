"""DyGLib keeps the messages of `ml_NAME.csv` in `ml_NAME.npy`, one row for each value of the column `idx`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlink.errors import InputError
from oddlink.events.reading.pieces import Piece, list_names

_COLUMNS = {"u", "i", "ts", "idx"}
_ROWS_A_PIECE = 50_000


def tables_among(files: list[Path], named: list[Path]) -> list[Path]:
    """The arrays are read with their tables, and a folder's `NAME.csv` is the raw copy of its `ml_NAME.csv`."""
    arrays = {_array_of(file) for file in files if file.suffix != ".npy"}
    for file in named:
        if file.suffix == ".npy" and file.with_stem(file.stem.removesuffix("_node")) not in arrays:
            raise InputError(f"{file} holds no edges: name the ml_*.csv beside it, which is read together with it")
    copies = {file.with_name(file.name.removeprefix("ml_")) for file in files if _is_table(file)}.difference(named)
    return [file for file in files if file.suffix != ".npy" and file not in copies]


def notes_on(files: list[Path]) -> list[str]:
    arrays = [_array_of(file) for file in files if _is_table(file)]
    return [f"There is no {array}, so no message was read from it." for array in arrays if not array.is_file()]


def _is_table(file: Path) -> bool:
    return file.name.startswith("ml_") and file.name.endswith((".csv", ".csv.gz"))


def _array_of(table: Path) -> Path:
    return table.with_name(table.name.removesuffix(".gz")).with_suffix(".npy")


def with_messages(pieces: Iterator[Piece], path: Path) -> Iterator[Piece]:
    """The pieces of any other file pass unchanged."""
    beside = _array_of(path)
    features: NDArray[Any] | None = None
    for piece in pieces:
        if _COLUMNS.issubset(piece.cells.columns) and beside.is_file():
            features = _load(beside) if features is None else features
            rows = piece.cells["idx"].cast(pl.Int64, strict=False)
            if rows.count() and not rows.is_between(0, len(features) - 1).all():
                raise InputError(f"idx runs past the {len(features):,} rows of {beside.name}")
            if features.shape[1]:
                messages = features[rows.fill_null(0).to_numpy()].astype(np.float64)
                piece.cells = piece.cells.hstack(pl.from_numpy(messages, list_names(messages.shape[1]), orient="row"))
        yield piece


def _load(path: Path) -> NDArray[Any]:
    try:
        features: NDArray[Any] = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path.name} is not a NumPy array of numbers: {error}") from error
    if not isinstance(features, np.ndarray) or features.ndim != 2 or features.dtype.kind not in "fiub":
        raise InputError(f"{path.name} must hold a table of numbers, with a row for each edge")
    # A data set with no messages comes with a table of zeros.
    starts = range(0, len(features), _ROWS_A_PIECE)
    return features if any(features[start : start + _ROWS_A_PIECE].any() for start in starts) else features[:, :0]
