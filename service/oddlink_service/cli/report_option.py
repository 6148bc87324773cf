"""`--report`, which the commands that score and evaluate share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddlink.errors import InputError

if TYPE_CHECKING:
    from oddlink_service.console.report import Report

ReportPath = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write one page with charts and the top incidents too.")
]


def start_report(path: Path | None) -> "Report | None":
    """Refuse a bad place before the work is done. No input or other output ends in .html, so none is written over."""
    if path is None:
        return None
    from oddlink.events.writing import check_writable
    from oddlink_service.console.report import Report

    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"--report: give the name of a file that ends in .html, not {path}")
    check_writable(path)
    return Report()


def named(files: list[Path]) -> str:
    """For a report's title. A report is passed on, so it names no folder."""
    first = files[0].resolve().name.encode(errors="replace").decode()
    return first if len(files) == 1 else f"{first} and {len(files) - 1:,} more"
