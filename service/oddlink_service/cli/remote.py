"""The options of every command that talks to a running service."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from oddlink.errors import InputError
from oddlink_service.cli.option_groups import Option, option_group
from oddlink_service.names import DEFAULT_GRAPH, DEFAULT_URL

if TYPE_CHECKING:
    from oddlink_service.client import Client


@dataclass(frozen=True)
class Remote:
    url: list[str] | None = None
    token: str | None = None
    token_file: Path | None = None
    graph: str | None = None
    series: str | None = None

    @property
    def name(self) -> str:
        return self.series or self.graph or DEFAULT_GRAPH

    @property
    def noun(self) -> str:
        return "set of series" if self.series else "graph"

    def client(self, batch_size: int = 1) -> "Client":
        from oddlink_service.client import Client

        if self.graph and self.series:
            raise InputError("give --graph or --series, not both")
        url = self.url or os.environ.get("ODDLINK_URL", DEFAULT_URL).split(",")
        kind: Literal["graph", "series"] = "series" if self.series else "graph"
        return Client(url, token=self._token(), graph=self.name, kind=kind, batch_size=batch_size)

    def _token(self) -> str | None:
        token, path = self.token, self.token_file
        if not (token or path):
            token, path = os.environ.get("ODDLINK_TOKEN"), Path(os.environ.get("ODDLINK_TOKEN_FILE", ""))
        return token or (path.read_text("utf-8-sig", "replace").strip() if path and path.name else None)


_OPTIONS = [
    Option("url", list[str] | None, "URL", f"Of the service, or of each replica. Else ODDLINK_URL, or {DEFAULT_URL}."),
    Option("token", str | None, "TOKEN", "Else ODDLINK_TOKEN."),
    Option("token_file", Path | None, "FILE", "Read the token from a file. Else ODDLINK_TOKEN_FILE."),
    Option("graph", str | None, "NAME", f"The graph, if not `{DEFAULT_GRAPH}`."),
]
_SERIES = Option("series", str | None, "NAME", "A set of series, in place of a graph.")

with_graph = option_group("remote", "The service", _OPTIONS, Remote)
with_graph_or_series = option_group("remote", "The service", [*_OPTIONS, _SERIES], Remote)
"""For a command with the parameter `remote: Remote`."""
