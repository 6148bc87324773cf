"""What an operator chooses for one process.

Each field is an option of `oddlink serve` and an environment variable: `redis_url` is `--redis-url` and
`ODDLINK_REDIS_URL`. A secret can also be read from a file, with `--redis-url-file` or `ODDLINK_REDIS_URL_FILE`.
`--help` imports this module, so it imports nothing heavy.
"""

# ruff: noqa: RUF009 (`option` gives a dataclass field)

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal, TypeVar

T = TypeVar("T")

MEGABYTE = 1_000_000


def option(default: T, help: str, group: str, *, secret: bool = False, least: float | None = None) -> T:
    """A field of the settings. One whose type is a tuple may be given more than once."""
    metadata = {"help": help, "group": group, "secret": secret, "least": least}
    return field(default=default, repr=not secret, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: tuple[str, ...] = option(
        (), "A bundle that seeds the graph `default`, or NAME=BUNDLE, unless the store already has it.", "State"
    )
    redis_url: str | None = option(None, "Keep the state in Redis.", "State", secret=True)
    data_dir: Path | None = option(None, "Keep the state in this folder. Without either: ./oddlink-data.", "State")
    redis_wait: int | None = option(
        None,
        "Redis replicas that must hold a batch before the reply: 1 where there are any. With Sentinel, all that it "
        "could promote, and at least this many. 0 waits for none.",
        "State",
        least=0,
    )
    checkpoint_seconds: float = option(5.0, "Between checkpoints.", "State", least=0.01)
    only_graph: tuple[str, ...] = option((), "Serve just these graphs of the store.", "State")

    host: str = option("127.0.0.1", "The address to listen on. Beyond loopback it needs a token.", "Network")
    port: int = option(8000, "The port to listen on.", "Network", least=0)
    tls_cert: Path | None = option(None, "Serve HTTPS with this PEM certificate chain.", "Network")
    tls_key: Path | None = option(None, "The certificate's private key.", "Network")
    log_level: Literal["debug", "info", "warning", "error"] = option("info", "The least that is logged.", "Network")

    token: str | None = option(None, "A token that may do everything, on every graph.", "Access", secret=True)
    ingest_token: tuple[str, ...] = option((), "TOKEN or TOKEN@GRAPH,GRAPH: may post.", "Access", secret=True)
    read_token: tuple[str, ...] = option((), "TOKEN or TOKEN@GRAPH,GRAPH: may read.", "Access", secret=True)
    admin_token: tuple[str, ...] = option((), "TOKEN or TOKEN@GRAPH,GRAPH: may do everything.", "Access", secret=True)

    names: Path | None = option(None, "Rules for the names in logons, in place of each bundle's.", "Logs")
    mapping: Path | None = option(None, "Describes any other JSON or CSV log, in place of each bundle's.", "Logs")

    prometheus_url: str | None = option(None, "Poll it for each set of series that has queries.", "Series", secret=True)
    prometheus_token: str | None = option(None, "A bearer token for that server.", "Series", secret=True)
    poll: tuple[str, ...] = option((), "NAME=QUERY: PromQL for a set, in place of its bundle's.", "Series")
    refit_rows: int | None = option(None, "Refit a set once it has taken so many rows.", "Series", least=100)
    series_metrics: int = option(100, "Series of each set whose deviation is a metric.", "Series", least=0)

    webhook_url: tuple[str, ...] = option((), "Post each incident here, signed.", "Ways out", secret=True)
    webhook_secret: str | None = option(None, "The key that signs the webhook.", "Ways out", secret=True)
    alertmanager_url: tuple[str, ...] = option((), "Fire each incident in this Alertmanager.", "Ways out", secret=True)
    findings_file: Path | None = option(None, "Append incidents here as OCSF Detection Findings.", "Ways out")
    public_url: str | None = option(None, "Where people reach this service, for links to its console.", "Ways out")

    max_body_bytes: int = option(16 * MEGABYTE, "Of a body or a WebSocket message, as sent.", "Limits", least=1)
    max_log_bytes: int = option(32 * 2**20, "Of a body of logs, as sent and once decompressed.", "Limits", least=1)
    max_inflated_bytes: int = option(64 * MEGABYTE, "Of a body, once decompressed.", "Limits", least=1)
    max_upload_bytes: int = option(8000 * MEGABYTE, "Of a bundle or a backup.", "Limits", least=1)
    max_buffered_bytes: int = option(256 * MEGABYTE, "Of all the bodies being handled at once.", "Limits", least=1)
    max_rows: int = option(250_000, "Edges or points in one request.", "Limits", least=1)
    max_connections: int = option(1000, "Requests and WebSockets being handled at once.", "Limits", least=1)
    max_queued_rows: int = option(500_000, "Rows of one graph that wait to be scored.", "Limits", least=1)
    max_graphs: int = option(64, "Graphs and sets of series.", "Limits", least=1)

    max_nodes: int | None = option(None, "Nodes that it remembers: 1,000,000.", "A graph made on first use")
    max_pairs: int | None = option(None, "Pairs that it remembers: 10,000,000.", "A graph made on first use")
    max_ids: int | None = option(None, "Ids that it remembers: 2,000,000.", "A graph made on first use")

    def secrets(self) -> list[str]:
        given = [getattr(self, each.name) for each in fields(self) if each.metadata["secret"]]
        return [secret for value in given if value for secret in ([value] if isinstance(value, str) else value)]
