"""Looking nodes up for people: by name, and by part of a name."""

from typing import Literal

import numpy as np

from oddlink.errors import NotFoundError
from oddlink.graph.description import NodeInfo, Peer
from oddlink.graph.edges import RELATIONS, UNJUDGED
from oddlink.passes import Passes

_VERDICTS: tuple[Literal["benign", "malicious"] | None, ...] = (None, "benign", "malicious")
_SEARCHED_AT_ONCE = 16_384


def describe_node(passes: Passes, name: str, limit: int) -> NodeInfo:
    directory = passes.directory
    slot = directory.slot_of(name)
    if not slot:
        raise NotFoundError(f"no node called {name!r} is remembered")
    slots = directory.pairs_of(slot)
    pairs = directory.pairs["entry"][slots]
    by_count = np.argsort(-pairs["count"].astype(np.int64), kind="stable")
    frequent, others = np.split(by_count, [limit - limit // 4])
    shown = np.concatenate([frequent, others[np.argsort(-pairs["first"][others], kind="stable")[: limit // 4]]])
    weights = passes.judge.records().pairs["weight"][slots[shown]].tolist()
    neighbors = [
        Peer(
            node=directory.name_of(pair["v"] if pair["u"] == slot else pair["u"]),
            direction="out" if pair["u"] == slot else "in",
            relation=RELATIONS[pair["relation"]],
            count=int(pair["count"]),
            first=float(pair["first"]),
            last=float(pair["last"]),
            trusted=weight >= 1 if pair["verdict"] == UNJUDGED else _VERDICTS[pair["verdict"]] == "benign",
            verdict=_VERDICTS[pair["verdict"]],
        )
        for pair, weight in zip(pairs[shown], weights, strict=True)
    ]
    entry = directory.nodes["entry"][slot]
    return NodeInfo(
        node=name,
        count=int(entry["count"]),
        first=float(entry["first"]),
        last=float(entry["last"]),
        established=bool(entry["established"]),
        hours=passes.detector.usual_hours(slot),
        pairs=len(slots),
        neighbors=neighbors,
    )


def find_nodes(passes: Passes, text: str, limit: int) -> list[str]:
    """Names that hold the text, in either case of ASCII: the very name first, then the shortest of the first found."""
    nodes, wanted = passes.directory.nodes, text.encode(errors="replace").lower()
    found = [text] if passes.directory.slot_of(text) else []
    width = nodes["name"].shape[1]
    for start in range(1, nodes.used if wanted and b"\0" not in wanted else 0, _SEARCHED_AT_ONCE):
        names = nodes["name"][start : min(start + _SEARCHED_AT_ONCE, nodes.used)].tobytes().lower()
        at = names.find(wanted)
        while at >= 0 and len(found) < 50 * limit:
            found.append(passes.directory.name_of(start + at // width))
            at = names.find(wanted, (at // width + 1) * width)
    return sorted(set(found), key=lambda name: (name != text, len(name), name))[:limit]
