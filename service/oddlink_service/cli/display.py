"""What commands show a person. Users' text is never read as markup, and cannot send control codes to the terminal."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from oddlink.progress import Progress

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_LINES = 10.0
"""Of progress, where standard error is a log and not a terminal."""


def printable(text: object) -> str:
    plain = _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return plain.encode(encoding, "backslashreplace").decode(encoding)


def note(text: str) -> None:
    """A remark on the way, on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def summary(title: str, facts: Mapping[str, object]) -> None:
    """A command's closing words, on standard output."""
    print(printable(title))
    _print_aligned(list(facts.items()))


def table(header: Sequence[str] | None, rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Aligned columns on standard output. No cell is cut or wrapped, so that the text can be searched and pasted."""
    if title:
        print(printable(title))
    _print_aligned([header, *rows] if header else list(rows))


def _print_aligned(rows: Sequence[Sequence[object]]) -> None:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    sys.stdout.flush()


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else printable(value).replace("\n", "\\n")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage on standard error; where that is not a terminal, a line now and then."""
    with _telling_of_compiling(), _bars() if sys.stderr.isatty() else nullcontext(_progress_lines()) as progress:
        yield lambda stage, done, total: progress(stage[:1].upper() + stage[1:], done, total)


def _telling_of_compiling() -> AbstractContextManager[object]:
    """Or the first run after an install would seem to hang. A command that has no kernels is spared Numba's import."""
    if "numba" not in sys.modules:
        return nullcontext()
    from numba.core import event

    class Teller(event.Listener):  # type: ignore[misc]
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                self.told = True
                note("Compiling, for up to a minute or so. The result is kept for later runs.")

        def on_end(self, _: object) -> None: ...

    listening: AbstractContextManager[object] = event.install_listener("numba:compile", Teller())
    return listening


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(elapsed_when_finished=True),
    )
    tasks: dict[str, rich.TaskID] = {}
    with rich.Progress(*columns, console=Console(stderr=True), redirect_stdout=sys.stdout.isatty()) as bars:

        def show(stage: str, done: float, total: float) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(printable(stage), total=total)
            bars.update(tasks[stage], completed=done, total=total)

        yield show


def _progress_lines() -> Progress:
    shown: dict[str, float] = {}

    def show(stage: str, done: float, total: float) -> None:
        now = time.monotonic()
        if stage not in shown:
            note(f"{stage}...")
        elif now - shown[stage] >= _SECONDS_BETWEEN_LINES and total:
            note(f"{stage}: {done / total:.0%}")
        else:
            return
        shown[stage] = now

    return show
