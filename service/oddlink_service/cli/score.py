"""`oddlink score`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddlink_service.cli.display import progress_bars, summary, table
from oddlink_service.cli.file_options import FileOptions, Files, check_outputs, load, time_span, with_file_options
from oddlink_service.cli.model_options import describe_threshold, with_threshold_options
from oddlink_service.cli.report_option import ReportPath, named, start_report

if TYPE_CHECKING:
    from oddlink.alerting.incidents import Incident
    from oddlink.settings import Threshold

_INCIDENTS_SHOWN = 5


@with_threshold_options
@with_file_options
def score(
    files: Files,
    reading: FileOptions,
    rule: "Threshold | None",
    model: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder that `oddlink train` wrote.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The scores: .csv, .tsv, .jsonl (.gz or not) or .parquet.")],
    incidents: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the incidents too.")] = None,
    report: ReportPath = None,
    hide_ties: Annotated[
        bool, typer.Option("--hide-ties", help="Edges with the same time do not see one another, as in the paper.")
    ] = False,
) -> None:
    """Score edges or logons as the service would, carrying on from the bundle. The bundle does not change."""
    started = time.monotonic()
    from oddlink import history_scores
    from oddlink.bundle import Bundle
    from oddlink.commands import SetThreshold
    from oddlink.events.frames import is_logons, time_column
    from oddlink.events.writing import write_frame

    check_outputs([out, incidents], files)
    page = start_report(report)
    bundle = Bundle.load(model)
    scorer, reading = history_scores.scorer_of(bundle), history_scores.as_trained(reading, bundle)
    bundle.segments.clear()  # the packed state takes almost half as much memory as the scorer's copy
    if rule:
        scorer.apply(SetThreshold(rule))
    with progress_bars() as progress:
        history = load(files, reading, columns=scorer.columns, naming=scorer.naming, progress=progress)
        history_scores.check_fit(history, bundle)
        scores = history_scores.scores(history, scorer, hide_ties=hide_ties, progress=progress)
    write_frame(scores, out)
    found = history_scores.incidents(history, scorer)
    if incidents:
        write_frame(history_scores.incident_table(found), incidents)
    frame, graph = history.ordered, scorer.describe()
    times = frame[time_column(frame)].to_numpy()
    scored = scores["score"].count()
    left_out = {"duplicates, by id": frame.height - scored, "bad rows": history.bad.height}
    facts = {
        "logons scored" if is_logons(frame) else "edges scored": scored,
        **{name: count for name, count in left_out.items() if count},
        "from": time_span(times.min(), times.max()),
        "alerts": int(scores["alert"].sum()),
        "incidents": len(found),
        "threshold at the end": describe_threshold(graph.threshold, graph.rule),
    }
    if page and report:
        replayed = scores["score"].gather(history.rows)
        page.add_edges(scorer.model.name, frame, replayed, scorer)
        if "label" in frame.columns:
            page.add_own_curve(scorer.model.name, frame["label"], replayed)
        page.write(report, f"Scores of {named(files)}", {"model": scorer.model.name} | facts)
    written = " and ".join(str(path) for path in (out, incidents, report) if path)
    facts["took"] = f"{time.monotonic() - started:.1f} s"
    summary(f"Scored with {scorer.model.name} and wrote {written}", facts)
    _show(found)


def _show(found: "list[Incident]") -> None:
    if found:
        rows = [(f"{each.score:.1f}", each.alert_count, each.summary) for each in found[:_INCIDENTS_SHOWN]]
        title = "Incidents" if len(found) <= _INCIDENTS_SHOWN else "The highest incidents (--incidents writes all)"
        table(("score", "alerts", ""), rows, title=title)
