"""`oddlink inspect`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from oddlink_service.cli.display import progress_bars, table
from oddlink_service.cli.file_options import FileOptions, Files, load, show_columns, time_span, with_file_options

if TYPE_CHECKING:
    from oddlink.training.inspection import Inspection, Spread

_KINDS = {
    "t": "a known pair at an odd time",
    "c": "a known pair with an odd message",
    "t-c": "an odd time and an odd message",
    "s-c": "a pair that should not meet",
    "t-s-c": "an edge at random",
}
_COLUMNS_SHOWN = 8


@with_file_options
def inspect(
    files: Files,
    reading: FileOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the joint degree matrix too.")] = False,
) -> None:
    """Show how a history is read, how regular it is, and which kinds of anomaly it can show."""
    import msgspec

    from oddlink.training import inspection

    with progress_bars() as progress:
        history = load(files, reading, progress=progress)
    found = inspection.inspect(history.ordered)
    if as_json:
        columns = [column._asdict() for column in history.columns]
        report = {"columns": columns, "bad_rows": history.bad.height, "relations": found}
        print(msgspec.json.format(msgspec.json.encode(report)).decode())
        return
    show_columns(history)
    print(f"\nFrom {time_span(min(each.first for each in found), max(each.last for each in found))}")
    _show(found)


def _show(found: "list[Inspection]") -> None:
    def section(title: str, rows: "dict[str, Callable[[Inspection], object]]") -> None:
        header = ["", *(each.relation for each in found)] if len(found) > 1 else None
        table(header, [[name, *map(cell, found)] for name, cell in rows.items()], title=f"\n{title}")

    section(
        "Size",
        {
            "edges": lambda each: each.edges,
            "nodes": lambda each: each.nodes,
            "pairs": lambda each: each.pairs,
            "share a time with an earlier edge": lambda each: f"{each.tied:.1%}",
            "share both ends and time": lambda each: f"{each.repeated:.1%}",
            "self-loops": lambda each: f"{each.self_loops:.1%}",
        },
    )
    section(
        "Structure (spreads are 10% / median / 90% / most)",
        {
            "degree": lambda each: _spread(each.structure.degrees),
            "correlation of neighbors' degrees": lambda each: _rounded(each.structure.assortativity),
            "regularity: a few nodes have most edges": lambda each: _rounded(each.structure.concentration),
            "regularity: known pairs in the last 30%": lambda each: _rounded(each.structure.regularity),
        },
    )
    section(
        "Time",
        {
            "deviation of a pair's gaps, s": lambda each: _spread(each.time.gap_deviations),
            "over its mean gap (0 clock, 1 chance)": lambda each: _spread(each.time.gap_variations),
            "regularity: gaps unlike chance": lambda each: _rounded(each.time.regularity),
        },
    )
    if context := found[0].context:
        names = list(context.columns) if len(context.columns) <= _COLUMNS_SHOWN else []
        section(
            "Context",
            {
                "deviation of a pair's numbers": lambda each: _spread(
                    each.context.deviations if each.context else None
                ),
                **{f"the pair settles {name}": _settles(name) for name in names},
                "regularity: the pair settles the message": lambda each: _rounded(
                    each.context.regularity if each.context else None
                ),
            },
        )
    section(
        "Anomalies that it can show (a rule of thumb: `oddlink evaluate` measures)",
        {f"{kind:<6} {meaning}": _shows(kind) for kind, meaning in _KINDS.items()},
    )


def _settles(name: str) -> "Callable[[Inspection], str]":
    return lambda each: _rounded(each.context.columns.get(name) if each.context else None)


def _shows(kind: str) -> "Callable[[Inspection], str]":
    return lambda each: each.shows[kind] if each.context or kind not in ("c", "t-c") else "needs a message"


def _spread(spread: "Spread | None") -> str:
    if spread is None:
        return "-"
    values = (spread.p10, spread.median, spread.p90, spread.most)
    return " / ".join(f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values)


def _rounded(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
