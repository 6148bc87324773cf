import random

import msgspec
import pytest

from oddlink.alerting.casebook import Casebook
from oddlink.alerting.incidents import AlertQuery, IncidentQuery
from oddlink.alerting.result import Neighbor
from oddlink.commands import AddMute, RemoveMute, SetVerdict
from oddlink.errors import InputError, NotFoundError
from oddlink.settings import Limits
from oddlink.state.segment import pack, unpack
from oddlink.state.state import State
from tests.incidents.alerts import HOUR, START, Desk, alert


def stored_bytes(state):
    return b"".join(msgspec.msgpack.encode(segment) for segment in state.segments())


def act(book, number, seed):
    """One entry of a random log, which is the same for every casebook that is given it."""
    draw = random.Random(seed * 100_000 + number)
    nodes = 12 + 150 * (seed % 3)
    choice, seconds = draw.random(), number * (3, 900)[seed % 2] - draw.random() * 2000
    source, target, account = (f"n{draw.randrange(nodes)}" for _ in range(3))
    target = draw.choice([target, "n0"])
    try:
        if choice < 0.02:
            book.set_verdict(SetVerdict(book.opened - draw.randrange(5), "benign", START))
        elif choice < 0.03:
            book.erase(source)
        elif choice < 0.04:
            book.apply(AddMute(source, None, START + seconds + HOUR, "", START + seconds))
        else:
            filed = alert(number, source, target, seconds, score=3 + draw.random(), failed=draw.random() < 0.3)
            filed.account, filed.hubs = draw.choice([None, account]), ["n0", "n1"]
            filed.neighbors = [Neighbor(f"n{draw.randrange(nodes)}", "u", draw.random(), "near")]
            if not book.muted(filed):
                book.file(filed)
    except InputError:
        pass


@pytest.mark.parametrize("seed", range(6))
def test_a_casebook_reloaded_from_deltas_carries_on_exactly_like_one_that_never_stopped(seed):
    limits = Limits(alerts=150, incidents=(25, 140)[seed > 2], mutes=3)
    steady_state, state, packed, since = State(), State(), [], None
    steady, book = Casebook(steady_state, limits), Casebook(state, limits)
    for number in range(1200):
        steady_state.position = state.position = number + 1
        act(steady, number, seed)
        act(book, number, seed)
        if number % 17 == 0:
            packed += map(pack, state.segments(since))
            since = state.position
        if number % 85 == 0:
            state = State(map(unpack, packed))
            book = Casebook(state, limits)
    assert state.digest() == steady_state.digest()
    assert book.incidents() == steady.incidents()
    held = book.alerts(AlertQuery(limit=1000)).items
    assert 0 < len(held) <= limits.alerts
    assert book.incidents().total <= limits.incidents
    assert all(book.incident(one.incident).state != "merged" for one in held)


@pytest.mark.parametrize("flood", ["one incident", "an incident an alert"])
def test_a_flood_leaves_earlier_evidence_in_place_and_its_own_newest_alerts_readable(flood):
    desk = Desk(alerts=1000, incidents=400)
    intrusion = desk.logon("ann", "a", "b", 0)
    desk.logon("root", "b", "c", 60)
    for n in range(8000):
        desk.edge("bot" if flood == "one incident" else f"bot{n}", f"t{n}", 100 + n / 100)
    assert [held.id for held in desk.book.alerts(AlertQuery(incident=intrusion)).items] == [0, 1]
    assert [held.id for held in desk.book.alerts(AlertQuery(order="newest", limit=99)).items] == [
        *range(8001, 7902, -1)
    ]
    assert len(desk.book.alerts(AlertQuery(limit=5000)).items) <= 1000


def test_the_stored_size_levels_off_under_invented_names():
    desk, sizes = Desk(alerts=200), []
    for n in range(6000):
        desk.logon(f"u{n:05}", "evil", f"h{n:05}", n, failed=n % 2 == 0, neighbors=[Neighbor(f"x{n}", "u", 0.5, "")])
        if n in (1999, 5999):
            sizes.append(len(stored_bytes(desk.state)))
    assert sizes[1] < 1.02 * sizes[0]
    assert desk.only().alert_count == 6000
    assert desk.book.incidents(IncidentQuery(node="u05999")).total == 1


