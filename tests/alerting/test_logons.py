"""Attacks among logons, and the troubles of real feeds that must not look like one."""

import numpy as np
import polars as pl
import pytest

from oddlink.bundle import Bundle
from oddlink.commands import SetVerdict
from oddlink.events.frames import batch_of
from oddlink.scorer import GraphScorer
from oddlink.synthetic.company.simulation import CAMPAIGNS, midnight, simulate
from oddlink.training.train import train
from tests.conftest import QUICK

HOUR, DAY = 3_600, 86_400


def spray(source, count, start):
    users = [f"{source}-{number}" for number in range(count)]
    rest = {"source": source, "destination": f"gate-{source}", "outcome": "failure"}
    return pl.DataFrame({"time": start + np.arange(count, dtype=float), "user": users, **rest})


@pytest.mark.parametrize("campaign", CAMPAIGNS)
def test_each_kind_of_campaign_alerts(logons, campaign):
    frame = simulate(users=60, days=14, seed=0, attacks=[campaign], campaigns=1, attacks_from=9)
    live = frame.filter(pl.col("time") >= midnight(9))
    assert logons.score_frame(live).filter(live["label"] == 1)["alert"].any()


def test_attacks_do_not_blind_the_graph_to_the_next(logons):
    now = logons.describe().time
    alerts = [logons.score_frame(spray(f"h{n}", 8000 if n == 7 else 60, now))["alert"].sum() for n in range(12)]
    assert min(alerts) >= 60 / 2


def test_the_success_that_ends_a_brute_force_alerts(logons, logon_history):
    usual = logon_history.filter(pl.col("user").str.starts_with("u"), outcome="success").tail(1).drop("id")
    tries = pl.concat([usual] * 201).with_columns(
        time=logons.describe().time + pl.int_range(201), outcome=pl.Series(["failure"] * 200 + ["success"])
    )
    assert logons.score_frame(tries)["alert"][-1]


def routine_logons(history, count):
    """The commonest logon over the network of each of so many people, each from a workstation of their own."""
    usual = history.filter(pl.col("user").str.starts_with("u"), pl.col("source").str.starts_with("ws-"))
    usual = usual.filter(outcome="success", logon_type="network", auth="kerberos")
    usual = usual.group_by("user", "source", "destination", "outcome", "auth", "logon_type").len()
    usual = usual.sort("len", "user", "destination", descending=True).unique("user", keep="first", maintain_order=True)
    return usual.drop("len").head(count).to_dicts()


def test_an_account_that_acts_from_a_host_it_never_entered_is_odder_than_one_that_sat_down_there(logons, logon_history):
    (guest, owner), now = routine_logons(logon_history, 2), logons.describe().time
    use = batch_of(pl.DataFrame([guest | {"source": owner["source"], "time": now + 120}]))
    stolen = logons.score(use, learn=False).results()[0]
    at_console = {"source": owner["source"], "destination": owner["source"], "logon_type": "interactive"}
    logons.score_frame(pl.DataFrame([guest | at_console | {"time": now + 60}]))
    assert stolen.alert
    assert logons.score(use, learn=False).score[0] < stolen.score - 0.5


def test_a_hop_names_where_its_account_came_from_though_that_logon_was_routine(logons, logon_history):
    (usual, other), now = routine_logons(logon_history, 2), logons.describe().time
    onward = {"source": usual["destination"], "destination": other["source"], "time": now + 660}
    first, hop = logons.score(batch_of(pl.DataFrame([usual | {"time": now + 60}, usual | onward]))).results()
    assert (first.alert, hop.alert) == (False, True)
    assert hop.neighbors[0].node == f"host:{usual['source']}"
    assert (
        hop.neighbors[0].reason == f"is where user:{usual['user']} came from to host:{onward['source']}, 10 min earlier"
    )


def test_an_old_password_that_a_client_retries_is_quiet_and_guesses_at_that_pace_are_not(logons, logon_history):
    stale, guessed, attacker = routine_logons(logon_history, 3)
    times = logons.describe().time + 120.0 * np.arange(60)
    tries = [
        logon | {"time": time, "outcome": "failure"}
        for time in times
        for logon in (stale, guessed | {"source": attacker["source"]})
    ]
    alerts = logons.score_frame(pl.DataFrame(tries))["alert"]
    assert not alerts[::2].any()
    assert alerts[21::2].all()


def test_a_spray_from_one_address_does_not_make_others_slips_alert_and_one_from_many_alerts(logons):
    now, gate = logons.describe().time, pl.lit("vpn-01")
    logons.score_frame(spray("outside", 500, now).with_columns(destination=gate))
    assert not logons.score_frame(spray("hotel", 1, now + 500).with_columns(destination=gate))["alert"][0]
    many = spray("botnet", 500, now + 501).with_columns(source="user", destination=gate)
    assert logons.score_frame(many)["alert"][-100:].all()


