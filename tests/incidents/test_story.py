import polars as pl

from oddlink.alerting.result import Neighbor
from oddlink.bundle import Bundle
from oddlink.commands import AddMute, SetThreshold
from oddlink.scorer import GraphScorer
from oddlink.settings import Threshold
from tests.incidents.alerts import Desk, alert


def told(desk):
    incident = desk.only()
    return incident.pattern, incident.summary


def test_lateral_movement_names_the_change_of_account():
    desk = Desk()
    desk.logon("ann", "ws1", "files", 0)
    desk.logon("admin", "files", "db", 240)
    assert told(desk) == (
        "lateral-movement",
        "Lateral movement from ws1 through files to db in 4 min, changing account from ann to admin on files.",
    )


def test_spraying_names_the_account_that_got_in_however_late():
    desk = Desk()
    for n in range(300):
        desk.logon(f"u{n}", "evil", "dc", n, failed=True, hubs=["host:dc"])
    desk.logon("u7", "evil", "dc", 300, hubs=["host:dc"])
    assert told(desk) == (
        "spraying",
        "Password spraying from evil: at least 300 accounts failed to log on to dc in 5 min, and u7 got in.",
    )
    assert 300 in desk.only().alerts


def test_brute_force_is_many_failures_on_few_accounts():
    desk = Desk()
    for n in range(40):
        desk.logon("root", "evil", "db", n, failed=True)
    assert told(desk) == ("brute-force", "Brute force from evil: at least 40 failed logons as root to db in 39 s.")


def test_an_account_that_stands_in_for_a_missing_end_is_not_called_a_host():
    desk = Desk()
    for n in range(6):
        desk.edge("host:evil", f"user:u{n}", n, account=f"user:u{n}", failed=True)
    assert told(desk) == ("spraying", "Password spraying from evil: at least 6 accounts failed to log on in 5 s.")


def test_a_scan_is_one_source_and_many_targets():
    desk = Desk()
    for n in range(30):
        desk.logon("ann", "ws1", f"h{n}", n, failed=n % 3 > 0)
    assert told(desk) == ("scan", "Scan: ws1 tried 30 hosts as ann in 29 s.")


def test_one_late_step_by_a_scanned_host_does_not_make_a_scan_lateral_movement():
    def after_a_scan(user, seconds):
        desk = Desk()
        for n in range(25):
            desk.logon("ann", "ws1", f"h{n}", n)
        desk.logon(user, "h7", "db", seconds)
        return told(desk)

    assert after_a_scan("bob", 7300) == ("scan", "Scan: ws1 tried 25 targets; 2 h later one of them, h7, reached db.")
    assert after_a_scan("bob", 300)[0] == after_a_scan("ann", 7300)[0] == "lateral-movement"


def test_an_account_in_several_new_places_may_be_stolen():
    desk = Desk()
    for n in range(3):
        desk.logon("ann", "kiosk", f"h{n}", n * 300, flags=["new-pair"])
    assert told(desk) == (
        "account-misuse",
        "Possibly a stolen account: ann logged on to 3 hosts from kiosk for the first time (3 alerts in 10 min).",
    )


def test_a_burst_and_a_lone_edge_claim_no_attack():
    burst, lone = Desk(), Desk()
    burst.edge("a", "b", kind="burst")
    lone.edge("a", "b", kind="t")
    assert told(burst) == ("burst", "Burst: a reached b far more often than usual.")
    assert told(lone) == ("unusual", "Unusual edge: a reached b at an unusual time.")


def test_a_reply_is_not_lateral_movement():
    desk = Desk()
    desk.edge("a", "b", 0)
    desk.edge("b", "a", 5)
    assert desk.only().pattern == "unusual"


def test_series_diverge_with_their_neighbors():
    desk = Desk()
    neighbors = [Neighbor(name, "u", weight, "") for name, weight in [("7", 0.9), ("8", 0.5), ("9", 0.4), ("1", 0.01)]]
    desk.edge("34", "7", kind="series", neighbors=neighbors)
    assert told(desk) == ("divergence", "series 34 and its three neighbors diverged at 02:14 UTC.")
    assert desk.only().path == ["34", "7", "8", "9"]


