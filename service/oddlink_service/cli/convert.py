"""`oddlink convert`: raw logs as the normalised events that would be scored."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from oddlink.errors import InputError
from oddlink_service.cli.display import note, progress_bars, summary
from oddlink_service.cli.file_options import check_outputs

_CAUSES_SHOWN = 50


def convert(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Raw logs, or folders of them.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=".jsonl, .csv or .parquet. Left out: JSON Lines to the terminal."),
    ] = None,
    format: Annotated[str | None, typer.Option(metavar="NAME", help="Read only one, such as sshd.")] = None,
    mapping: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Says which fields of any other JSON or CSV log are which.")
    ] = None,
    names: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rules for names: domains, aliases and address ranges.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="BUNDLE", help="Use the rules that this bundle carries.")
    ] = None,
    suggest_names: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a names file with the aliases that the logs give away.")
    ] = None,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="The day on which the log ends, for syslog's stamps with no year."),
    ] = None,
) -> None:
    """Show raw logs as the normalised events that would be scored, and say why other records were passed over."""
    import polars as pl

    from oddlink.events.history import counted
    from oddlink.events.logs.files import read_logs
    from oddlink.events.logs.rules import load_naming
    from oddlink.events.logs.suggestions import names_file
    from oddlink.events.times import rfc3339, seconds
    from oddlink.events.writing import write_frame

    check_outputs([out], files)
    if suggest_names and suggest_names.exists():
        raise InputError(f"{suggest_names} exists: choose another name for --suggest-names")
    naming = load_naming(names, mapping, _naming_of(model) if model else None)
    with progress_bars() as progress:
        now = seconds(as_of) if as_of else None
        logs = read_logs(
            files, format=format, naming=naming, now=now, timeless=True, settle=model is None, progress=progress
        )
    times = logs.frame["time"]
    stamps = (times * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    events = logs.frame.with_columns(stamps)
    if "id" not in events.columns:
        events.insert_column(5, pl.lit(None, pl.String).alias("id"))
    for remark in logs.notes(_CAUSES_SHOWN):
        note(remark)
    if timeless := times.null_count():
        note(f"No time in {counted(timeless, 'logon')}: the service takes the time of arrival; train and score cannot.")
    if repeated := events["id"].count() - events["id"].drop_nulls().n_unique():
        note(f"An earlier id is repeated by {counted(repeated, 'logon')}, which would be scored as duplicates.")
    if suggest_names:
        suggest_names.write_text(names_file(logs.frame), "utf-8")
        note(f"Wrote {suggest_names}: check it, then give it to --names.")
    if not out:
        sys.stdout.buffer.write(events.write_ndjson().encode())
        return
    write_frame(events, out)
    hosts = pl.concat([events["source"], events["destination"]])
    facts: dict[str, object] = {
        "logons": events.height,
        "failures": int((events["outcome"] == "failure").sum()),
        "accounts": events["user"].drop_nulls().n_unique(),
        "hosts": hosts.drop_nulls().n_unique(),
        "ignored": sum(tally.count("ignored") for tally in logs.tallies.values()),
        "rejected": sum(tally.count("rejected") for tally in logs.tallies.values()),
    }
    if len(known := times.drop_nulls().to_numpy()):
        facts |= {"first": rfc3339(known.min()), "last": rfc3339(known.max())}
    summary(f"Wrote {out}", facts)


def _naming_of(folder: Path) -> dict[str, object]:
    from oddlink.bundle import Bundle
    from oddlink.scorer import GraphScorer

    return GraphScorer(Bundle.load(folder).state()).naming
