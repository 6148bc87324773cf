"""An alert as it is filed and stored: what grouping and searches read, and the rest encoded until it is asked for."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from oddlink.alerting.blame import Blame
from oddlink.alerting.parts import PATH, ROW_KINDS
from oddlink.alerting.records import ABSENT
from oddlink.alerting.result import Alert, Neighbor
from oddlink.compiled import Array
from oddlink.events.batch import HOST_PREFIX, USER_PREFIX, Batch, EdgeBatch, unpack_numbers
from oddlink.events.rows import as_sent, fields_of, pack_rows

_ON_PATH = 3.0
"""Of the part `path`: one normal edge in a thousand has as much. A patch server's visit to the source gives 2."""
_PLAINLY_ON_PATH = 4.0
"""Once a host has been entered, any odd logon by its own user reaches `_ON_PATH`."""
_KINDS = np.array(ROW_KINDS, object)
_LOGON_ENDS = ("user", USER_PREFIX), ("source", HOST_PREFIX), ("destination", HOST_PREFIX)


class _Explanation(msgspec.Struct, gc=False):
    """What an alert takes from its result."""

    parts: dict[str, Any]
    flags: list[str]
    neighbors: list[Neighbor]
    relation: str | None = None


class _Neighbors(msgspec.Struct, gc=False):
    neighbors: list[Neighbor]


_explanation_of = msgspec.json.Decoder(_Explanation).decode
_neighbors_of = msgspec.json.Decoder(_Neighbors).decode


class Filed(msgspec.Struct, array_like=True, gc=False):
    """The fields mean what they do in `Alert`."""

    id: int
    t: float
    arrived: float | None
    account: str | None
    source: str
    target: str
    account_is_hub: bool
    source_is_hub: bool
    target_is_hub: bool
    failed: bool
    new_pair: bool
    on_path: bool
    """Whether it and the edge that led into its source are odd together."""
    at_home: bool
    """Whether it is a success of an account that is known on its source, with little evidence of a path."""
    score: float
    threshold: float
    kind: str
    model: str
    edge: bytes
    """See `as_sent`."""
    result: bytes = b""
    """As JSON."""
    series: tuple[str, ...] = ()
    """Of an alert on series: the others that it implicates."""
    incident: int = 0
    evidence: bool = False
    """Whether it tells its incident's story, and so outlasts the repeats."""
    new_fault: bool = False
    blame: Blame | None = None

    @classmethod
    def of(cls, alert: Alert, blame: Blame | None = None) -> "Filed":
        return cls(
            id=alert.id,
            t=alert.t,
            arrived=alert.arrived,
            account=alert.account,
            source=alert.source,
            target=alert.target,
            account_is_hub=alert.account in alert.hubs,
            source_is_hub=alert.source in alert.hubs,
            target_is_hub=alert.target in alert.hubs,
            failed=alert.failed,
            new_pair="new-pair" in alert.flags,
            on_path=(alert.parts.get("path") or 0.0) >= _ON_PATH,
            at_home=alert.at_home,
            score=alert.score,
            threshold=alert.threshold,
            kind=alert.kind,
            model=alert.model,
            edge=msgspec.msgpack.encode(alert.edge),
            result=msgspec.json.encode(_Explanation(alert.parts, alert.flags, alert.neighbors, alert.relation)),
            series=tuple(each.node for each in alert.neighbors if not each.witness) if alert.kind == "series" else (),
            new_fault="new-fault" in alert.flags,
            blame=blame,
        )

    def alert(self) -> Alert:
        ends = (self.account, self.account_is_hub), (self.source, self.source_is_hub), (self.target, self.target_is_hub)
        return Alert(
            id=self.id,
            t=self.t,
            arrived=self.arrived,
            edge=as_sent(self.edge),
            source=self.source,
            target=self.target,
            account=self.account,
            failed=self.failed,
            at_home=self.at_home,
            hubs=list(dict.fromkeys(name for name, hub in ends if name and hub)),
            score=self.score,
            threshold=self.threshold,
            model=self.model,
            kind=self.kind,
            incident=self.incident,
            **msgspec.structs.asdict(_explanation_of(self.result)),
        )

    def leads(self, neighbors: list[Neighbor]) -> list[Neighbor]:
        """Those of its neighbors from which its actor may have come to the source, the likeliest first."""
        return [each for each in neighbors if each.trail == "previous" or (each.trail == "entry" and self.on_path)]

    def involves(self, nodes: set[str]) -> bool:
        if self.source in nodes or self.target in nodes or self.account in nodes or not nodes.isdisjoint(self.series):
            return True
        return self.blame is not None and not nodes.isdisjoint(self.blame.named)


def neighbors_in(result: bytes) -> list[Neighbor]:
    return _neighbors_of(result).neighbors


def alerts_of(batch: Batch, judgements: Array, rows: Array, ids: Array, model: str) -> list[Filed]:
    """For some rows of a batch. Their `result` is left for the caller, since it depends on whether they are muted."""
    fields, hubs = fields_of(batch, rows), judgements["hubs"][rows].T.astype(bool)
    ends: list[list[Any]]
    if isinstance(batch, EdgeBatch):
        ends = [[None] * len(rows), fields["u"], fields["v"]]
    else:
        ends = [[name and prefix + name for name in fields[field]] for field, prefix in _LOGON_ENDS]
        for end in (1, 2):  # the account stands in for a host that the log does not give
            for place in [place for place, name in enumerate(ends[end]) if name is None]:
                ends[end][place], hubs[end, place] = ends[0][place], hubs[0, place]
    path, parties = judgements["parts"][rows, PATH].astype(float).round(2), judgements["parties"][rows]
    at_home = (judgements["familiarity"][rows] >= 1.0) & ~(path >= _PLAINLY_ON_PATH) & ~judgements["failed"][rows]
    at_home &= (parties["account"] != ABSENT) & (parties["source"] != ABSENT)
    arrived = unpack_numbers(batch.arrived)[rows].tolist() if batch.arrived else [None] * len(rows)
    columns: tuple[Iterable[Any], ...] = (
        ids.tolist(),
        fields.get("t") or fields["time"],
        [moment if moment == moment else None for moment in arrived],
        *ends,
        *hubs.tolist(),
        *(judgements[field][rows].tolist() for field in ("failed", "new_pair")),
        (path >= _ON_PATH).tolist(),
        at_home.tolist(),
        judgements["score"][rows].tolist(),
        judgements["threshold"][rows].round(4).tolist(),
        _KINDS[judgements["kind"][rows]].tolist(),
        repeat(model),
        pack_rows(batch, rows, fields),
    )
    return list(map(Filed, *columns))
