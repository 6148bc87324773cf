"""A judgement in words: its parts, its flags, and why each neighbor is named.

A kernel writes each `Result` as JSON. Replies and stored alerts hold those bytes, and the library decodes them.
"""

import math
from typing import NamedTuple, get_args

import numpy as np

from oddlink.alerting.judge import Judged
from oddlink.alerting.judgement import FLAGS
from oddlink.alerting.localization import (
    CAME_FROM,
    CONTACT,
    ENTRY,
    MOST_NEIGHBORS,
    NEW_PEER,
    ORIGIN,
    USUAL_PEER,
)
from oddlink.alerting.parts import PARTS, ROW_KINDS
from oddlink.alerting.result import Trail
from oddlink.alerting.spelling import (
    LONGEST_ESCAPE,
    put_comma,
    put_name,
    put_rounded,
    put_text,
    put_thousands,
    put_whole,
    texts,
)
from oddlink.compiled import Array, Record, kernel
from oddlink.events.batch import Batch
from oddlink.graph.directory import NAME_BYTES, Directory, rows_of
from oddlink.graph.edges import PLAIN, RELATIONS, SOURCE_TO_DESTINATION, USER_TO_DESTINATION, USER_TO_SOURCE
from oddlink.graph.hashing import hash_texts
from oddlink.graph.neighborhood import ring_tag

NOT_FILED = -1
"""In place of an alert's id."""

# What the neighbor did, or had done to it, by relation and by whether the edge came in to the end that it neighbors.
_CONTACTS = {
    (PLAIN, True): "reached {end}",
    (PLAIN, False): "was reached by {end}",
    (SOURCE_TO_DESTINATION, True): "reached {end}",
    (SOURCE_TO_DESTINATION, False): "was reached from {end}",
    (USER_TO_DESTINATION, True): "logged on to {end}",
    (USER_TO_DESTINATION, False): "had a logon by {end}",
    (USER_TO_SOURCE, True): "logged on from {end}",
    (USER_TO_SOURCE, False): "was the source of a logon by {end}",
}
_USUAL = {
    (PLAIN, True): "is the usual source of {end}",
    (PLAIN, False): "is the usual destination of {end}",
    (SOURCE_TO_DESTINATION, True): "is the usual source of {end}",
    (SOURCE_TO_DESTINATION, False): "is the usual destination of {end}",
    (USER_TO_DESTINATION, True): "is the usual account on {end}",
    (USER_TO_DESTINATION, False): "is the usual destination of {end}",
    (USER_TO_SOURCE, True): "is the usual account from {end}",
    (USER_TO_SOURCE, False): "is where {end} usually logs on from",
}
_WORDING = {
    CONTACT: "{contact} {age} earlier{failed}, score {score}",
    ENTRY: "{contact} {age} earlier{failed}, score {score}",
    ORIGIN: "began a chain of odd edges that reached {end} {age} earlier",
    NEW_PEER: "is a new source for {end}",
    USUAL_PEER: "{usual} ({count} so far)",
    CAME_FROM: "is where {account} came from to {end}, {age} earlier",
}
_UNIT_NAMES = texts([" s", " min", " h", " days"])
_UNIT_SECONDS = (1.0, 60.0, 3600.0, 86_400.0)
_UNIT_LIMITS = (90.0, 90 * 60.0, 48 * 3600.0, math.inf)
"""The age in seconds below which each is used."""

_END, _ACCOUNT, _AGE, _FAILED, _SCORE, _COUNT = range(1, 7)
"""The bytes that stand for the blanks of a reason."""


def _reason(reason: int, relation: int, inbound: bool) -> str:
    wording = _WORDING[reason].replace("{contact}", _CONTACTS[relation, inbound])
    blanks = {"end": _END, "account": _ACCOUNT, "age": _AGE, "failed": _FAILED, "score": _SCORE, "count": _COUNT}
    return wording.replace("{usual}", _USUAL[relation, inbound]).format_map({k: chr(v) for k, v in blanks.items()})


_REASONS = texts(
    _reason(reason, relation, inbound)
    for reason in range(len(_WORDING))
    for relation in range(len(RELATIONS))
    for inbound in (False, True)
).reshape(len(_WORDING), len(RELATIONS), 2, -1)

