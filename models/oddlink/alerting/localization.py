"""Which nodes around an edge are implicated: by their recent suspicious edges, and by what makes this edge odd."""

import math

import numpy as np

from oddlink.alerting.evidence import PATH_SECONDS
from oddlink.alerting.gauges import kept
from oddlink.alerting.records import ABSENT, CONTACTS, PEER, Records, is_there, point_at
from oddlink.alerting.trust import trust
from oddlink.compiled import Array, Record, kernel
from oddlink.graph.edges import PLAIN, ROLES, SOURCE_TO_DESTINATION, U_ROLE, USER_TO_SOURCE, V_ROLE

MOST_NEIGHBORS = 5
SUSPICIOUS = 1.5
"""The score from which an edge is kept as a contact of its ends: one edge in thirty."""
_FAINT = 0.1
_HUB_PEERS = 25.0
_CONTACT_SECONDS = 86_400.0
"""A contact is worth one point of score less for each such time that passes."""
_TELLING = 4.0
"""A contact is worth no more than this, or last week's scan would keep today's intruder out."""

ACCOUNT, SOURCE, TARGET = range(3)
CONTACT, ENTRY, ORIGIN, NEW_PEER, USUAL_PEER, CAME_FROM = range(6)

SUSPECT = np.dtype(
    [
        ("peer", PEER),
        ("weight", "f4"),  # 0 for an empty place
        ("age", "f4"),
        ("value", "f4"),  # a score, or for USUAL_PEER a count
        ("of", "u1"),
        ("reason", "u1"),
        ("relation", "u1"),
        ("inbound", "?"),
        ("failed", "?"),
    ],
    align=True,
)


@kernel
def is_hub(records: Records, slot: int) -> bool:
    peers = 0.0
    for role in range(ROLES):
        peers += records.nodes[slot].peers[role]
    return peers >= _HUB_PEERS


@kernel
def note_contact(records: Records, edge: Record, score: float) -> None:
    """Keep a suspicious edge at both its ends, in place of the least telling that they hold."""
    for slot, peer, inbound in ((edge.u, edge.v, False), (edge.v, edge.u, True)):
        if slot == peer:
            return
        contacts, weakest, least = records.contacts[slot], 0, np.inf
        for place in range(CONTACTS):
            worth = min(contacts[place].score, _TELLING) - (edge.t - contacts[place].time) / _CONTACT_SECONDS
            if contacts[place].score == 0.0:
                worth = -1e30
            elif contacts[place].peer.slot == peer and contacts[place].inbound == inbound:
                weakest, least = place, worth
                break
            if worth < least:
                weakest, least = place, worth
        if min(score, _TELLING) >= least:
            contact = contacts[weakest]
            point_at(contact.peer, records, peer)
            contact.time, contact.score = edge.t, score
            contact.relation, contact.inbound, contact.failed = edge.relation, inbound, edge.failed


@kernel
def _weight(score: float, age: float) -> float:
    """From 0 to 1: a half for a fresh score of 3."""
    return score * score / (score * score + 9.0) * (0.3 * kept(age, 3_600.0) + 0.7 * kept(age, 3.0 * PATH_SECONDS))


@kernel
def _lead(score: float, age: float) -> float:
    """The same for what may be the previous hop. It fades slowly, since an intruder may wait out a weekend."""
    return _weight(score, 0.0) * kept(age, 5.0 * PATH_SECONDS)


@kernel
def _offer(suspects: Array, peer_slot: int, weight: float) -> int:
    """The place for a node, which has its own if it is there with less weight, else the lightest; or ABSENT."""
    lightest = 0
    for place in range(MOST_NEIGHBORS):
        if suspects[place].weight > 0.0 and suspects[place].peer.slot == peer_slot:
            lightest = place
            break
        if suspects[place].weight < suspects[lightest].weight:
            lightest = place
    return lightest if weight > max(suspects[lightest].weight, 0.005) else ABSENT


@kernel
def _name(
    records: Records,
    suspects: Array,
    slot: int,
    weight: float,
    why: tuple[int, int, int, bool, bool],
    age: float,
    value: float,
) -> None:
    place = _offer(suspects, slot, weight)
    if place != ABSENT:
        suspect = suspects[place]
        point_at(suspect.peer, records, slot)
        suspect.weight, suspect.age, suspect.value = weight, age, value
        suspect.of, suspect.reason, suspect.relation, suspect.inbound, suspect.failed = why


@kernel
def _is_other(peer: Record, records: Records, parties: Record) -> bool:
    return is_there(peer, records) and peer.slot not in (parties.account, parties.source, parties.target)


