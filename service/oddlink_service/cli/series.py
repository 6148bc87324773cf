"""`oddlink series`: the group of commands."""

import typer

from oddlink_service.cli.series_evaluate import evaluate
from oddlink_service.cli.series_score import score
from oddlink_service.cli.series_train import train

series = typer.Typer(help="Catch time series that stop moving together.", no_args_is_help=True)
series.command()(train)
series.command()(score)
series.command()(evaluate)
