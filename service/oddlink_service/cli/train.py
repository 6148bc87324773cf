"""`oddlink train`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddlink.detectors.catalog import DETECTORS
from oddlink_service.cli.display import note, progress_bars, summary
from oddlink_service.cli.file_options import FileOptions, Files, load, show_columns, time_span, with_file_options
from oddlink_service.cli.model_options import (
    describe_threshold,
    with_limit_options,
    with_threshold_options,
    with_training_options,
)

if TYPE_CHECKING:
    from oddlink.detectors.contract import TrainingOptions
    from oddlink.settings import Threshold


@with_limit_options
@with_threshold_options
@with_training_options
@with_file_options
def train(
    files: Files,
    reading: FileOptions,
    options: "TrainingOptions",
    rule: "Threshold | None",
    limits: dict[str, int],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write. A bundle there is replaced.")],
    detector: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(DETECTORS)}.")] = "profile",
    like: Annotated[
        Path | None,
        typer.Option(metavar="BUNDLE", help="Keep this bundle's encoding, so the new model can take over its graph."),
    ] = None,
) -> None:
    """Learn what is normal from a history, without labels, and write a bundle."""
    started = time.monotonic()
    from oddlink.bundle import Bundle, check_destination
    from oddlink.events.writing import check_writable
    from oddlink.training.recipe import Recipe

    check_destination(out)
    check_writable(out)
    recipe = Recipe.of(detector, options, Bundle.load(like) if like else None, limits, rule)
    with progress_bars() as progress:
        history = load(files, reading, columns=recipe.columns, naming=recipe.naming, training=True, progress=progress)
        show_columns(history)
        bundle = recipe.train(history, progress)
    bundle.save(out)
    trained = bundle.training
    for remark in trained["notes"]:
        note(remark)
    left_out = {"duplicates, by id": history.ordered.height - trained["rows"], "bad rows": history.bad.height}
    facts = {
        "logons" if trained["logons"] else "edges": trained["rows"],
        **{name: count for name, count in left_out.items() if count},
        "from": time_span(trained["first"], trained["last"]),
        "nodes": trained["nodes"],
        "pairs": trained["pairs"],
        **_how_it_went(trained),
        "held out to calibrate": trained["held_out"],
        "threshold": describe_threshold(trained["threshold"], recipe.threshold),
        "took": f"{time.monotonic() - started:.1f} s",
    }
    summary(f"Trained {bundle.model.name} and wrote {out}", facts)


def _how_it_went(trained: dict[str, Any]) -> dict[str, str]:
    facts = {"learning rate": f"{trained['learning_rate']:g}"} if "learning_rate" in trained else {}
    if "edges_trained" in trained:
        facts["edges trained"] = f"{trained['edges_trained']:,}" + ", stopped early" * trained["stopped_early"]
        facts["AUC against held-out negatives"] = f"{trained['held_out_auc']:.1f}"
    return facts
