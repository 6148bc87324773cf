"""A table is read a piece at a time, so that its text is never in memory whole."""

import gzip
import io
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlink.errors import InputError

FIRST_BLOCK = 1 << 20
"""Characters. The first block is small, since it is read before any column is known to hold numbers."""
BLOCK = 8 << 20
MAX_LINE = 32 << 20
"""As long as the longest request."""

MESSAGES = ("m", "attributes")
"""The keys under which a message may be nested."""
NESTED = "m."
"""Before the name of a column that came from inside a record's message."""

_NOT_READ = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or a zip archive; save the sheet as CSV UTF-8, or unpack the archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls, or one with a password); save the sheet as CSV UTF-8",
    b"ElfFile\0": "a Windows event log (.evtx); export it with `wevtutil qe FILE /lf:true /f:xml`, in UTF-8",
}
"""By a file's first bytes."""


class Fault(NamedTuple):
    row: int
    """In its piece."""
    column: str | None
    """None where the row as a whole is at fault."""
    cause: str


@dataclass
class Piece:
    """Some rows of a table. A bad row is among them, with whatever cells could be read."""

    cells: pl.DataFrame
    lines: NDArray[np.int64]
    """Where each row begins in its file, from 1."""
    faults: list[Fault] = field(default_factory=list)
    untyped: Collection[str] = ()
    """The columns whose text may stand for numbers, as all text in CSV may."""
    headed: bool = True
    """False where the columns have no names but their positions."""
    semicolons: bool = False
    """Whether they stood between the cells."""

    def parses_floats(self, mark: str | None) -> bool:
        """Whether the numbers of later pieces can be read with a decimal point, unseen."""
        return mark == "." or (mark is None and not self.semicolons)


@dataclass
class Hints:
    """What the consumer of pieces tells their reader."""

    header: Sequence[str] | None = None
    """Names for a table that has none."""
    is_header: Callable[[Sequence[str]], bool] = lambda cells: False
    floats: set[str] = field(default_factory=set)
    """Columns that have turned out to hold numbers, which can be parsed as such from the next piece on."""
    listed: Sequence[str] | None = None
    """The names of the values of a message that is a list."""
    nested: Sequence[str] = MESSAGES
    """The fields of a record that may hold columns of their own."""
    prefix: str = NESTED
    """Before the names of those columns."""
    nan_is_null: bool = False
    """Whether JSON may hold a bare NaN or Infinity, as Python writes them, for a value that is left out."""


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    """A file's bytes. Whatever goes wrong while it is open is said with its name."""
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not text in UTF-8; save it as CSV UTF-8, JSON Lines or Parquet") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def unzipped(file: io.BufferedReader) -> io.BufferedReader:
    plain: io.BufferedReader = (
        io.BufferedReader(gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
    )
    start = plain.peek(8)
    if advice := next((advice for mark, advice in _NOT_READ.items() if start.startswith(mark)), None):
        raise InputError(f"this is {advice}")
    return plain


def blocks(text: TextIO) -> Iterator[str]:
    """Runs of whole lines."""
    size = FIRST_BLOCK
    while block := text.read(size):
        rest = "" if block.endswith("\n") else text.readline(MAX_LINE)
        if len(rest) == MAX_LINE:
            raise InputError(f"a line is longer than {MAX_LINE >> 20} MB; write one row or record a line")
        yield block + rest
        size = BLOCK


def check_names(names: Iterable[str]) -> None:
    """Polars takes these for patterns that select other columns."""
    for name in names:
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise InputError(f"a column cannot be called {name[:80]!r}: rename it")


def list_names(width: int) -> list[str]:
    """What the values of a message are called where the file gives them no names."""
    return [f"m{position}" for position in range(width)]
