"""`oddlink demo`: simulate a company, train on its past, serve the bundle, and post days that hold an intrusion."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddlink.errors import InputError, OddlinkError
from oddlink_service.cli.display import note, progress_bars
from oddlink_service.settings import Settings

if TYPE_CHECKING:
    import polars as pl

HISTORY_DAYS = 14
LIVE_DAYS = 3
_LOG_SHOWN = 3_000
"""Characters."""


def demo(
    leave: Annotated[bool, typer.Option("--exit", help="Stop the service after the results.")] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The service's port.", show_default="8000, or a free one")
    ] = None,
    users: Annotated[int, typer.Option(help="People who work at the company.")] = 300,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another company and other attacks.")] = 0,
) -> None:
    """See an intrusion caught and explained, in a simulated company. It needs no Redis and leaves no files."""
    from oddlink_service.cli.demo_report import report
    from oddlink_service.client import Client

    if port is not None and not _is_free(port):
        raise InputError(f"cannot listen on port {port}: choose another with --port")
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    history, live = _simulate(users, seed)
    with tempfile.TemporaryDirectory(prefix="oddlink-demo-") as name:
        folder = Path(name)
        _train(history, folder / "model")
        if port is None:
            port = Settings.port if _is_free(Settings.port) else 0
        with _service(folder, port) as (process, url), Client(url, retry_seconds=5) as client:
            note(f"4/4 Posting the {len(live):,} logons of the next {LIVE_DAYS} days, without their labels.")
            with progress_bars() as progress:
                done = 0
                for reply in client.events(live.drop("^label.*$").iter_rows(named=True), "normalised"):
                    progress("Sending", done := done + reply.accepted, len(live))
            report(client, live)
            if not leave:
                # Ctrl-C is the way to end, so from here on it is no failure.
                with suppress(KeyboardInterrupt):
                    print(f"\nConsole  {url}/\nAPI      {url}/docs\nThe service runs until Ctrl-C.", flush=True)
                    if process.wait():
                        raise OddlinkError("the service stopped")


def _simulate(users: int, seed: int) -> tuple["pl.DataFrame", "pl.DataFrame"]:
    import polars as pl

    from oddlink.synthetic.company.simulation import CAMPAIGNS, midnight, simulate

    # The latest Monday that puts every logon in the past.
    start = datetime.now(UTC).date() - timedelta(days=HISTORY_DAYS + LIVE_DAYS)
    start -= timedelta(days=start.weekday())
    attacks = [name for name in CAMPAIGNS if name.endswith("/fast")]
    logons = simulate(
        users=users,
        days=HISTORY_DAYS + LIVE_DAYS,
        seed=seed,
        attacks=attacks,
        campaigns=len(attacks),
        attacks_from=HISTORY_DAYS,
        start=start,
    )
    note(f"1/4 Simulated a company of {users:,} people, with {len(attacks)} attacks in its last {LIVE_DAYS} days.")
    past = pl.col("time") < midnight(HISTORY_DAYS, start)
    return logons.filter(past), logons.filter(~past)


def _train(history: "pl.DataFrame", bundle: Path) -> None:
    note(f"2/4 Training on the {len(history):,} logons of its first {HISTORY_DAYS} days.")
    from oddlink.training.train import train

    with progress_bars() as progress:
        train(history, progress=progress).save(bundle)


@contextmanager
def _service(folder: Path, port: int) -> Iterator[tuple["subprocess.Popen[bytes]", str]]:
    """`oddlink serve` in a process of its own, and its URL once it is ready."""
    note("3/4 Starting the service.")
    program = [sys.executable, "-c", "from oddlink_service.cli.main import main; main()"]
    command = [*program, "serve", "--model", "model", "--data-dir", "state", "--port", str(port)]
    # An operator's variables would send made-up logons to a real Redis, and made-up incidents to a real pager.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ODDLINK_")}
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        while not (url := _announced_url(folder)):
            if process.poll() is not None:
                raise OddlinkError("the service stopped")
            time.sleep(0.05)
        yield process, url
    except OddlinkError as error:
        raise OddlinkError(f"{error}. The service's log ends:\n{_log(folder)[-_LOG_SHOWN:]}") from error
    finally:
        process.kill()  # Its state is about to be deleted, so there is nothing to drain or checkpoint.
        process.wait()


def _announced_url(folder: Path) -> str | None:
    for line in _log(folder).splitlines():
        with suppress(ValueError):
            if line.startswith("{") and (record := json.loads(line)).get("message") == "ready":
                return str(record["url"])
    return None


def _log(folder: Path) -> str:
    return (folder / "log").read_text(errors="replace")


def _is_free(port: int) -> bool:
    try:
        socket.create_server((Settings.host, port)).close()
    except OSError:
        return False
    return True
