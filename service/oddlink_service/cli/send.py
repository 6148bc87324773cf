"""`oddlink send`."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddlink.errors import InputError, OddlinkError
from oddlink_service.cli.display import note, progress_bars, summary
from oddlink_service.cli.file_options import FileOptions, Files, load, with_file_options
from oddlink_service.cli.option_groups import option_group
from oddlink_service.cli.remote import Remote, with_graph_or_series
from oddlink_service.cli.series_options import BY

if TYPE_CHECKING:
    import polars as pl

    from oddlink_service.client import Client
    from oddlink_service.messages import Answer, Reading

_ERRORS_SHOWN = 5
_VALUES_A_BATCH = 200_000
"""Of series: with their names, well under the default limit on a body."""


@with_graph_or_series
@with_file_options
@option_group("long", "Reading files", [BY], dict)
def send(
    files: Files,
    batch_size: Annotated[int, typer.Option(min=1, metavar="ROWS", help="Rows in one request.")] = 5000,
    again: Annotated[bool, typer.Option("--again", help="Count edges and logons that were sent before anew.")] = False,
    *,
    remote: Remote,
    reading: FileOptions,
    long: dict[str, list[str]],
) -> None:
    """Post the edges or logons of files to a running service, or with --series their rows."""
    from oddlink.events.history import counted

    if long and not remote.series:
        raise InputError("--by is for files of series, and needs --series")
    counts: Counter[str] = Counter()
    with remote.client(batch_size) as client, progress_bars() as progress:
        if remote.series:
            points, unreadable = _points(client, files, reading, long.get("by", []))
            total, posts = len(points), _post_points(client, points, counts)
        else:
            rules = _reading_of(client, remote.name)
            history = load(files, reading, columns=rules.columns, naming=rules.naming, progress=progress)
            total, unreadable = history.ordered.height, history.bad.height
            posts = _post(client, history.ordered, None if again else "send", counts)
        done, started = 0, time.perf_counter()
        try:
            for rows in posts:
                done += rows
                progress("Sending", done, total)
        except OddlinkError as error:
            raise InputError(f"{error}. {done:,} of {total:,} rows had been acknowledged") from error
        seconds = time.perf_counter() - started
    facts = {name: counts[name] for name in ("accepted", "duplicates", "rejected", "alerts")}
    facts |= {"rejected": counts["rejected"] + unreadable, "rows a second": round(total / seconds)}
    summary(f"Sent {counted(total, 'row')} to the {remote.noun} {remote.name}", facts)
    if not (counts["accepted"] or counts["duplicates"]):
        raise InputError("the service took none of the rows")


def _reading_of(client: "Client", graph: str) -> "Reading":
    from oddlink_service.client import RefusedError
    from oddlink_service.messages import Reading

    try:
        return client.reading()
    except RefusedError as refusal:
        if refusal.status != 404:
            raise
        note(f"There is no graph called {graph}: it will be made, with no bundle.")
        return Reading(None, {})


def _post(client: "Client", frame: "pl.DataFrame", job: str | None, counts: Counter[str]) -> Iterator[int]:
    """Gives the number of rows in each batch, once the service has it."""
    from oddlink.events.frames import is_label, is_logons

    frame = frame.drop([name for name in frame.columns if is_label(name)])
    if is_logons(frame):
        for taken in client.events(frame.iter_rows(named=True), "normalised", job=job):
            counts.update(accepted=taken.accepted, duplicates=taken.duplicates, alerts=taken.alerts)
            counts.update(rejected=taken.rejected + taken.ignored)
            yield taken.accepted + taken.duplicates + taken.rejected + taken.ignored
        return
    for reply in client.batches(frame, explain="none", job=job):
        yield _count(reply.results, counts)


def _points(client: "Client", files: list[Path], reading: FileOptions, by: list[str]) -> tuple["pl.DataFrame", int]:
    """The rows of files of series as `t` and `values`, and how many others have no time that can be read."""
    import polars as pl

    from oddlink.events.files import files_among
    from oddlink.series.files import read_series
    from oddlink_service.client import RefusedError

    known: list[str] = []
    with suppress(RefusedError):  # A token that may only post cannot ask. Any other refusal comes again.
        known = getattr(client.describe(), "series", [])
    frames, header = [], list(reading.header) if reading.header else None
    for path in files_among(files):
        file = read_series(
            path,
            t=reading.t,
            time_format=reading.time_format,
            decimal=reading.decimal,
            header=header,
            by=by,
            known=known,
        )
        for remark in file.notes:
            note(f"{path}: {remark}")
        rows = file.history
        values = pl.DataFrame(rows.values, rows.names, orient="row").to_struct("values")
        frames.append(values.to_frame().with_columns(t=pl.lit(None, pl.Float64) if rows.t is None else rows.t))
    every = pl.concat(frames, how="vertical_relaxed")
    points = every.filter(pl.col("t").is_not_nan().fill_null(True))
    return points if reading.keep_order else points.sort("t", maintain_order=True), len(every) - len(points)


def _post_points(client: "Client", points: "pl.DataFrame", counts: Counter[str]) -> Iterator[int]:
    fitting = max(1, _VALUES_A_BATCH // len(points["values"].struct.fields))
    for rows in points.iter_slices(min(client.batch_size, fitting)):
        yield _count(client.points(rows.iter_rows(named=True), explain="none"), counts)


def _count(answers: "Sequence[Answer]", counts: Counter[str]) -> int:
    errors = [answer.error for answer in answers if answer.error]
    for error in errors[: max(0, _ERRORS_SHOWN - counts["rejected"])]:
        note(f"Rejected: {error}")
    duplicates, alerts = sum(answer.duplicate for answer in answers), sum(answer.alert for answer in answers)
    counts.update(accepted=len(answers) - duplicates - len(errors), duplicates=duplicates)
    counts.update(rejected=len(errors), alerts=alerts)
    return len(answers)
