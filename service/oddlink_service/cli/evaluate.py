"""`oddlink evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddlink.detectors.catalog import DETECTORS
from oddlink_service.cli.display import note, progress_bars, table
from oddlink_service.cli.file_options import FileOptions, Files, load, with_file_options
from oddlink_service.cli.model_options import with_training_options
from oddlink_service.cli.report_option import ReportPath, named, start_report

if TYPE_CHECKING:
    import polars as pl

    from oddlink.detectors.contract import TrainingOptions
    from oddlink.training.evaluation import Evaluation
    from oddlink_service.console.report import Report

_DETECTOR_HELP = f"Any of {', '.join(DETECTORS)}, with commas or repeated; or all. The default is profile."
_LITTLE_TRAINING, _NAMES_SHOWN = 0.2, 10
_HEADER = ["type", "detector", "   AUC", "    AP", "Recall@k", "anomalies", "runs"]
_TYPE_HELP = "Inject these: t, c, t-c, s-c, t-s-c. The default is the file's own labels, or else all that apply."


@with_training_options
@with_file_options
def evaluate(
    files: Files,
    reading: FileOptions,
    options: "TrainingOptions",
    detector: Annotated[list[str] | None, typer.Option(metavar="NAMES", help=_DETECTOR_HELP)] = None,
    types: Annotated[list[str] | None, typer.Option("--type", metavar="TYPES", help=_TYPE_HELP)] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Sets of anomalies to inject, from --seed up.")] = 3,
    trainings: Annotated[int, typer.Option(min=1, metavar="N", help="Models to train of each, from --seed up.")] = 1,
    max_scored: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Measure only the first N rows of the test split.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every run and training too.")] = False,
    report: ReportPath = None,
) -> None:
    """Compare detectors on a history: on its own labels, or on the paper's anomalies, injected."""
    import msgspec

    from oddlink.events.frames import is_logons
    from oddlink.training import evaluation

    names, page = _names(detector) or ["profile"], start_report(report)
    with progress_bars() as progress:
        frame = load(files, reading, progress=progress).ordered
        found = evaluation.evaluate(
            frame,
            list(DETECTORS) if names == ["all"] else names,
            types=_names(types),
            injection_seeds=range(options.seed, options.seed + seeds),
            trainings=trainings,
            options=options,
            most_scored=max_scored,
            watch=page.add_edges if page else None,
            progress=progress,
        )
    if page and report:
        _write(page, report, found, files)
    if found.injected and is_logons(frame):
        note("Each successful logon was taken as one edge, from its account to its destination.")
    if not found.injected:
        _remark_on_labels(found, frame)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(found.as_json())).decode())
    else:
        table(_HEADER, *_measures(found))


def _remark_on_labels(found: "Evaluation", frame: "pl.DataFrame") -> None:
    if found.rows["train"] < _LITTLE_TRAINING * len(frame):
        note(
            f"Training ends at the first labelled anomaly, so it had only {found.rows['train']:,} of {len(frame):,} "
            "rows. If the labels are something else, as those of JODIE and DyGLib are, inject anomalies with --type."
        )
    if "label_name" in frame.columns:
        names = frame.filter(label=1)["label_name"].drop_nulls().unique().sort()
        measured = frame.tail(found.rows["test"]).filter(label=1)["label_name"].drop_nulls()
        if early := names.filter(~names.is_in(measured.implode())).head(_NAMES_SHOWN).to_list():
            note(f"Some anomalies all come before the test split, and are not measured: {', '.join(early)}.")


def _names(given: list[str] | None) -> list[str]:
    return [name.strip().lower() for value in given or () for name in value.split(",") if name.strip()]


def _write(page: "Report", path: Path, found: "Evaluation", files: list[Path]) -> None:
    from oddlink_service.console.report import Measures

    for run in found.runs:
        page.add_curve(f"Anomalies: {run.type}", run.detector, run.labels, run.scores)
    rows, title = _measures(found)
    cells = [[str(cell).strip().replace("+-", "± ") for cell in row] for row in rows]
    measures = Measures([name.strip() for name in _HEADER], cells, f"{title}. The charts are of the first run.", 2)
    page.write(path, f"Evaluation on {named(files)}", {}, measures)


def _measures(found: "Evaluation") -> tuple[list[list[object]], str]:
    summaries = found.summaries()
    types = list(dict.fromkeys(row.type for row in summaries))
    rows: list[list[object]] = []
    for row in sorted(summaries, key=lambda row: (types.index(row.type), -row.mean.auc)):
        figures = [
            f"{mean:6.2f}" + (f" +-{spread:.2f}" if row.runs > 1 else "")
            for mean, spread in zip(row.mean, row.spread, strict=True)
        ]
        rows.append([row.type, row.detector, *figures, row.anomalies, row.runs])
    title = (
        f"{'Injected anomalies' if found.injected else 'Labelled anomalies'} in the test split, "
        f"ties {'hidden' if found.hide_ties else 'visible'} "
        f"({', '.join(f'{name} {count:,}' for name, count in found.rows.items())} rows)"
    )
    return rows, title
