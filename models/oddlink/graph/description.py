"""What a graph says of itself and of one node. Clients import this, so it needs no compiler."""

from typing import Literal

import msgspec

from oddlink.settings import Limits, Threshold


class GraphInfo(msgspec.Struct, kw_only=True):
    edges: int
    """Edges and logons accepted since the graph was seeded."""
    nodes: int
    pairs: int
    evicted_nodes: int
    evicted_pairs: int
    model: str
    threshold: float
    """The score at which an edge alerts now."""
    rule: Threshold
    limits: Limits
    warming: bool
    """The graph has no bundle, and scores with the parts that need no training."""
    frozen: bool
    drift: float
    """The recent share of scores above 2, over the 1% that is expected."""
    time: float
    """The graph's present, in seconds."""


class Peer(msgspec.Struct, kw_only=True):
    """One pair of a node."""

    node: str
    direction: Literal["out", "in"]
    relation: str
    count: int
    first: float
    last: float
    trusted: bool
    """Whether the pair has been learned as normal."""
    verdict: Literal["benign", "malicious"] | None


class NodeInfo(msgspec.Struct, kw_only=True):
    node: str
    count: int
    first: float
    last: float
    established: bool
    """False while it is on probation, and so first to be evicted."""
    hours: list[int] | None
    """Its activity in each hour of the day, UTC."""
    pairs: int
    neighbors: list[Peer]
    """Its most frequent pairs, then its newest."""
