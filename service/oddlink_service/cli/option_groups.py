"""Options that several commands share are declared once, and reach a command as one argument."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import typer

Command = Callable[..., None]


class Option(NamedTuple):
    name: str
    kind: Any
    """A list may be given several times, or with commas."""
    metavar: str | None
    help: str
    default: object = None


def option_group(
    parameter: str, title: str, options: list[Option], build: Callable[..., object]
) -> Callable[[Command], Command]:
    """A decorator that shows the options in place of a command's `parameter`, which gets `build(**those_given)`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            values = {option.name: arguments.pop(option.name, option.default) for option in options}
            given = {name: _split(value) for name, value in values.items() if value is not None}
            command(**arguments, **{parameter: build(**given)})

        signature = inspect.signature(command)
        kept = [each for each in signature.parameters.values() if each.name != parameter]
        parameters = [*kept, *(_parameter(option, title) for option in options)]
        run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _parameter(option: Option, title: str) -> inspect.Parameter:
    flag = "--" + option.name.replace("_", "-")
    shown = typer.Option(flag, metavar=option.metavar, help=option.help, rich_help_panel=title)
    annotation = Annotated[option.kind, shown]  # type: ignore[name-defined]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation)


def _split(values: object) -> object:
    if not isinstance(values, list):
        return values
    return [name.strip() for value in values if value.strip() for name in value.split(",")]
