"""`oddlink series train`, `score` and `evaluate`."""

import time
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddlink.errors import InputError
from oddlink_service.cli.display import note, progress_bars, summary, table
from oddlink_service.cli.file_options import check_outputs
from oddlink_service.cli.model_options import describe_threshold, with_threshold_options
from oddlink_service.cli.option_groups import Option, option_group
from oddlink_service.cli.report_option import ReportPath, named, start_report

if TYPE_CHECKING:
    from oddlink.progress import Progress
    from oddlink.series.files import SeriesFile
    from oddlink.series.history import History
    from oddlink.series.settings import SeriesOptions
    from oddlink.settings import Threshold

series = typer.Typer(help="Catch time series that stop moving together.", no_args_is_help=True)

_WIDE = "One column for each series, and perhaps one of times: CSV, TSV, JSON Lines or Parquet."
_DETECTORS = "graph, gdn, zscore, pca"
_READING = [
    Option("t", str | None, "COLUMN", "The column of times."),
    Option("time_format", str | None, "FORMAT", "s, ms, us, ns, excel, dmy, mdy, ymd, or a pattern such as %d/%m/%Y."),
    Option("decimal", str | None, "MARK", "The decimal mark: a point or a comma."),
    Option("header", list[str] | None, "NAMES", "Names for the columns of a file that has none."),
]
_MODEL = [
    Option("graph", str | None, "KIND", "correlation, dtw or learned. Left out: correlation; for gdn, learned."),
    Option("topology", Path | None, "FILE", "The graph itself: two columns, with the series at the ends of each edge."),
    Option("neighbors", int, "K", "For each series.", 8),
    Option("window", int, "ROWS", "Earlier rows that a forecast sees, and the longest lag.", 16),
    Option("period", float | None, "ROWS", "Of the season, or 0 for none. Left out, it is looked for."),
    Option("error_window", int | None, "ROWS", "Over which error statistics roll. Left out: the history's length."),
    Option("keep_rows", int | None, "ROWS", "That a service keeps for a refit: up to 20,160."),
    Option("seed", int, "N", "For gdn and the learned graph.", 0),
]
_PROMETHEUS = [
    Option("prometheus_url", str | None, "URL", "Read the history from this server."),
    Option("prometheus_token_file", Path | None, "FILE", "Holds a bearer token for it."),
    Option("span", str, "DURATION", "How far back to read.", "7d"),
    Option("step", str, "DURATION", "Between rows.", "1m"),
    Option("end", str | None, "TIME", "Of the history. Left out: now."),
]
_with_reading = option_group("reading", "The file", _READING, dict)
_with_model = option_group("model", "The model", _MODEL, dict)
_with_prometheus = option_group("source", "Prometheus, in place of a file", _PROMETHEUS, dict)


@series.command()
@with_threshold_options
@_with_prometheus
@_with_reading
@_with_model
def train(
    *,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help=_WIDE)] = None,
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write. A bundle there is replaced.")],
    detector: Annotated[str, typer.Option(metavar="NAME", help=f"One of {_DETECTORS}.")] = "graph",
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
    from oddlink.events.writing import check_writable
    from oddlink.series.scorer import SeriesScorer
    from oddlink.series.train import train as fit
    from oddlink.training.bundle import check_destination

    if (file is None) != bool(query) or bool(query) != ("prometheus_url" in source):
        raise InputError("give a FILE, or else --prometheus-url and --query")
    check_destination(out)
    check_writable(out)
    options = _options(model, detector=detector, queries=query or [])
    with progress_bars() as progress:
        history = _history(_read(file, reading)) if file else _fetch(query or [], progress, **source)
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
        **({"graph": _worth(about.graph, training)} if "helped" in training else {}),
        "threshold": describe_threshold(about.threshold, about.rule),
        "took": f"{time.monotonic() - started:.1f} s",
    }
    summary(f"Trained {about.model} and wrote {out}", facts)


def _worth(graph: str, training: dict[str, Any]) -> str:
    helped = training["helped"]
    return f"{graph}; " + (f"it helps to predict {helped:,} of the series" if helped else "it adds nothing here")


