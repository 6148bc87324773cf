"""`oddlink send`."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from oddlink.errors import InputError, OddlinkError
from oddlink_service.cli.display import note, progress_bars, summary
from oddlink_service.cli.file_options import FileOptions, Files, load, with_file_options
from oddlink_service.cli.remote import Remote, with_graph

if TYPE_CHECKING:
    import polars as pl

    from oddlink_service.client import Client
    from oddlink_service.messages import Reading

_ERRORS_SHOWN = 5


@with_graph
@with_file_options
def send(
    files: Files,
    batch_size: Annotated[int, typer.Option(min=1, metavar="ROWS", help="Rows in one request.")] = 5000,
    *,
    remote: Remote,
    reading: FileOptions,
) -> None:
    """Post the edges or logons of files to a running service."""
    from oddlink.events.history import counted

    counts: Counter[str] = Counter()
    with remote.client(batch_size) as client, progress_bars() as progress:
        rules = _reading_of(client)
        history = load(files, reading, columns=rules.columns, naming=rules.naming, progress=progress)
        total, done, started = history.ordered.height, 0, time.perf_counter()
        try:
            for rows in _post(client, history.ordered, counts):
                done += rows
                progress("Sending", done, total)
        except OddlinkError as error:
            raise InputError(f"{error}. {done:,} of {total:,} rows had been acknowledged") from error
        seconds = time.perf_counter() - started
    facts = {name: counts[name] for name in ("accepted", "duplicates", "rejected", "alerts")}
    facts["rejected"] += history.bad.height
    summary(
        f"Sent {counted(total, 'row')} to the graph {remote.name}", facts | {"rows a second": round(total / seconds)}
    )
    if not (counts["accepted"] or counts["duplicates"]):
        raise InputError("the service took none of the rows")


def _reading_of(client: "Client") -> "Reading":
    from oddlink_service.client import RefusedError
    from oddlink_service.messages import Reading

    try:
        return client.reading()
    except RefusedError as refusal:
        if refusal.status != 404:
            raise
        return Reading(None, {})


def _post(client: "Client", frame: "pl.DataFrame", counts: Counter[str]) -> Iterator[int]:
    """Gives the number of rows in each batch, once the service has it."""
    from oddlink.events.frames import is_label, is_logons

    frame = frame.drop([name for name in frame.columns if is_label(name)])
    if is_logons(frame):
        for taken in client.events(frame.iter_rows(named=True), "normalised"):
            counts.update(accepted=taken.accepted, duplicates=taken.duplicates, alerts=taken.alerts)
            counts.update(rejected=taken.rejected + taken.ignored)
            yield taken.accepted + taken.duplicates + taken.rejected + taken.ignored
        return
    for reply in client.batches(frame, explain="none"):
        if reply.rejected:
            errors = [answer.error for answer in reply.results if answer.error]
            for error in errors[: max(0, _ERRORS_SHOWN - counts["rejected"])]:
                note(f"Rejected: {error}")
        counts.update(accepted=reply.accepted, duplicates=reply.duplicates, rejected=reply.rejected)
        counts.update(alerts=sum(answer.alert for answer in reply.results))
        yield len(reply.results)
