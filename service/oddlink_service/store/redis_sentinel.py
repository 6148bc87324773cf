"""Which servers a write must reach so that it outlasts a failover, from what a Sentinel says of them.

Sentinel may promote any server that answers it, however stale: also a deposed primary, in the seconds before it is made
a replica again. And a deposed primary takes writes, and keeps its other replicas, until it is told. So one replica's
word is not enough, nor is the lack of any replica a reason to go on alone.
"""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_high

from oddlink_service.store.redis_url import Address

QUIET_SECONDS = 3.0
"""Sentinel hears from a live server each second, and a primary from its replicas."""
GONE_SECONDS = 20.0
"""After this long a server that is missing is no longer waited for, or a dead one would stop all writes for good.

A Cluster's primary that is cut off stops taking writes after 15 s, by default.
"""

Report = Sequence[bytes]
"""What a Sentinel knows of one server: names and values in turn."""


@dataclass(frozen=True)
class _Peer:
    address: Address
    run_id: str
    """Empty until Sentinel has heard from it. Sentinel forgets that at each failover."""
    silence: float
    promotable: bool
    linked: bool
    replica_for: float

    @classmethod
    def of(cls, report: Report) -> "_Peer":
        said = {name.decode(): value.decode() for name, value in zip(report[::2], report[1::2], strict=True)}
        replica = said.get("role-reported") == "slave"
        return cls(
            address=(said["ip"], int(said["port"])),
            run_id=said["runid"],
            silence=int(said["last-ok-ping-reply"]) / 1000,
            promotable=said.get("slave-priority") != "0",
            linked=replica and said.get("master-link-status") == "ok",
            replica_for=int(said["role-reported-time"]) / 1000 if replica else 0.0,
        )


@dataclass(frozen=True)
class Heirs:
    """The servers that may take over from a primary."""

    count: int = 0
    left_out: frozenset[Address] = frozenset()
    """The other servers that Sentinel knows."""

    def confirmations(self, following: Collection[Address]) -> int:
        """`WAIT` counts any replica, so those that follow the primary and are no heirs are waited for as well."""
        return max(self.count + len(self.left_out.intersection(following)), len(following))


class Succession:
    """Remembers since when servers have been silent, as Sentinel counts that anew after each failover."""

    def __init__(self) -> None:
        self._silent_since: dict[Address, float] = {}
        self._cut_off_at = -math.inf

    def heirs(self, primary: Address, servers: Sequence[Report], sentinels: Sequence[Report]) -> Heirs:
        """From one Sentinel's reports on all servers of the service, and on the other Sentinels."""
        peers = list(map(_Peer.of, servers))
        # How long ago this Sentinel last knew itself in a majority. A minority may be cut off with the primary, while
        # the rest promote a server that it cannot hear.
        cut_off = median_high([0.0, *(_Peer.of(each).silence for each in sentinels)])
        silence = self._silences(peers, max([cut_off, *(peer.silence for peer in peers if peer.address == primary)]))
        others = [peer for peer in peers if peer.address != primary]
        heirs = [peer for peer in others if peer.promotable]
        if cut_off >= QUIET_SECONDS:
            self._cut_off_at = time.monotonic()
        if time.monotonic() - self._cut_off_at >= GONE_SECONDS:  # its links come back one by one
            in_step = [peer for peer in heirs if peer.linked and not silence[peer.address]]
            # Sentinel prefers the replica that has most, so one that has merely dropped behind need not hold up writes.
            behind = [peer for peer in heirs if in_step and peer not in in_step and peer.replica_for >= GONE_SECONDS]
            heirs = [peer for peer in heirs if peer not in behind and silence[peer.address] < GONE_SECONDS]
        # Sentinel may list one server under two addresses.
        distinct = {peer.run_id or peer.address for peer in heirs} - {p.run_id for p in peers if p.address == primary}
        return Heirs(len(distinct), frozenset(peer.address for peer in others if peer not in heirs))

    def _silences(self, peers: Sequence[_Peer], deaf: float) -> dict[Address, float]:
        """0 for a live server. The last `deaf` seconds do not count, since the fault may be with Sentinel itself."""
        now, before = time.monotonic(), self._silent_since
        quiet = {peer.address for peer in peers if peer.silence - deaf >= QUIET_SECONDS}
        unheard = {peer.address: before[peer.address] for peer in peers if not peer.run_id and peer.address in before}
        self._silent_since = {p.address: now - p.silence for p in peers if p.silence >= QUIET_SECONDS} | unheard
        return {p.address: now - deaf - self._silent_since[p.address] if p.address in quiet else 0.0 for p in peers}