@kernel
def localize(records: Records, edges: Array, row: Record, suspects: Array) -> None:
    """Fill `suspects`, which is zeros, for the edges of one row, from what was known before them."""
    parties = row.parties
    for of, slot in enumerate((parties.account, parties.source, parties.target)):
        if slot != ABSENT and (of != TARGET or slot != parties.source):
            _name_contacts(records, of, slot, edges[0].t, row, suspects)
    if parties.source != ABSENT:
        _name_entry(records, edges[0], row, suspects)
    for index in range(len(edges)):
        _name_what_is_odd(records, edges[index], row, suspects)
        if edges[index].relation == USER_TO_SOURCE and parties.source != parties.target:
            _name_way_in(records, edges[index], row, suspects)


@kernel
def _name_contacts(records: Records, of: int, slot: int, t: float, row: Record, suspects: Array) -> None:
    """Who reached the actor says more than whom else it reached, and a hub's contacts say little."""
    for place in range(CONTACTS):
        contact = records.contacts[slot, place]
        age = max(t - contact.time, 0.0)
        weight = _weight(contact.score, age)
        if weight < _FAINT or not _is_other(contact.peer, records, row.parties):
            continue
        weight *= 0.5 if of == TARGET else 0.7
        if of != ACCOUNT or contact.relation != USER_TO_SOURCE:
            weight *= (1.0 if contact.inbound else 0.4) * (0.4 if is_hub(records, slot) else 1.0)
        if of == SOURCE and contact.inbound and contact.relation == SOURCE_TO_DESTINATION and not contact.failed:
            weight = max(weight, 0.9 * min(row.oddity, 1.0) * _lead(min(contact.score, _TELLING), age))
        why = (of, CONTACT, int(np.int64(contact.relation)), contact.inbound, contact.failed)
        _name(records, suspects, contact.peer.slot, weight, why, age, contact.score)


@kernel
def _name_entry(records: Records, edge: Record, row: Record, suspects: Array) -> None:
    """The node whose odd edge led into the source, and the one at which that chain began."""
    entry = records.nodes[row.parties.source].entry
    if entry.score < SUSPICIOUS:
        return
    age, relation = max(edge.t - entry.time, 0.0), PLAIN if edge.relation == PLAIN else SOURCE_TO_DESTINATION
    weight = _lead(0.75 * entry.score + 0.25 * row.score, age)
    for peer, reason, share in ((entry.peer, ENTRY, 1.0), (entry.origin, ORIGIN, 0.9)):
        if _is_other(peer, records, row.parties):
            why = (SOURCE, reason, relation, True, False)
            _name(records, suspects, peer.slot, share * weight, why, age, entry.score)


@kernel
def _name_way_in(records: Records, edge: Record, row: Record, suspects: Array) -> None:
    """The host from which the account last logged on to its source, however ordinary that logon was."""
    way_in = records.pairs[edge.reverse]
    if _is_other(way_in.came_from, records, row.parties):
        age, why = max(edge.t - way_in.fast.time, 0.0), (SOURCE, CAME_FROM, SOURCE_TO_DESTINATION, True, False)
        _name(records, suspects, way_in.came_from.slot, _lead(row.score, age), why, age, 0.0)


@kernel
def _name_what_is_odd(records: Records, edge: Record, row: Record, suspects: Array) -> None:
    """A logon's source, where it is new to the account or the destination; and whom each end usually has instead."""
    relation, novelty = int(np.int64(edge.relation)), 1.0 - trust(records, edge)
    blame = novelty * _weight(row.score, 0.0)
    u_of = SOURCE if relation in (PLAIN, SOURCE_TO_DESTINATION) else ACCOUNT
    v_of = SOURCE if relation == USER_TO_SOURCE else TARGET
    if relation == USER_TO_SOURCE or (relation == SOURCE_TO_DESTINATION and edge.u != edge.v):
        why = (ACCOUNT if relation == USER_TO_SOURCE else TARGET, NEW_PEER, relation, False, edge.failed)
        if row.parties.source > 0:
            _name(records, suspects, row.parties.source, 0.6 * blame, why, 0.0, row.score)
    for slot, role, of, inbound in ((edge.u, U_ROLE[relation], u_of, False), (edge.v, V_ROLE[relation], v_of, True)):
        favorite = records.favorites[slot, role]
        if _is_other(favorite.peer, records, row.parties):
            weight = (0.03 + 0.1 * novelty) * (0.5 if inbound else 1.0)
            if relation == USER_TO_SOURCE and not inbound:  # an account that came to another host set out from home
                weight = max(weight, 0.5 * blame * math.sqrt(row.arrived))
            why = (of, USUAL_PEER, relation, inbound, False)
            _name(records, suspects, favorite.peer.slot, weight, why, 0.0, favorite.weight)
