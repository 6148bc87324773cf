"""`oddlink synth`, `inject` and `simulate`: made-up data with known anomalies."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddlink.errors import InputError
from oddlink_service.cli.display import progress_bars, summary, table
from oddlink_service.cli.file_options import FileOptions, check_outputs, load, with_file_options

if TYPE_CHECKING:
    import polars as pl

Out = Annotated[Path, typer.Option(help="The file to write: .csv, .tsv or .jsonl, with .gz or not, or .parquet.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same file.")]


def synth(
    out: Out,
    nodes: Annotated[int, typer.Option(help="Nodes, in ten communities.")] = 10_000,
    edges: Annotated[int, typer.Option(help="About this many edges, 50 to a pair.")] = 1_000_000,
    dimensions: Annotated[int, typer.Option(help="Numbers in a message: 25 or more, or 0 for no message.")] = 100,
    seed: Seed = 0,
) -> None:
    """Write the synthetic graph of Poštuvan et al. (2024), by default at the paper's size. It has no anomalies."""
    from oddlink.synthetic.paper_graph import paper_graph

    check_outputs([out])
    frame = paper_graph(nodes=nodes, edges=edges, dimensions=dimensions, seed=seed)
    _write({out: frame})
    summary(f"Wrote {out}", {"edges": len(frame), "pairs": frame.n_unique(["u", "v"]), "message columns": dimensions})


@with_file_options
def inject(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The edges.")],
    anomaly_type: Annotated[str, typer.Option("--type", help="t, c, t-c, s-c or t-s-c.")],
    out: Out,
    train_out: Annotated[
        Path | None, typer.Option(help="Write the first 70% here, to train on, and only the rest to --out.")
    ] = None,
    share: Annotated[float, typer.Option(help="Anomalies to add, as a share of the edges they go among.")] = 0.05,
    seed: Seed = 0,
    *,
    reading: FileOptions,
) -> None:
    """Add labelled anomalies of one type to the last 30% of a graph, as the paper's benchmark does."""
    import polars as pl

    from oddlink.events.times import rfc3339
    from oddlink.synthetic.injection import check_injection, injected_splits

    check_injection(anomaly_type, share)
    check_outputs([out, train_out], files)
    with progress_bars() as progress:
        frame = load(files, reading, progress=progress).ordered
    splits = injected_splits(frame, anomaly_type, share=share, seed=seed)
    _write({train_out: splits.train, out: pl.concat(splits[1:])} if train_out else {out: pl.concat(splits)})
    rows = (
        (name, len(part), int(part["label"].sum()), f"{part['t'][-1]:.15g} ({rfc3339(part['t'][-1])})")
        for name, part in splits._asdict().items()
    )
    table(("split", "edges", "anomalies", "last time"), rows, title=_wrote(out, train_out))


def simulate(
    out: Out,
    train_out: Annotated[
        Path | None, typer.Option(help="Write the days before the attacks here, and only the rest to --out.")
    ] = None,
    users: Annotated[int, typer.Option(help="People who work at the company.")] = 2_000,
    days: Annotated[int, typer.Option(help="Days to simulate. The first is day 0.")] = 30,
    seed: Seed = 0,
    attacks: Annotated[bool, typer.Option(help="With --no-attacks, benign logons only.")] = True,
    attack: Annotated[
        list[str] | None,
        typer.Option(
            help="Only this attack; may be repeated. lateral-new-account, lateral-same-account, password-spraying, "
            "brute-force, scan or stolen-account, with /fast or /slow or not."
        ),
    ] = None,
    campaigns: Annotated[
        int | None, typer.Option(help="Campaigns in all.", show_default="one of each kind for every 1,000 users")
    ] = None,
    attacks_from: Annotated[
        int | None, typer.Option(help="No attack begins before this day.", show_default="half of --days")
    ] = None,
    shift_day: Annotated[
        int | None, typer.Option(help="The day of a lasting benign change: a reorganisation and a server migration.")
    ] = None,
    start: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"], help="The date of day 0.")] = datetime(2025, 1, 6),
) -> None:
    """Write a made-up company's logons, with labelled attacks in the second half."""
    import polars as pl

    from oddlink.events.times import rfc3339
    from oddlink.synthetic.company import simulation

    if attack and not attacks:
        raise InputError("give --attack or --no-attacks, not both")
    check_outputs([out, train_out])
    attacks_from = days // 2 if attacks_from is None else attacks_from
    frame = simulation.simulate(
        users=users,
        days=days,
        seed=seed,
        attacks=attack or attacks,
        campaigns=campaigns,
        attacks_from=attacks_from,
        shift_day=shift_day,
        start=start.date(),
    )
    cut = simulation.midnight(attacks_from, start)
    before = pl.col("time") < cut
    _write({train_out: frame.filter(before), out: frame.filter(~before)} if train_out else {out: frame})

    hostile = frame.filter(label=1)
    facts = {"logons": len(frame), "of attacks": len(hostile), "no attack before": f"{cut:.0f} ({rfc3339(cut)})"}
    summary(_wrote(out, train_out), facts)
    if len(hostile):
        listed = hostile.group_by("label_campaign", maintain_order=True).agg(
            pl.col("label_name", "label_origin", "time").first(), pl.len()
        )
        rows = ((name, kind, origin, rfc3339(t // 1), count) for name, kind, origin, t, count in listed.rows())
        table(("campaign", "attack", "origin", "begins", "logons"), rows, title="Campaigns")


def _write(frames: dict[Path, "pl.DataFrame"]) -> None:
    from oddlink.events.writing import write_frame

    with progress_bars() as progress:
        for done, (path, frame) in enumerate(frames.items()):
            progress("Writing", done, len(frames))
            write_frame(frame, path)
        progress("Writing", len(frames), len(frames))


def _wrote(out: Path, train_out: Path | None) -> str:
    return f"Wrote {train_out} (to train on) and {out}" if train_out else f"Wrote {out}"