# The JSON between the values, in the order in which it is written.
_OPENING, _NEIGHBOR, _REASON, _IF_FAILED, _ALERT_ID, _CLOSING = texts(
    ['{"score":', '{"node":"', ',"reason":"', " (failed)", ',"alert_id":', "}\n"]
)
_ALERT = texts([',"alert":false', ',"alert":true'])
_KIND = texts(f',"kind":"{kind}","parts":{{' for kind in ROW_KINDS)
_PART = texts(f'"{part}":' for part in PARTS)
_FLAG_LIST, _NEIGHBOR_LIST = texts(['},"flags":[', '],"neighbors":['])
_FLAG = texts(f'"{flag.replace("_", "-")}"' for flag in (*FLAGS, "muted"))
_OF = texts(f'","of":"{end}","weight":' for end in ("", "u", "v", "user", "source", "destination")).reshape(2, 3, -1)
_OFF_TRAIL, _AS_PREVIOUS, _AS_ENTRY, _AS_ORIGIN = range(4)
_TRAIL = texts(['"}', *(f'","trail":"{trail}"}}' for trail in get_args(Trail))])
_RELATION = texts(["]", *(f'],"relation":"{relation}"' for relation in RELATIONS[1:])])

_ROW_BYTES = 1024 + MOST_NEIGHBORS * (256 + 3 * LONGEST_ESCAPE * NAME_BYTES)
"""No result is longer."""
_BUFFER_BYTES = 100_000


class _Brief(NamedTuple):
    """What the kernel is given. The arrays from `rows` to `flags` have a value for each row that is explained."""

    rows: Array
    alert_ids: Array
    flags: Array  # (len(FLAGS) + 1, rows): the last is `muted`
    judgements: Array
    suspects: Array
    text: Array  # the names of the batch's ends, and where each starts
    starts: Array
    nodes: Array  # the directory's entries and names
    names: Array
    gone: Array  # ascending: slot and tag, as one number, of each node that the batch has evicted
    gone_names: Array


def explain_rows(
    batch: Batch, judged: Judged, directory: Directory, rows: Array, muted: Array, alert_ids: Array, warming: bool
) -> list[bytes]:
    """The results of some rows as JSON. `muted` and `alert_ids` are for those rows."""
    flags = np.array([*(judged.judgements[flag][rows] for flag in FLAGS), muted])
    flags[FLAGS.index("warming")] |= warming
    ends, nodes = rows_of(batch).names, directory.nodes
    names = ends.text, ends.starts, nodes["entry"], nodes["name"], *_gone(directory)
    brief = _Brief(rows, alert_ids, flags, *judged, *names)
    results: list[bytes] = []
    out = np.empty(_BUFFER_BYTES, np.uint8)
    while len(results) < len(rows):
        results += out[: _put_results(out, brief, len(results)) - 1].tobytes().split(b"\n")
    return results


def _gone(directory: Directory) -> tuple[Array, Array]:
    """A row is explained by what was known at its turn, even if a later row of its batch evicts a neighbor."""
    displaced = directory.displaced()
    names = displaced["name"].copy()
    if not len(names):
        return np.empty(0, np.int64), names
    ids = hash_texts(b"\0".join(names.view(f"S{NAME_BYTES}").ravel().tolist()) + b"\0", len(names)).hashes
    peers = displaced["slot"] << 32 | (ids >> 32 | 1).astype(np.int64)  # as `ring_tag`
    order = peers.argsort()
    return peers[order], names[order]


