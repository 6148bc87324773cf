"""Who may do what: the tokens of the settings, each with its roles and its graphs."""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal

from oddlink.errors import InputError
from oddlink_service.names import DEFAULT_GRAPH, check_graph_name
from oddlink_service.settings import Settings

Role = Literal["ingest", "read", "admin"]


@dataclass(frozen=True)
class Grant:
    """One role, on some graphs or on all."""

    role: Role
    graphs: tuple[str, ...] | None = None

    def allows(self, graph: str) -> bool:
        return self.graphs is None or graph in self.graphs

    @property
    def graph(self) -> str:
        """Where a request goes whose path names no graph."""
        return self.graphs[0] if self.graphs else DEFAULT_GRAPH


class Tokens:
    def __init__(self, settings: Settings) -> None:
        # Keyed by hash, so that the time a look-up takes says nothing of a token's letters.
        self._grants: dict[bytes, list[Grant]] = {}
        self.texts: list[str] = []
        """For the log to blank."""
        if settings.token is not None:
            self._add(settings.token, Grant("admin"))
        by_role: dict[Role, tuple[str, ...]] = {
            "ingest": settings.ingest_token,
            "read": settings.read_token,
            "admin": settings.admin_token,
        }
        for role, entries in by_role.items():
            for entry in entries:
                token, tied, graphs = entry.partition("@")
                self._add(token, Grant(role, _graphs_of(graphs, role) if tied else None))

    def __bool__(self) -> bool:
        return bool(self._grants)

    def grants(self, token: str) -> list[Grant]:
        return self._grants.get(_digest(token), [])

    def _add(self, token: str, grant: Grant) -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError(f"the {grant.role} token is empty, or holds a space or a letter that is not ASCII")
        self._grants.setdefault(_digest(token), []).append(grant)
        self.texts.append(token)


def _graphs_of(listed: str, role: Role) -> tuple[str, ...]:
    try:
        return tuple(map(check_graph_name, listed.split(",")))
    except InputError:
        # What follows the @ may be the rest of a secret, so it is not quoted.
        raise InputError(f"the {role} token has an @ that is not followed by names of graphs") from None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