@pytest.mark.parametrize("order", ["latest", "newest", "oldest", "score", "alerts"])
def test_pages_hold_each_incident_once_and_in_order_despite_ties(order):
    desk = Desk()
    for n in range(57):
        for _ in range(1 + n % 3):
            desk.edge(f"a{n}", f"b{n}", n % 5, score=3 + n % 7 / 3)
    seen, cursor = [], None
    while not seen or cursor:
        page = desk.book.incidents(IncidentQuery(order=order, cursor=cursor, limit=10))
        seen, cursor = seen + page.items, page.next
    field = {"latest": "last", "newest": "id", "oldest": "id", "score": "score", "alerts": "alert_count"}[order]
    values = [getattr(incident, field) for incident in seen]
    assert sorted(incident.id for incident in seen) == list(range(1, 58))
    assert values == sorted(values, reverse=order != "oldest")


def test_each_filter_picks_its_incidents():
    desk = Desk()
    desk.logon("ann", "ws1", "db", 0, score=9.0)
    for n in range(4):
        desk.logon("root", "evil", "web", 20 * HOUR + n, failed=True)
    desk.logon("bob", "ws2", "files", 21 * HOUR)
    desk.book.set_verdict(SetVerdict(3, "benign", 0.0))

    def ids(**filters):
        return [incident.id for incident in desk.book.incidents(IncidentQuery(order="oldest", **filters)).items]

    assert ids(since=START + 20 * HOUR + 2) == [2, 3]
    assert ids(until=START + 20 * HOUR) == [1, 2]
    assert ids(node="user:ann") == ids(node="ann") == ids(min_score=6) == [1]
    assert ids(state="open") == ids(pattern="brute-force") == ids(text="EVI") == [2]
    assert (ids(verdict="none"), ids(verdict="benign")) == ([1, 2], [3])


def test_a_mute_withholds_its_node_or_its_pair_until_it_ends():
    book = Desk().book
    book.apply(AddMute("scanner", None, START + HOUR, "", START))
    pair = book.apply(AddMute("user:ann", "db", START + HOUR, "", START))
    assert book.muted(alert(0, "scanner", "x"))
    assert book.muted(alert(0, "host:scanner", "host:x"))
    assert not book.muted(alert(0, "scanner", "x", HOUR))
    assert not book.muted(alert(0, "scanner", "x", arrived=START + 2 * HOUR))
    assert not book.muted(alert(0, "x", "scanner", kind="series"))
    assert book.muted(alert(0, "host:ws", "host:db", account="user:ann"))
    assert not book.muted(alert(0, "host:ws", "host:web", account="user:ann"))
    assert not book.muted(alert(0, "host:ws", "host:db", account="user:bob"))
    book.apply(RemoveMute(pair.id))
    assert not book.muted(alert(0, "host:ws", "host:db", account="user:ann"))
    with pytest.raises(NotFoundError, match="no mute 2"):
        book.check(RemoveMute(pair.id))


def test_a_mute_in_capitals_holds_for_a_logon_in_lower_case_and_not_for_a_plain_node():
    book = Desk().book
    book.apply(AddMute("PC234", None, START + HOUR, "", START))
    assert book.muted(alert(0, "host:pc234", "host:x"))
    assert not book.muted(alert(0, "pc234", "x"))


def test_at_the_limit_a_mute_can_be_extended_and_an_ended_one_makes_room():
    book = Desk(mutes=1).book
    book.apply(AddMute("a", None, 10.0, "", 0.0))
    assert book.apply(AddMute("a", None, 20.0, "", 1.0)).id == 1
    with pytest.raises(InputError, match="limit"):
        book.apply(AddMute("b", None, 30.0, "", 15.0))
    book.apply(AddMute("b", None, 30.0, "", 25.0))
    assert [mute.node for mute in book.mutes()] == ["b"]


def test_an_erased_name_is_nowhere_in_the_state_and_the_rest_stays():
    desk = Desk()
    desk.logon("zelda", "a", "b", 0)
    desk.logon("root", "b", "c", 60, neighbors=[Neighbor("host:a", "source", 0.5, "reached b as zelda, score 5")])
    desk.logon("zelda", "x", "y", 50 * HOUR)
    desk.logon("bob", "p", "q", 50 * HOUR, neighbors=[Neighbor("user:zelda", "source", 0.5, "")])
    desk.book.apply(AddMute("zelda", None, START + HOUR, "", START))
    desk.book.erase("user:zelda")
    assert b"zelda" not in stored_bytes(desk.state)
    assert [incident.path for incident in desk.book.incidents().items] == [["host:p", "host:q"], ["host:b", "host:c"]]


def test_a_flood_is_revised_a_few_times_only():
    desk, revisions = Desk(), []
    for n in range(1000):
        desk.edge("a", f"b{n}", n)
        revisions += [incident.revision for incident in desk.book.revised(max(revisions, default=0), START, 10)]
    assert revisions == [1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 128, 256, 512]
