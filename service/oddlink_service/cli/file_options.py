"""The options of every command that reads edges or logons, and the reading itself."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddlink.errors import InputError
from oddlink.events.options import FileOptions
from oddlink.progress import Progress, silent
from oddlink_service.cli.display import note, table
from oddlink_service.cli.option_groups import Option, option_group

if TYPE_CHECKING:
    from oddlink.events.batch import Column
    from oddlink.events.history import FileHistory

__all__ = ["FileOptions", "Files", "check_outputs", "load", "show_columns", "time_span", "with_file_options"]

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE", help="Edges or logons as CSV, TSV, JSON Lines or Parquet, raw logs, or folders of them."
    ),
]

_ROLES = {
    "u": "u, the source",
    "v": "v, the destination",
    "t": "t, the time",
    "numeric": "message, numeric",
    "categorical": "message, categorical",
    "label": "label, never a feature",
    "label_name": "label, never a feature",
}
_RUN_SHOWN = 4
"""More numbered columns than this that were read alike are shown as one line."""

_OPTIONS = [
    Option("u", str | None, "COLUMN", "The source's column: its name, or its position from 1."),
    Option("v", str | None, "COLUMN", "The destination's column."),
    Option("t", str | None, "COLUMN", "The time's column."),
    Option("m", list[str] | None, "COLUMNS", "The message's columns, such as 'auth,bytes' or 'f*'; '' for none."),
    Option("label", str | None, "COLUMN", "The column of labels, which are never features."),
    Option("categorical", list[str] | None, "COLUMNS", "Read these as categories, though they hold numbers."),
    Option("numeric", list[str] | None, "COLUMNS", "Read these as numbers."),
    Option("header", list[str] | None, "NAMES", "Names for the columns of a file that has none: 'u,v,t,label'."),
    Option("time_format", str | None, "FORMAT", "dmy, mdy, ymd; s, ms, us, ns; excel; or a pattern such as '%Y%m%d'."),
    Option("decimal", str | None, "MARK", "'.' or ',', where the numbers do not settle it."),
    Option("format", str | None, "NAME", "Of raw logs, such as windows or sshd: read only that one."),
    Option("mapping", Path | None, "FILE", "Says which fields of any other JSON or CSV log are which."),
    Option("names", Path | None, "FILE", "Rules for the names in logons: domains, aliases and address ranges."),
    Option("keep_order", bool, None, "Replay the rows as they arrived, not sorted by time.", False),
]
with_file_options = option_group("reading", "Reading files", _OPTIONS, FileOptions)
"""For a command with the parameter `reading: FileOptions`."""


def load(
    files: Sequence[Path],
    reading: FileOptions,
    *,
    columns: "Sequence[Column] | None" = None,
    naming: dict[str, Any] | None = None,
    training: bool = False,
    progress: Progress = silent,
) -> "FileHistory":
    """Read the files, and tell of bad rows, missing columns and sorting."""
    from oddlink.events.files import read_history

    history = read_history(files, reading, columns=columns, naming=naming, training=training, progress=progress)
    for remark in history.remarks():
        note(remark)
    return history


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path] = ()) -> None:
    """Before any work, refuse a place that cannot be written, or that holds an input or another output."""
    from oddlink.events.logs.files import log_files
    from oddlink.events.writing import check_output

    read, written = {path.resolve() for path in log_files(inputs)}, set()
    for path in filter(None, outputs):
        check_output(path)
        if path.resolve() in read:
            raise InputError(f"{path} is one of the files to read, and would be overwritten: choose another name")
        if path.resolve() in written:
            raise InputError(f"{path} is given for two outputs: choose another name for one")
        written.add(path.resolve())


def show_columns(history: "FileHistory") -> None:
    """Print how each column was read."""
    rows = []
    for (role, why), group in groupby(history.columns, key=lambda column: (column.role, column.why)):
        names = [column.name for column in group]
        if len(names) > _RUN_SHOWN and names == [f"{names[0].rstrip('0123456789')}{n}" for n in _counting(names)]:
            names = [f"{names[0]} to {names[-1]}"]
        rows += [(name, _ROLES.get(role, role), why) for name in names]
    table(None, rows, title="Columns, and how each was read")


def _counting(names: list[str]) -> range:
    first = names[0].removeprefix(names[0].rstrip("0123456789"))
    return range(int(first), int(first) + len(names)) if first else range(0)


def time_span(first: float, last: float) -> str:
    from oddlink.events.times import COUNTS_BELOW, rfc3339

    ends = (rfc3339(int(t)) if first >= COUNTS_BELOW else f"{t:,.0f} s" for t in (first, last))
    return f"{' to '.join(ends)} ({(last - first) / 86_400:,.1f} days)"