@kernel
def _put_results(out: Array, brief: _Brief, first: int) -> int:
    """A line for each row from this one on, until the buffer is full."""
    at = 0
    for place in range(first, len(brief.rows)):
        if at + _ROW_BYTES > len(out):
            break
        row = brief.judgements[brief.rows[place]]
        at = put_rounded(out, put_text(out, at, _OPENING), row.score, 4)
        at = put_text(out, at, _ALERT[int(row.alert and not brief.flags[len(FLAGS), place])])
        at = opened_at = put_text(out, at, _KIND[row.kind])
        for part in range(len(PARTS)):
            if not math.isnan(row.parts[part]):
                at = put_text(out, put_comma(out, at, opened_at), _PART[part])
                at = put_rounded(out, at, np.float64(row.parts[part]), 2)
        at = opened_at = put_text(out, at, _FLAG_LIST)
        for flag in range(len(brief.flags)):
            if brief.flags[flag, place]:
                at = put_text(out, put_comma(out, at, opened_at), _FLAG[flag])
        at = _put_neighbors(out, put_text(out, at, _NEIGHBOR_LIST), brief, brief.rows[place])
        at = put_text(out, at, _RELATION[row.relation])
        if brief.alert_ids[place] != NOT_FILED:
            at = put_whole(out, put_text(out, at, _ALERT_ID), brief.alert_ids[place], 1)
        at = put_text(out, at, _CLOSING)
    return at


@kernel
def _put_neighbors(out: Array, at: int, brief: _Brief, row: int) -> int:
    opened_at, suspects, done = at, brief.suspects[row], 0
    logon = 0 if brief.judgements[row].relation == PLAIN else 1
    for _ in range(MOST_NEIGHBORS):
        place = _heaviest(suspects, done)
        if place < 0:
            break
        done |= 1 << place
        suspect = suspects[place]
        name = brief.names[suspect.peer.slot]
        if ring_tag(brief.nodes[suspect.peer.slot].key) != suspect.peer.tag:
            peer = np.int64(suspect.peer.slot) << 32 | np.int64(suspect.peer.tag)
            found = np.searchsorted(brief.gone, peer)
            if found == len(brief.gone) or brief.gone[found] != peer:  # it was erased
                continue
            name = brief.gone_names[found]
        at = put_text(out, put_comma(out, at, opened_at), _NEIGHBOR)
        at = put_text(out, put_name(out, at, name), _OF[logon, suspect.of])
        at = put_text(out, put_rounded(out, at, np.float64(suspect.weight), 2), _REASON)
        end = brief.starts[(np.int64(suspect.of) + logon - 1) * len(brief.judgements) + row]
        at = put_text(
            out,
            _put_reason(out, at, suspect, brief.text[end:], brief.text[brief.starts[row] :]),
            _TRAIL[_trail(suspect)],
        )
    return at


@kernel
def _heaviest(suspects: Array, done: int) -> int:
    """By weight as it is shown, of those whose bit is not set in `done`; or -1."""
    heaviest, most = -1, -1.0
    for place in range(MOST_NEIGHBORS):
        shown = np.rint(np.float64(suspects[place].weight) * 100.0)
        if suspects[place].weight > 0.0 and shown > most and not done >> place & 1:
            heaviest, most = place, shown
    return heaviest


@kernel
def _put_reason(out: Array, at: int, suspect: Record, end: Array, account: Array) -> int:
    for byte in _REASONS[suspect.reason, suspect.relation, int(suspect.inbound)]:
        if byte > _COUNT:
            out[np.uint64(at)] = byte
            at += 1
        elif byte == _END:
            at = put_name(out, at, end)
        elif byte == _ACCOUNT:
            at = put_name(out, at, account)
        elif byte == _AGE:
            at = _put_age(out, at, np.float64(suspect.age))
        elif byte == _FAILED:
            at = put_text(out, at, _IF_FAILED) if suspect.failed else at
        elif byte == _SCORE:
            at = put_rounded(out, at, np.float64(suspect.value), 1)
        elif byte == _COUNT:
            at = put_thousands(out, at, int(np.rint(suspect.value)))
        else:
            break
    return at


@kernel
def _put_age(out: Array, at: int, seconds: float) -> int:
    unit = 0
    while seconds >= _UNIT_LIMITS[unit]:
        unit += 1
    return put_text(out, put_whole(out, at, int(np.rint(seconds / _UNIT_SECONDS[unit])), 1), _UNIT_NAMES[unit])


@kernel
def _trail(suspect: Record) -> int:
    if suspect.reason == CAME_FROM:
        return _AS_PREVIOUS
    if suspect.reason == ENTRY:
        return _AS_ENTRY
    return _AS_ORIGIN if suspect.reason == ORIGIN else _OFF_TRAIL
