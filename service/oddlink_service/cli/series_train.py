"""`oddlink series train`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddlink.errors import InputError
from oddlink.series.catalog import DETECTORS
from oddlink_service.cli.display import note, progress_bars, summary
from oddlink_service.cli.model_options import describe_threshold, with_threshold_options
from oddlink_service.cli.option_groups import Option, option_group
from oddlink_service.cli.series_options import WIDE, history_of, options_of, read_file, with_model, with_reading

if TYPE_CHECKING:
    from oddlink.progress import Progress
    from oddlink.series.history import History
    from oddlink.settings import Threshold

_PROMETHEUS = [
    Option("prometheus_url", str | None, "URL", "Read the history from this server."),
    Option("prometheus_token_file", Path | None, "FILE", "Holds a bearer token for it."),
    Option("span", str, "DURATION", "How far back to read.", "7d"),
    Option("step", str, "DURATION", "Between rows.", "1m"),
    Option("end", str | None, "TIME", "Of the history. Left out: now."),
]
_with_prometheus = option_group("source", "Prometheus, in place of a file", _PROMETHEUS, dict)


@with_threshold_options
@_with_prometheus
@with_reading
@with_model
def train(
    *,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help=WIDE)] = None,
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write. A bundle there is replaced.")],
    detector: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(DETECTORS)}.")] = "graph",
    query: Annotated[
        list[str] | None, typer.Option(metavar="PROMQL", help="With --prometheus-url. Repeat it as NAME=PROMQL.")
    ] = None,
    model: dict[str, Any],
    reading: dict[str, Any],
    source: dict[str, Any],
    rule: "Threshold | None",
) -> None:
    """Learn how series move together, without labels, and write a bundle."""
    started = time.monotonic()
    from oddlink.bundle import check_destination
    from oddlink.events.writing import check_writable
    from oddlink.series.scorer import SeriesScorer
    from oddlink.series.train import train as fit

    if (file is None) != bool(query) or bool(query) != ("prometheus_url" in source):
        raise InputError("give a FILE, or else --prometheus-url and --query")
    check_destination(out)
    check_writable(out)
    options = options_of(model, detector=detector, queries=query or [])
    with progress_bars() as progress:
        history = history_of(read_file(file, reading)) if file else _fetch(query or [], progress, **source)
        bundle = fit(history, options, threshold=rule, progress=progress)
    bundle.save(out)
    about, training = SeriesScorer(bundle.state()).describe(), bundle.training
    for remark in training["notes"]:
        note(remark)
    facts = {
        "rows": training["rows"],
        "series": training["series"],
        "step": f"{about.step:g} s" if about.step else "one row (no times)",
        "season": f"{about.period:g} rows" if about.period else "none found" if options.period is None else "none",
        **({"weekends": f"differ in {training['weekends']:,} of the series"} if training["weekends"] else {}),
        **({"graph": _worth(about.graph, training)} if "helped" in training else {}),
        "threshold": describe_threshold(about.threshold, about.rule),
        "took": f"{time.monotonic() - started:.1f} s",
    }
    summary(f"Trained {about.model} and wrote {out}", facts)


def _worth(graph: str, training: dict[str, Any]) -> str:
    helped = training["helped"]
    return f"{graph}; " + (f"it helps to predict {helped:,} of the series" if helped else "it adds nothing here")


def _fetch(
    queries: list[str],
    progress: "Progress",
    prometheus_url: str,
    span: str,
    step: str,
    end: str | None = None,
    prometheus_token_file: Path | None = None,
) -> "History":
    import asyncio

    from oddlink.events.times import seconds
    from oddlink_service.prometheus import Prometheus, seconds_of_duration

    between = round(seconds_of_duration(step, "--step"), 3)
    rows = int(seconds_of_duration(span, "--span") // between)
    last = (time.time() if end is None else seconds(end)) // between * between
    token = prometheus_token_file.read_text(errors="replace").strip() if prometheus_token_file else None
    if rows > 10_000_000:
        raise InputError("--span holds more than 10,000,000 steps")

    prometheus = Prometheus(prometheus_url, token)

    async def fetch() -> "History":
        async with prometheus.client:
            return await prometheus.read(queries, last - (rows - 1) * between, between, rows, progress)

    history = asyncio.run(fetch())
    if not history.names:
        raise InputError(f"Prometheus has no series for the queries in that span of {span}")
    for query in queries:
        if query not in prometheus.matched:
            note(f"the query {query!r} gives no series in that span of {span}")
    return history
