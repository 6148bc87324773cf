"""`oddlink serve`. Its options are the fields of `Settings`."""

import dataclasses
import inspect
import os
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from oddlink.errors import InputError
from oddlink_service.settings import Settings

_FIELDS = dataclasses.fields(Settings)


def serve(**options: Any) -> None:
    """Score live edges over REST and WebSocket.

    Every option is also an environment variable: --redis-url is ODDLINK_REDIS_URL.
    """
    from oddlink_service.api.server import run

    run(Settings(**{field.name: _value(field, options) for field in _FIELDS}))


def _repeats(field: dataclasses.Field[Any]) -> bool:
    return typing.get_origin(field.type) is tuple


def _value(field: dataclasses.Field[Any], options: dict[str, Any]) -> Any:
    value = options[field.name]
    listed = os.environ.get(_variable(field.name), "")
    if _repeats(field) and not field.metadata["secret"] and value == listed.split():
        # Typer splits a variable at spaces, which paths and queries may hold.
        value = [each.strip() for each in re.split(r"[;\n]", listed) if each.strip()]
    if path := options.get(f"{field.name}_file"):
        lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
        if not lines:
            raise InputError(f"{path} is empty")
        if not _repeats(field) and (value is not None or len(lines) > 1):
            raise InputError(f"give one {_flag(field.name)}: on its own, or as the one line of {path}")
        value = [*(value or ()), *lines] if _repeats(field) else lines[0]
    return tuple(value or ()) if _repeats(field) else value


def _variable(name: str) -> str:
    return f"ODDLINK_{name.upper()}"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parameter(name: str, kind: Any, default: object, help: str, group: str, **more: Any) -> inspect.Parameter:
    option = typer.Option(_flag(name), help=help, envvar=_variable(name), rich_help_panel=group, **more)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def _parameters() -> Iterator[inspect.Parameter]:
    for field in _FIELDS:
        about = field.metadata
        kind, default = (list[str] | None, None) if _repeats(field) else (field.type, field.default)
        yield _parameter(
            field.name, kind, default, about["help"], about["group"], min=about["least"], show_envvar=False
        )
        if about["secret"]:
            help = f"Read {_flag(field.name)} from a file{', one a line' if _repeats(field) else ''}."
            yield _parameter(f"{field.name}_file", Path | None, None, help, about["group"], show_envvar=False)


serve.__signature__ = inspect.Signature(list(_parameters()))  # type: ignore[attr-defined]
serve.__annotations__ = {parameter.name: parameter.annotation for parameter in _parameters()}
