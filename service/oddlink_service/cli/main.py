"""The entry point. Commands import the library inside their bodies, so that `--help` is quick."""

import sys

import typer

from oddlink.errors import OddlinkError
from oddlink_service.cli.admin import admin
from oddlink_service.cli.convert import convert
from oddlink_service.cli.demo import demo
from oddlink_service.cli.evaluate import evaluate
from oddlink_service.cli.inspect import inspect
from oddlink_service.cli.score import score
from oddlink_service.cli.send import send
from oddlink_service.cli.series import series
from oddlink_service.cli.serve import serve
from oddlink_service.cli.synth import inject, simulate, synth
from oddlink_service.cli.tail import tail
from oddlink_service.cli.train import train

app = typer.Typer(
    help="Anomaly scores for the edges of a graph, with the neighbors implicated.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(inspect)
app.command()(train)
app.command()(score)
app.command()(evaluate)
app.command()(serve)
app.command()(send)
app.command()(tail)
app.command()(convert)
app.command()(synth)
app.command()(inject)
app.command()(simulate)
app.command()(demo)
app.add_typer(series, name="series")
app.add_typer(admin, name="admin")


def main() -> None:
    try:
        app()
    except (OddlinkError, OSError) as error:
        print(f"oddlink: {error}", file=sys.stderr)
        sys.exit(2)
