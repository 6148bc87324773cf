"""`oddlink admin`: the care of a running service's graphs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from oddlink.errors import InputError
from oddlink_service.cli.display import summary, table
from oddlink_service.cli.remote import Remote, with_graph, with_graph_or_series

admin = typer.Typer(help="Look after the graphs of a running service.", no_args_is_help=True)

_NAMES_SHOWN = 8

Folder = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A bundle's folder.")]
Sure = Annotated[bool, typer.Option("--yes", help="It cannot be undone, so this is needed.")]


@admin.command("list")
@with_graph
def list_graphs(*, remote: Remote) -> None:
    """List the graphs and the sets of series."""
    with remote.client() as client:
        names = client.names()
    table(["name", "kind"], [(name, "graph") for name in names.graphs] + [(name, "series") for name in names.series])


@admin.command()
@with_graph_or_series
def show(*, remote: Remote) -> None:
    """Show a graph's counts, model, threshold and limits."""
    with remote.client() as client:
        _show(remote, client.describe())


@admin.command()
@with_graph_or_series
def roll_out(
    bundle: Folder,
    replace_memory: Annotated[bool, typer.Option("--replace-memory", help="Take the bundle's memory too.")] = False,
    *,
    remote: Remote,
) -> None:
    """Switch every replica to a bundle. To roll back, roll out the older one."""
    from oddlink.bundle import Bundle

    with remote.client() as client:
        model = client.roll_out(Bundle.load(bundle), replace_memory=replace_memory)
    summary(f"Rolled out {bundle} to {remote.name}", {"model": model})


@admin.command()
@with_graph_or_series
def backup(
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")], *, remote: Remote
) -> None:
    """Save the model and all the state, as a bundle."""
    from oddlink.bundle import check_destination

    check_destination(out)
    with remote.client() as client:
        bundle = client.backup()
    bundle.save(out)
    summary(f"Saved {remote.name} to {out}", {"model": bundle.model.name, "bytes": sum(map(len, bundle.segments))})


@admin.command()
@with_graph_or_series
def restore(
    bundle: Folder,
    replace: Annotated[bool, typer.Option("--replace", help="Drop what the service holds under this name.")] = False,
    *,
    remote: Remote,
) -> None:
    """Make a graph what a backup holds."""
    from oddlink.bundle import Bundle

    with remote.client() as client:
        model = client.restore(Bundle.load(bundle), replace=replace)
    summary(f"Restored {remote.name} from {bundle}", {"model": model})


@admin.command()
@with_graph_or_series
def delete(yes: Sure = False, *, remote: Remote) -> None:
    """Remove a graph, with its alerts and incidents."""
    if not (yes and (remote.graph or remote.series)):
        raise InputError("deleting cannot be undone: name the graph with --graph, and give --yes")
    with remote.client() as client:
        client.delete()
    summary(f"Deleted {remote.name}", {})


@admin.command()
@with_graph
def erase(node: Annotated[str, typer.Argument(help="Its name.")], yes: Sure = False, *, remote: Remote) -> None:
    """Forget a node: its name, its records, its pairs and its alerts."""
    if not yes:
        raise InputError("erasing cannot be undone: give --yes")
    with remote.client() as client:
        client.erase(node)
    summary(f"Erased the node from {remote.name}", {})


@admin.command()
@with_graph_or_series
def freeze(*, remote: Remote) -> None:
    """Let nothing new become normal."""
    with remote.client() as client:
        _show(remote, client.freeze(True))


@admin.command()
@with_graph_or_series
def thaw(*, remote: Remote) -> None:
    """Let learning go on."""
    with remote.client() as client:
        _show(remote, client.freeze(False))


@admin.command()
@with_graph_or_series
def threshold(
    rule: Annotated[Literal["budget", "z", "fixed"], typer.Argument(help="What the value is.")],
    value: Annotated[float, typer.Argument(help="Incidents a day, a robust z-score, or the score itself.")],
    *,
    remote: Remote,
) -> None:
    """Set the score at which an edge alerts."""
    with remote.client() as client:
        _show(remote, client.set_threshold(rule, value))


def _show(remote: Remote, description: object) -> None:
    import msgspec

    about, facts = msgspec.to_builtins(description), dict[str, object]()
    about["rule"] = "{rule} {value:g}".format(**about["rule"])
    for name, value in about.items():
        parts = {f"{name}: {part}": each for part, each in value.items()} if isinstance(value, dict) else {name: value}
        for label, each in parts.items():
            facts[label.replace("_", " ")] = _abridged(each) if isinstance(each, list) else each
    summary(f"The {remote.noun} {remote.name}", facts)


def _abridged(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