def test_a_few_alerts_are_not_said_to_last_for_all_the_rows_between():
    desk = Desk()
    for row in (0, 1, 50):
        desk.book.file(alert(row, "a", "a", 60 * row, kind="series"))
    assert told(desk)[1] == "series a diverged at 02:14 UTC, with 3 alerts in 50 min."


def test_movement_after_spraying_tells_both():
    desk = Desk()
    for n in range(30):
        desk.logon(f"u{n}", "evil", "vpn", n, failed=True)
    desk.logon("u7", "evil", "vpn", 40)
    desk.logon("u7", "vpn", "db", 60)
    assert told(desk)[1] == (
        "Lateral movement from evil through vpn to db in 60 s, as u7, with 30 accounts sprayed, and u7 got in."
    )


def test_a_success_at_a_host_that_refused_nothing_is_no_break_in():
    desk = Desk()
    for n in range(200):
        desk.logon("ann", "pc", "vault", n, failed=True)
    desk.logon("ann", "pc", "mail", 9 * 3600)
    assert told(desk)[1] == (
        "Brute force from pc: at least 200 failed logons as ann to vault in 3 min; ann also logged on to mail."
    )


def test_a_few_hosts_in_a_working_day_are_no_scan_and_a_slip_at_the_keyboard_is_no_brute_force():
    day, slip = Desk(), Desk()
    for n in range(6):
        day.logon("ann", "ws1", f"h{n}", n * 3600)
    slip.logon("annn", "ws1", "ws1", failed=True)
    assert day.only().pattern == "unusual"
    assert told(slip) == ("unusual", "Unusual failure: annn failed to log on to ws1.")


def test_the_origin_lies_behind_hops_that_did_not_alert_but_not_behind_a_chance_visit():
    def path(*neighbors, evidence=5.0):
        desk = Desk()
        near = [Neighbor(f"host:{node}", "source", weight, "", trail) for node, weight, trail in neighbors]
        desk.logon("root", "c", "d", neighbors=near, parts={"path": evidence})
        return "".join(node[-1] for node in desk.only().path)

    entry, origin = ("b", 0.5, "entry"), ("a", 0.4, "origin")
    assert path(entry, origin) == "abcd"
    assert path(("x", 0.6, None), entry) == "bcd"
    assert path(("p", 0.6, "previous"), entry, origin) == path(("p", 0.3, "previous"), evidence=0.0) == "pcd"
    assert path(entry, origin, evidence=2.0) == path(("x", 0.1, "entry")) == "cd"


def test_the_scorers_own_reasons_lead_back_to_a_hop_whose_alert_was_withheld(logon_bundle, start):
    scorer = GraphScorer(Bundle.load(logon_bundle).state())
    scorer.apply(SetThreshold(Threshold("fixed", 1.0)))
    scorer.apply(AddMute("host:first", None, start + 3600, "", start))
    hops = {"user": ["one", "two"], "source": ["first", "second"], "destination": ["second", "third"]}
    scorer.score_frame(pl.DataFrame({"time": [start, start + 60], **hops, "outcome": "success"}), record=True)
    (incident,) = scorer.casebook.incidents().items
    assert (incident.alert_count, incident.path) == (1, ["host:first", "host:second", "host:third"])
    assert incident.summary.endswith("; the trail leads back to first.")


def test_a_flood_names_the_source_that_raised_most_of_it():
    desk = Desk()
    for n in range(100):
        desk.edge(f"user{n}" if n % 10 == 9 else "bot", "web", n)
    assert told(desk) == ("flood", "Flood: bot raised 90 alerts on web in 99 s, and others 10.")


def test_a_server_a_minute_is_a_stolen_account_and_no_scan():
    desk = Desk()
    for n in range(9):
        desk.logon("ann", "kiosk", f"h{n}", n * 60, flags=["new-pair"])
    assert desk.only().pattern == "account-misuse"
