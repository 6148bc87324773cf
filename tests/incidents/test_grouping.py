import pytest

from oddlink.alerting.incidents import AlertQuery, IncidentQuery
from oddlink.alerting.result import Neighbor
from oddlink.commands import SetVerdict
from oddlink.errors import NotFoundError
from tests.incidents.alerts import HOUR, START, Desk, alert


def test_a_slow_campaign_with_hours_between_hops_is_one_incident_among_unrelated_alerts():
    desk = Desk()
    hops = []
    for hop in range(5):
        hops.append(desk.logon(f"u{hop}", f"h{hop}", f"h{hop + 1}", hop * 9 * HOUR))
        desk.logon(f"other{hop}", f"a{hop}", f"b{hop}", hop * 9 * HOUR + 60)
    assert len(set(hops)) == 1
    assert desk.book.incidents().total == 6
    incident = desk.book.incident(hops[0])
    assert incident.origin == "host:h0"
    assert incident.path == [f"host:h{n}" for n in range(6)]


def test_a_hub_joins_nothing_as_target_as_stepping_stone_or_as_account():
    desk = Desk()
    desk.logon("ann", "ws1", "dc", 0, hubs=["host:dc"])
    desk.logon("bob", "ws2", "dc", 1, hubs=["host:dc"])
    desk.logon("cy", "dc", "db", 2, hubs=["host:dc"])
    desk.logon("svc", "a", "b", 3, hubs=["user:svc"])
    desk.logon("svc", "c", "d", 4, hubs=["user:svc"])
    assert desk.book.incidents().total == 5


def test_repeats_join_even_where_both_ends_are_hubs():
    desk = Desk()
    first = desk.edge("proxy", "dc", 0, hubs=["proxy", "dc"])
    assert desk.edge("proxy", "mail", 600, hubs=["proxy", "mail"]) == first
    assert desk.edge("proxy", "dc", 10 * HOUR, hubs=["proxy", "dc"]) == first


def test_an_account_carries_a_path_across_a_jump_host():
    desk = Desk()
    desk.logon("ann", "ws1", "jump", 0, hubs=["host:jump"])
    desk.logon("ann", "jump", "db", 2 * HOUR, hubs=["host:jump"])
    assert desk.only().path == ["host:ws1", "host:jump", "host:db"]


def test_a_failed_logon_gives_no_foothold():
    desk = Desk()
    assert desk.logon("ann", "a", "b", 0, failed=True) != desk.logon("bob", "b", "c", 60)


def test_a_shared_target_joins_alerts_only_when_they_are_near():
    desk = Desk()
    first = desk.edge("a", "db", 0)
    assert desk.edge("b", "db", 600) == first
    assert desk.edge("c", "db", 3 * HOUR) != first


def test_a_nightly_job_is_an_incident_a_night_and_the_earlier_ones_are_closed():
    desk = Desk()
    for night in range(3):
        desk.edge("scanner", "db", night * 24 * HOUR)
    assert [incident.state for incident in desk.book.incidents().items] == ["open", "closed", "closed"]


def test_a_source_that_never_stops_gets_a_new_incident_each_week():
    desk = Desk()
    assert len({desk.edge("noisy", "db", hour * HOUR) for hour in range(20 * 24)}) == 3


def test_a_busy_incident_does_not_keep_its_old_nodes_alive():
    desk = Desk()
    busy = desk.edge("noisy", "ws", 0)
    for hour in range(1, 30):
        desk.edge("noisy", "db", hour * HOUR)
    assert desk.edge("ws", "printer", 30 * HOUR) != busy


def test_a_host_whose_clock_is_a_day_ahead_does_not_split_a_source():
    desk = Desk()
    assert len({desk.edge("a", f"b{n % 2}", n + (n % 2) * 23 * HOUR) for n in range(1, 40)}) == 1


def test_hops_that_arrive_in_reverse_make_the_same_path():
    desk = Desk()
    desk.edge("b", "c", 3 * HOUR)
    desk.edge("a", "b", 0)
    assert desk.only().path == ["a", "b", "c"]