def test_the_success_that_ends_slow_retries_from_the_own_machine_alerts(logons, logon_history):
    (usual,), now = routine_logons(logon_history, 1), logons.describe().time
    tries = [usual | {"time": now + 60 * n, "outcome": "failure" if n < 300 else "success"} for n in range(301)]
    assert logons.score_frame(pl.DataFrame(tries))["alert"].arg_true().to_list() == [300]


def test_quick_guesses_alert_even_from_the_own_machine(logons, logon_history):
    (usual,), now = routine_logons(logon_history, 1), logons.describe().time
    tries = [usual | {"time": now + 2 * n, "outcome": "failure"} for n in range(100)]
    assert logons.score_frame(pl.DataFrame(tries))["alert"][-30:].all()


def test_the_internets_daily_guessing_is_quiet_and_hides_no_attack(company):
    def guesses(source, user, start, count):
        return spray(source, count, start).with_columns(user=pl.lit(user), destination=pl.lit("vpn-01"))

    normal = company.filter(label=0).select("time", "user", "source", "destination", "outcome")
    bots = [guesses(f"bot-{n}", f"guest-{n % 7}", midnight(0) + n * HOUR, 5 + n % 4 * 20) for n in range(14 * 24)]
    noisy = pl.concat([normal, *bots]).sort("time")
    graph = GraphScorer(train(noisy.filter(pl.col("time") < midnight(9)), options=QUICK).state())
    live = noisy.filter(pl.col("time") >= midnight(9))
    assert graph.score_frame(live).filter(live["source"].str.starts_with("bot"))["alert"].mean() < 0.005

    (guest, owner), now = routine_logons(company.filter(label=0), 2), graph.describe().time
    assert graph.score_frame(guesses("targeted", guest["user"], now, 40))["alert"][-10:].all()
    lucky = guesses("lucky", "guest-0", now + 100, 41).with_columns(outcome=pl.Series(["failure"] * 40 + ["success"]))
    assert graph.score_frame(lucky)["alert"][-1]
    stolen = {name: guest[name] for name in ("user", "destination", "outcome")}
    assert graph.score_frame(pl.DataFrame([stolen | {"source": owner["source"], "time": now + 200}]))["alert"][0]


def test_a_blatant_logon_alerts_for_days_however_often_it_repeats(logons, logon_history, logon_stream):
    guest, owner, third = routine_logons(logon_history, 3)
    odd = guest | {"source": owner["source"], "destination": third["source"], "auth": "ntlm", "label": 1}
    repeats = pl.DataFrame([odd | {"time": midnight(9) + 600.0 * n} for n in range(3 * 144)])
    stream = pl.concat([logon_stream.filter(label=0), repeats], how="diagonal_relaxed").sort("time")
    assert logons.score_frame(stream).filter(stream["label"] == 1)["alert"].all()


@pytest.mark.parametrize("accounts", [1, 60], ids=["brute force", "spray"])
def test_guesses_that_come_every_night_never_settle(logons, logon_history, accounts):
    people, now = routine_logons(logon_history, accounts), logons.describe().time
    for night in range(12):
        guess = {"source": people[0]["source"], "destination": "vault", "outcome": "failure"}
        tries = [people[n % len(people)] | guess | {"time": now + night * DAY + 2 * n} for n in range(200)]
        assert logons.score_frame(pl.DataFrame(tries))["alert"][-100:].all()


def test_a_benign_verdict_excuses_failures_only_if_its_incident_had_them(logons, logon_history):
    (guest, owner), now = routine_logons(logon_history, 2), logons.describe().time
    odd = guest | {"source": owner["source"]}

    def alerts_until_judged(start, count, outcome):
        tries = pl.DataFrame([odd | {"time": now + start + n, "outcome": outcome} for n in range(count)])
        alert = logons.score_frame(tries, record=True)["alert"][-1]
        for incident in logons.casebook.incidents().items:
            logons.apply(SetVerdict(incident.id, "benign", 0.0))
        return alert

    assert alerts_until_judged(60, 1, "success")
    assert not alerts_until_judged(120, 1, "success")
    assert alerts_until_judged(180, 300, "failure")
    assert not alerts_until_judged(600, 300, "failure")


