"""A judgement in words: its parts, its flags, and why each neighbor is named."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from oddlink.alerting.judge import Judged
from oddlink.alerting.judgement import FLAGS
from oddlink.alerting.localization import CONTACT, ENTRY, NEW_PEER, ORIGIN
from oddlink.alerting.parts import PARTS, ROW_KINDS
from oddlink.alerting.result import Neighbor, Result
from oddlink.compiled import Array
from oddlink.events.rows import Ends
from oddlink.graph.edges import PLAIN, RELATIONS, SOURCE_TO_DESTINATION, USER_TO_DESTINATION, USER_TO_SOURCE

_FLAG_NAMES = [flag.replace("_", "-") for flag in FLAGS]
_PLAIN_ENDS, _LOGON_ENDS = ("", "u", "v"), ("user", "source", "destination")

# What the neighbor did, or had done to it, by relation and by whether the edge came in to the end that it neighbors.
_CONTACTS = {
    (PLAIN, True): "reached {}",
    (PLAIN, False): "was reached by {}",
    (SOURCE_TO_DESTINATION, True): "reached {}",
    (SOURCE_TO_DESTINATION, False): "was reached from {}",
    (USER_TO_DESTINATION, True): "logged on to {}",
    (USER_TO_DESTINATION, False): "had a logon by {}",
    (USER_TO_SOURCE, True): "logged on from {}",
    (USER_TO_SOURCE, False): "was the source of a logon by {}",
}
_USUAL = {
    (PLAIN, True): "is the usual source of {}",
    (PLAIN, False): "is the usual destination of {}",
    (SOURCE_TO_DESTINATION, True): "is the usual source of {}",
    (SOURCE_TO_DESTINATION, False): "is the usual destination of {}",
    (USER_TO_DESTINATION, True): "is the usual account on {}",
    (USER_TO_DESTINATION, False): "is the usual destination of {}",
    (USER_TO_SOURCE, True): "is the usual account from {}",
    (USER_TO_SOURCE, False): "is where {} usually logs on from",
}


class Explained(NamedTuple):
    result: Result
    threshold: float
    hubs: list[str]


def explain_rows(
    judged: Judged, rows: Array, ends: list[Ends], name_of: Callable[[int, int], str | None], flags: list[str]
) -> list[Explained]:
    """`name_of` takes a slot and its tag. `flags` are those that every row gets."""
    judgements, suspects = judged.judgements[rows], judged.suspects[rows]
    all_flags = zip(*(judgements[flag].tolist() for flag in FLAGS), strict=True)
    all_parts = judgements["parts"].astype(float).round(2).tolist()
    fields = (judgements[field].tolist() for field in ("score", "alert", "kind", "relation", "threshold", "hubs"))
    explained = []
    for names, flagged, parts, row_suspects, score, alert, kind, relation, threshold, hubs in zip(
        ends, all_flags, all_parts, suspects.tolist(), *fields, strict=True
    ):
        result = Result(
            score,
            alert,
            ROW_KINDS[kind],
            {part: value for part, value in zip(PARTS, parts, strict=True) if not math.isnan(value)},
            [flag for flag, raised in zip(_FLAG_NAMES, flagged, strict=True) if raised or flag in flags],
            _neighbors(row_suspects, names, _LOGON_ENDS if relation else _PLAIN_ENDS, name_of),
            RELATIONS[relation] if relation else None,
        )
        explained.append(Explained(result, threshold, [n for n, hub in zip(names, hubs, strict=True) if hub and n]))
    return explained


def _neighbors(
    suspects: list[Any], names: Ends, ends: tuple[str, ...], name_of: Callable[[int, int], str | None]
) -> list[Neighbor]:
    neighbors = []
    for peer, weight, age, value, of, reason, relation, inbound, failed in suspects:
        if not weight or (node := name_of(*peer)) is None:
            continue
        if reason in (CONTACT, ENTRY):
            did = _CONTACTS[relation, inbound].format(names[of])
            why = f"{did} {_duration(age)} earlier{' (failed)' if failed else ''}, score {value:.1f}"
        elif reason == ORIGIN:
            why = f"began a chain of odd edges that reached {names[of]} {_duration(age)} earlier"
        elif reason == NEW_PEER:
            why = f"is a new source for {names[of]}"
        else:
            why = f"{_USUAL[relation, inbound].format(names[of])} ({value:,.0f} so far)"
        neighbors.append(Neighbor(node, ends[of], round(weight, 2), why))
    neighbors.sort(key=lambda neighbor: -neighbor.weight)
    return neighbors


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.0f} h" if seconds < 48 * 3600 else f"{seconds / 86_400:.0f} days"
