"""`oddlink tail`."""

import itertools
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from oddlink_service.cli.display import note, printable
from oddlink_service.cli.remote import Remote, with_graph_or_series

if TYPE_CHECKING:
    from oddlink.alerting.result import Alert


@with_graph_or_series
def tail(
    after: Annotated[int | None, typer.Option(metavar="ID", help="Start after this alert; -1 for the oldest.")] = None,
    count: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this many.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print each alert whole, as a line of JSON.")] = False,
    *,
    remote: Remote,
) -> None:
    """Print a running service's alerts as they come."""
    import msgspec

    with remote.client() as client, suppress(KeyboardInterrupt, BrokenPipeError):
        alerts = client.alerts(after)
        note(f"Following the alerts of {remote.name}. Ctrl-C stops.")
        for alert in itertools.islice(alerts, count):
            if alert.missed:
                note(f"Alerts missed here, since they are no longer stored: {alert.missed:,}.")
            print(msgspec.json.encode(alert).decode() if json else _line(alert), flush=True)


def _line(alert: "Alert") -> str:
    from datetime import UTC, datetime

    from oddlink.events.batch import MAX_TIME

    when = datetime.fromtimestamp(min(alert.t, MAX_TIME - 1), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    account = f" as {alert.account}" if alert.account not in (None, alert.source, alert.target) else ""
    near = f"  near {alert.neighbors[0].node}: {alert.neighbors[0].reason}" if alert.neighbors else ""
    what = f"{alert.source} -> {alert.target}{account}"
    line = f"{when}  {alert.score:5.1f}  {alert.kind:5}  {what}  alert {alert.id}, incident {alert.incident}{near}"
    return printable(line).replace("\n", "\\n")
