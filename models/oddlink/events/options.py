"""What a user can say about the files to read. Importing this is quick, since the command line does it at start-up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """None leaves the choice to the reader. A column is given by its name, or by its position from 1."""

    u: str | None = None
    v: str | None = None
    t: str | None = None
    m: Sequence[str] | None = None
    """The message's columns; `*` matches any text. Empty for no message."""
    label: str | None = None
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    time_format: str | None = None
    """See `times.seconds_of_column`."""
    decimal: str | None = None
    """`.` or `,`."""
    header: Sequence[str] | None = None
    """Names for the columns of a file that has none."""
    format: str | None = None
    """Of raw logs."""
    mapping: Path | None = None
    names: Path | None = None
    keep_order: bool = False
    as_trained: Mapping[str, str] | None = None
    """The columns that were `u`, `v` and `t` in training. They count where a table has them all and none is chosen."""
    counts_seconds: bool = False
    """The history counted seconds from its start, so 45658 is more of them and not a spreadsheet's date."""
