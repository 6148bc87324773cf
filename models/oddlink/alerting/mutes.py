"""Mutes: nodes and pairs whose alerts are withheld until a time."""

import math

import msgspec

from oddlink.alerting.filed import Filed
from oddlink.alerting.result import Alert
from oddlink.commands import AddMute
from oddlink.errors import InputError, NotFoundError
from oddlink.events.batch import HOST_PREFIX, USER_PREFIX
from oddlink.state.state import State


class Mute(msgspec.Struct, frozen=True):
    """Withholds the alerts of `node`, or with `peer` those from `node` to `peer`. Times are in seconds."""

    id: int
    node: str
    peer: str | None
    until: float
    note: str
    created: float


def bare(node: str) -> str:
    """The name of a logon's node as people say it."""
    return node.removeprefix(USER_PREFIX) if node.startswith(USER_PREFIX) else node.removeprefix(HOST_PREFIX)


def spellings(name: str) -> tuple[str, ...]:
    """The nodes that a person may mean by a name. Logs that ignore case give their nodes in lower case."""
    lower = name.lower()
    prefixed = (prefix + each for each in (name, lower) for prefix in (HOST_PREFIX, USER_PREFIX))
    return name, *prefixed, *((lower,) if bare(lower) != lower else ())


class Mutes:
    """There is one mute for a node or a pair: muting it again moves the end."""

    def __init__(self, state: State, limit: int) -> None:
        self._state = state
        self._limit = limit
        self._mutes = state.ledger("mutes", Mute)
        self._counters = state.ledger("mutes:counters", int)
        self._by_ends = {(mute.node, mute.peer): mute for mute in self._mutes.values()}
        self._until: dict[str, dict[str | None, float]] | None = None
        """By every node and peer that a mute may mean, once it has been asked for."""

    def __len__(self) -> int:
        return len(self._by_ends)

    def all(self) -> list[Mute]:
        return list(self._mutes.values())

    def withhold(self, alert: Alert | Filed) -> bool:
        until = self._spelt_out()
        if until.keys().isdisjoint((alert.source, alert.target, alert.account)):
            return False
        now = alert.t if alert.arrived is None else alert.arrived
        return any(now < until[node].get(peer, -math.inf) for node, peer in _ends_of(alert) if node in until)

    def nodes(self, now: float) -> list[str]:
        """Those that are muted with any peer, in every spelling."""
        return [node for node, peers in self._spelt_out().items() if now < peers.get(None, -math.inf)]

    def _spelt_out(self) -> dict[str, dict[str | None, float]]:
        if self._until is None:
            self._until = {}
            for mute in self._by_ends.values():
                for node in spellings(mute.node):
                    peers = self._until.setdefault(node, {})
                    for peer in spellings(mute.peer) if mute.peer else (None,):
                        peers[peer] = max(peers.get(peer, -math.inf), mute.until)
        return self._until

    def check_add(self, command: AddMute) -> None:
        if not command.node or command.peer == "":
            raise InputError("a mute needs the name of a node")
        if not (math.isfinite(command.until) and command.until > command.at):
            raise InputError("until: a mute must end in the future")
        new = (command.node, command.peer) not in self._by_ends
        if new and sum(mute.until > command.at for mute in self._by_ends.values()) >= self._limit:
            raise InputError(f"there are {self._limit:,} mutes already, which is the limit: delete one first")

    def check_remove(self, number: int) -> None:
        if number not in self._mutes:
            raise NotFoundError(f"there is no mute {number}")

    def add(self, command: AddMute) -> Mute:
        self.check_add(command)
        for ended in [mute for mute in self._by_ends.values() if mute.until <= command.at]:
            self.remove(ended.id)
        earlier = self._by_ends.get((command.node, command.peer))
        if earlier is None:
            self._counters.put("id", self._counters.get("id", 0) + 1, self._state.position)
        number = earlier.id if earlier else self._counters["id"]
        mute = Mute(number, command.node, command.peer, command.until, command.note, command.at)
        self._mutes.put(number, mute, self._state.position)
        self._by_ends[mute.node, mute.peer] = mute
        self._until = None
        return mute

    def remove(self, number: int) -> None:
        self.check_remove(number)
        mute = self._mutes[number]
        del self._by_ends[mute.node, mute.peer]
        self._until = None
        self._mutes.remove(number, self._state.position)

    def erase(self, node: str) -> None:
        for mute in self.all():
            if any(name and node in spellings(name) for name in (mute.node, mute.peer)):
                self.remove(mute.id)


def _ends_of(alert: Alert | Filed) -> list[tuple[str, str | None]]:
    """The nodes and the directed pairs that an alert is about. Of series, a neighbor is only a witness."""
    ends: list[tuple[str, str | None]] = [(alert.source, None), (alert.source, alert.target)]
    if alert.kind != "series":
        ends.append((alert.target, None))
    if (account := alert.account) is not None:
        ends += [(account, None), (account, alert.target), (account, alert.source), (alert.source, account)]
    return ends