@pytest.mark.parametrize("start", [0.0, 2.67, 4.67], ids=["Monday", "Wednesday at four", "Friday at four"])
def test_a_cold_start_keeps_to_the_budget_on_each_day(start):
    company = simulate(users=300, days=12, seed=7, attacks=False).filter(pl.col("time") >= midnight(0) + start * DAY)
    cold = GraphScorer.cold()
    cold.score_frame(company, record=True)
    days = [int(incident.first // DAY) for incident in cold.casebook.incidents().items]
    assert np.unique_counts(days).counts.max(initial=0) <= 10


def test_a_cold_start_on_a_busy_feed_whose_times_begin_at_zero_is_quiet():
    random = np.random.default_rng(0)
    people = random.zipf(1.3, 6000) % 500
    servers = (people + random.zipf(1.6, 6000)) % 60
    names = {"user": ("u", people), "source": ("pc", people), "destination": ("server", servers)}
    feed = pl.DataFrame({end: [f"{prefix}{n}" for n in numbers] for end, (prefix, numbers) in names.items()})
    feed = feed.with_columns(time=pl.int_range(6000) / 20, outcome=pl.lit("success"))
    assert GraphScorer.cold().score_frame(feed)["alert"].mean() < 0.002


def test_a_spray_alerts_in_a_graph_that_has_seen_nothing_else():
    assert GraphScorer.cold().score_frame(spray("outside", 200, 1e9))["alert"][-100:].all()


def test_a_cold_start_and_a_new_feed_raise_no_flood(logon_history, logons):
    cold = GraphScorer.cold()
    assert cold.score_frame(logon_history, record=True)["alert"].mean() < 0.01
    assert cold.casebook.opened <= 10 * 9  # the budget, for nine days
    renamed = logon_history.with_columns(pl.col("user", "source", "destination") + "-new", pl.col("time") + 9 * DAY)
    people = logons.score_frame(renamed, record=True).filter(renamed["user"].str.starts_with("u"))
    assert people["alert"].mean() < 0.01  # a new service account that reaches every server does look like a scan
    assert logons.casebook.opened <= 10 * 9


def test_plain_edges_in_a_graph_of_logons_are_flagged_warming(logons, edge_stream):
    assert "warming" in logons.score(batch_of(edge_stream.head(1)), explain="all").results(explain="all")[0].flags


def test_a_failure_does_not_make_its_pairs_known(logons):
    failures = spray("outside", 1, logons.describe().time)
    logons.score_frame(pl.concat([failures] * 3))
    success = logons.score(batch_of(failures.with_columns(outcome=pl.lit("success"))), explain="all")
    assert "new-pair" in success.results(explain="all")[0].flags


def test_a_logon_is_one_row_of_three_edges_and_an_absent_end_drops_two():
    graph, logon = GraphScorer.cold(), {"time": 1.0, "user": "alice", "destination": "db", "outcome": "success"}
    graph.score_frame(pl.DataFrame([logon | {"source": None}]))
    assert (graph.describe().edges, graph.describe().nodes, graph.describe().pairs) == (1, 2, 1)
    graph.score_frame(pl.DataFrame([logon | {"source": "ws"}]))
    assert (graph.describe().edges, graph.describe().nodes, graph.describe().pairs) == (2, 3, 3)
    assert {(peer.node, peer.relation) for peer in graph.node("user:alice").neighbors} == {
        ("host:db", "user-destination"),
        ("host:ws", "user-source"),
    }


def backlog(frame, time):
    """Half of the hosts are cut off for two hours of a working day, and then send what they kept."""
    start = frame[time][0] + 9 * HOUR
    held = pl.col(time).is_between(start, start + 2 * HOUR) & (pl.int_range(pl.len()) % 2 == 0)
    return frame.sort(pl.when(held).then(start + 2 * HOUR).otherwise(pl.col(time)), maintain_order=True)


def wrong_clock(hours):
    def shifted(frame, time):
        source = "source" if time == "time" else "u"
        busiest = frame[source].mode().sort()[0]
        return frame.with_columns(pl.col(time) + hours * HOUR * pl.col(source).eq_missing(busiest))

    return shifted


def outage(frame, time):
    return frame.with_columns(pl.col(time) + 3 * DAY)


def one_stamp_years_ahead(frame, time):
    return frame.with_columns(pl.col(time) + 1e9 * (pl.int_range(pl.len()) == 100))


TROUBLES = [backlog, wrong_clock(20), wrong_clock(-5), outage, one_stamp_years_ahead]
NAMES = ["backlog", "fast-clock", "slow-clock", "outage", "one-stamp"]


@pytest.mark.parametrize("trouble", TROUBLES, ids=NAMES)
@pytest.mark.parametrize("time", ["time", "t"], ids=["logons", "edges"])
def test_a_troubled_feed_raises_no_storm(logon_bundle, logon_stream, edge_bundle, edge_stream, time, trouble):
    bundle, normal = logon_bundle, logon_stream.filter(label=0)
    if time == "t":
        bundle, normal = edge_bundle, edge_stream.filter(pl.col("u") != "stranger")
    calm, troubled = (
        GraphScorer(Bundle.load(bundle).state()).score_frame(frame)["alert"].sum()
        for frame in (normal, trouble(normal, time))
    )
    assert troubled <= calm + 10


def test_one_stamp_far_ahead_is_flagged_and_does_not_move_the_clock(graph, edge_stream):
    results = graph.score(batch_of(one_stamp_years_ahead(edge_stream.head(102), "t")), explain="all").results(
        explain="all"
    )
    assert "ahead" in results[100].flags
    assert "late" not in results[101].flags
    assert graph.describe().time == edge_stream["t"][101]