def test_the_missing_hop_merges_two_incidents_into_the_larger():
    desk = Desk()
    small = desk.logon("ann", "a", "b", 0)
    large = desk.logon("root", "c", "d", 100)
    desk.logon("root", "c", "e", 110)
    assert desk.logon("root", "b", "c", 50) == large

    merged = desk.book.incident(small)
    assert (merged.state, merged.merged_into) == ("merged", large)
    assert [incident.id for incident in desk.book.incidents(IncidentQuery(state="merged")).items] == [small]
    incident = desk.only()
    assert (incident.alert_count, incident.alerts) == (4, [0, 1, 2, 3])
    assert incident.path == ["host:a", "host:b", "host:c", "host:d"]
    assert {held.incident for held in desk.book.alerts(AlertQuery(incident=small)).items} == {large}
    assert desk.book.set_verdict(SetVerdict(small, "malicious", 1.0)).id == large


def test_a_flood_on_a_hub_is_one_incident_that_does_not_swallow_an_intruder():
    desk = Desk()
    intrusion = desk.edge("intruder", "db", 0)
    for n in range(3000):
        desk.edge(f"bot{n}", "web", n / 10, hubs=["web"])
        if n % 500 == 3:
            assert desk.edge("intruder", "web", n / 10, hubs=["web"]) == intrusion
    flood, other = desk.book.incidents(IncidentQuery(order="alerts")).items
    assert (flood.pattern, flood.alert_count, other.id) == ("flood", 3000, intrusion)


def test_the_hop_after_a_long_scan_is_on_the_path():
    desk = Desk()
    for n in range(100):
        desk.edge("a", f"h{n}", n)
    desk.edge("h70", "db", HOUR)
    assert desk.only().path == ["a", "h70", "db"]


def test_what_follows_a_verdict_is_a_new_incident():
    desk = Desk()
    first = desk.logon("ann", "a", "b", 0)
    judged = desk.book.set_verdict(SetVerdict(first, "benign", 7.0))
    assert (judged.state, judged.verdict, judged.verdict_at) == ("closed", "benign", 7.0)
    assert judged.pairs == [("user:ann", "host:a", "host:b")]
    assert desk.logon("ann", "a", "c", 5) != first


def test_a_verdict_follows_its_alerts_where_incidents_are_numbered_otherwise():
    desk = Desk()
    other, meant = desk.edge("a", "b"), desk.edge("c", "d")
    desk.edge("c", "e")
    with pytest.raises(NotFoundError, match="alerts of incident 1 are gone"):
        desk.book.set_verdict(SetVerdict(other, "benign", 0.0, {0: START + 9, 7: START}))
    assert desk.book.set_verdict(SetVerdict(other, "benign", 0.0, desk.book.times_of(meant) | {0: START})).id == meant
    assert desk.book.incident(other).verdict is None


def test_a_verdict_covers_every_pair_of_a_wide_scan():
    desk = Desk()
    for n in range(900):
        desk.edge("scanner", f"h{n}", n)
    assert len(desk.book.set_verdict(SetVerdict(1, "benign", 0.0)).pairs) == 900


def incidents_of_rows(rows, new=""):
    desk, found = Desk(), []
    for number, series in rows:
        fields = {"neighbors": [Neighbor("x" + series, "u", 1, "")], "flags": ["new-fault"] * (series in new)}
        desk.book.file(filed := alert(number, series, series, number * 24 * HOUR, kind="series", **fields))
        found.append(filed.incident)
    return found


def test_series_are_grouped_by_rows_whatever_time_lies_between_them():
    assert incidents_of_rows([(0, "a"), (1, "b"), (40, "a"), (70, "c"), (200, "a")]) == [1, 1, 1, 2, 3]


def test_a_series_that_has_long_alerted_does_not_take_in_the_new_fault_of_others():
    assert incidents_of_rows(enumerate("a" * 100 + "bcabaa"), new="bc") == [1] * 100 + [2, 2, 1, 2, 1, 1]
    assert incidents_of_rows(enumerate("a" * 100 + "bcabaa")) == [1] * 106


def test_a_spray_or_a_scan_does_not_take_in_the_unrelated_alerts_of_those_it_touched():
    desk = Desk()
    desk.logon("u9", "ws3", "files", -100)
    for n in range(50):
        desk.logon(f"u{n}", "evil", f"h{n}", n, failed=True)
    desk.logon("u7", "ws1", "db", 100)
    desk.logon("ann", "ws2", "h7", 100)
    assert desk.book.incidents().total == 4