@series.command()
@with_threshold_options
@_with_reading
def score(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=_WIDE)],
    model: Annotated[Path, typer.Option(metavar="BUNDLE", help="From `oddlink series train`.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The scores: CSV, TSV, JSON Lines or Parquet.")],
    reading: dict[str, Any],
    rule: "Threshold | None",
    keep_order: Annotated[bool, typer.Option("--keep-order", help="Score in the file's order, not by time.")] = False,
    report: ReportPath = None,
) -> None:
    """Score each row, carrying on from the end of the bundle's history."""
    from oddlink.commands import SetThreshold
    from oddlink.events.writing import write_frame
    from oddlink.series.offline import check_fit, score_file
    from oddlink.series.scorer import SeriesScorer
    from oddlink.training.bundle import Bundle

    check_outputs([out], [file])
    page = start_report(report)
    scorer = SeriesScorer(Bundle.load(model).state())
    if rule:
        scorer.apply(SetThreshold(rule))
    rows = _read(file, reading, scorer.names)
    for remark in check_fit(scorer, rows.history):
        note(remark)
    if (rows.in_order() != rows.in_order(True)).any() and not keep_order:
        note("the rows are not in order of time, and are scored as if they were; --keep-order replays them as they are")
    with progress_bars() as progress:
        scores = score_file(scorer, rows, keep_order=keep_order, record=page is not None, progress=progress)
    write_frame(scores, out)
    about = scorer.describe()
    facts = {
        "rows": scores.height,
        **({"repeated rows": repeats} if (repeats := (scores["flags"] == "duplicate").sum()) else {}),
        "alerts": scores["alert"].sum(),
        "threshold": describe_threshold(about.threshold, about.rule),
        **({"drifted by the end": ", ".join(about.drifted[:10])} if about.drifted else {}),
    }
    if page and report:
        order = rows.in_order(keep_order)
        order = order[scores["flags"].ne_missing("duplicate").to_numpy()[order]]
        labels = None if rows.labels is None else rows.labels[order]
        page.add_series(about.model, rows.history[order].t, labels, scores["score"].to_numpy()[order], scorer)
        page.write(report, f"Scores of {named([file])}", {"model": about.model} | facts)
    summary(f"Scored with {about.model} and wrote {out}{f' and {report}' if report else ''}", facts)


@series.command()
@with_threshold_options
@_with_reading
@_with_model
def evaluate(
    *,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The history. Alone, its second half is judged.")],
    later: Annotated[Path | None, typer.Argument(metavar="[LATER]", help="The rows to judge.")] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="0 or 1 for each row of the last file, if it has no `label`.")
    ] = None,
    root_causes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Lines of first-last:series,series, for the last file.")
    ] = None,
    detector: Annotated[str, typer.Option(metavar="NAMES", help="With commas.")] = _DETECTORS,
    model: dict[str, Any],
    reading: dict[str, Any],
    rule: "Threshold | None",
    report: ReportPath = None,
) -> None:
    """Set the detectors side by side. Without labels, faults are put into the rows to judge."""
    import numpy as np

    from oddlink.series import evaluation
    from oddlink.series.files import read_labels, read_root_causes

    page = start_report(report)
    choices = {name.strip(): _options(model, detector=name.strip()) for name in detector.split(",")}
    first = _read(file, reading)
    last = _read(later, reading, first.history.names) if later else first
    order = last.in_order()
    history, judged = (
        (_history(first), order) if later else (last.history[order[: len(order) // 2]], order[len(order) // 2 :])
    )
    marks = read_labels(labels) if labels else last.labels
    if marks is None:
        if root_causes:
            raise InputError("--root-causes needs labels too")
        rows, marks, causes = evaluation.with_faults(last.history[judged], model["seed"])
        note(f"there are no labels, so faults are put in ({len(causes)}): a series replays another time of its own")
    elif len(marks) != len(last.history):
        raise InputError(f"{labels} has {len(marks):,} labels, for {len(last.history):,} rows")
    else:
        rows, marks = last.history[judged], marks[judged]
        given = read_root_causes(root_causes, last.history.names) if root_causes else []
        if any(start >= len(last.history) for start, _, _ in given):
            raise InputError(f"{root_causes}: an incident begins after the last of the {len(last.history):,} rows")
        spans = ((np.flatnonzero((judged >= start) & (judged <= end)), names) for start, end, names in given)
        causes = [(int(span[0]), int(span[-1]), names) for span, names in spans if len(span)]
    with progress_bars() as progress:
        judge = partial(evaluation.evaluate, history, rows, marks, causes, threshold=rule, progress=progress)
        figures = {
            name: judge(options=options, watch=partial(page.add_series, name, rows.t, marks) if page else None)
            for name, options in choices.items()
        }
    header = ["detector", "AP", "AUC", "F1", "false alarms", "incidents caught", "root cause"]
    cells = [[name, *("" if each is None else f"{each:.3f}" for each in found)] for name, found in figures.items()]
    title = f"Trained on {len(history):,} rows; judged on {len(rows):,}, of which {marks.mean():.1%} are labelled"
    if page and report:
        from oddlink_service.console.report import Measures

        page.write(report, f"Evaluation on {named([later or file])}", {}, Measures(header, cells, title, 1))
    table(header, cells, title)


def _options(given: dict[str, Any], **more: Any) -> "SeriesOptions":
    from oddlink.series.files import read_topology
    from oddlink.series.settings import SeriesOptions

    more["topology"] = read_topology(given["topology"]) if "topology" in given else None
    return SeriesOptions(**given | more)


def _read(path: Path, reading: dict[str, Any], known: Collection[str] = ()) -> "SeriesFile":
    from oddlink.series.files import read_series

    found = read_series(path, known=set(known), **reading)
    for remark in found.notes:
        note(f"{path}: {remark}")
    return found


def _history(file: "SeriesFile") -> "History":
    return file.history[file.in_order()]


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

    async def fetch() -> "History":
        prometheus = Prometheus(prometheus_url, token)
        async with prometheus.client:
            return await prometheus.read(queries, last - (rows - 1) * between, between, rows, progress)

    history = asyncio.run(fetch())
    if not history.names:
        raise InputError(f"Prometheus has no series for the queries in that span of {span}")
    return history