def test_two_paths_through_one_jump_host_stay_apart():
    desk = Desk()
    for user in ("ann", "bob"):
        desk.logon(user, f"ws-{user}", "jump", 0, hubs=["host:jump"])
    for user in ("ann", "bob"):
        desk.logon(user, "jump", "db", 60, hubs=["host:jump", "host:db"])
    assert [incident.origin for incident in desk.book.incidents().items] == ["host:ws-bob", "host:ws-ann"]


def test_a_slow_scan_or_spray_stays_whole_once_it_has_made_its_source_a_hub():
    scan, spray = Desk(), Desk()
    for n in range(40):
        scan.edge("evil", f"h{n}", n * 3 * HOUR, hubs=["evil"] * (n > 25))
        spray.logon(f"u{n}", "evil", f"h{n}", n * 3 * HOUR, failed=True, hubs=["host:evil"] * (n > 25))
    assert (scan.only().pattern, spray.only().pattern) == ("scan", "spraying")


def came_from(host, trail="entry", evidence=5.0):
    return {"neighbors": [Neighbor(f"host:{host}", "source", 0.7, "", trail)], "parts": {"path": evidence}}


def test_path_evidence_carries_a_path_across_a_hub_where_the_account_changes():
    def incidents(**evidence):
        desk = Desk()
        desk.logon("ann", "ws1", "files", 0, hubs=["host:files"])
        desk.logon("admin", "files", "db", 60, hubs=["host:files"], **evidence)
        return [incident.path for incident in desk.book.incidents().items]

    assert incidents(**came_from("ws1")) == [["host:ws1", "host:files", "host:db"]]
    assert len(incidents(**came_from("ws1", evidence=1.0))) == len(incidents(**came_from("ws2"))) == 2


def test_path_evidence_does_not_join_an_account_that_came_to_the_hub_by_its_own_alert_to_another():
    desk = Desk()
    for user in ("ann", "bob"):
        desk.logon(user, f"ws-{user}", "jump", 0, hubs=["host:jump"])
    desk.logon("ann", "jump", "db", 60, hubs=["host:jump"], **came_from("ws-bob"))
    assert desk.book.incidents().total == 2


def test_path_evidence_bridges_a_weekend_and_a_hop_that_did_not_alert():
    desk = Desk()
    desk.logon("ann", "a", "b", 0)
    desk.logon("ann", "c", "d", 70 * HOUR, **came_from("b", "previous"))
    desk.logon("ann", "d", "e", 71 * HOUR)
    assert desk.only().path == [f"host:{name}" for name in "abcde"]


def test_a_wide_scan_takes_in_a_later_hop_only_by_its_path_evidence():
    desk = Desk()
    for n in range(700):
        scan = desk.logon("ann", "a", f"h{n}", n)
    assert desk.logon("bob", "h698", "x", 800) != scan
    assert desk.logon("cy", "h699", "y", 800, **came_from("a")) == scan


def test_the_odd_logons_of_a_hosts_own_user_are_no_part_of_a_path_through_that_host():
    desk = Desk()
    owner = desk.logon("bob", "b", "wiki", -2 * HOUR, at_home=True)
    desk.logon("ann", "a", "b", 0)
    intrusion = desk.logon("ann", "b", "c", 60)
    assert desk.logon("bob", "b", "mail", 5 * HOUR, at_home=True, **came_from("a", evidence=3.3)) == owner
    assert desk.book.incident(intrusion).summary == "Lateral movement from a through b to c in 60 s, as ann."


def test_a_hosts_own_account_that_acts_oddly_just_after_an_odd_logon_there_is_the_next_hop():
    desk = Desk()
    desk.logon("ann", "a", "b", 0)
    desk.logon("bob", "b", "c", 600, at_home=True)
    assert desk.only().path == ["host:a", "host:b", "host:c"]


def test_plain_edges_are_one_path_across_a_hop_that_did_not_alert():
    desk, near = Desk(), [Neighbor("b", "u", 0.6, "", "entry"), Neighbor("a", "u", 0.5, "", "origin")]
    desk.edge("a", "b", 0)
    desk.edge("c", "d", 600, neighbors=near, parts={"path": 4.3})
    assert desk.only().summary == "Lateral movement from a through b and c to d in 10 min."


def test_a_scan_does_not_take_in_what_one_of_its_targets_does_days_later():
    desk = Desk()
    for n in range(30):
        scan = desk.logon("ann", "a", f"h{n}", n)
    assert desk.logon("cy", "h9", "y", 100 * HOUR, **came_from("a")) != scan
