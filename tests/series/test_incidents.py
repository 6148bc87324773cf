"""Which series are named, and how faults that overlap or spread become incidents."""

from datetime import UTC, datetime

import numpy as np
import pytest

from oddlink.alerting.incidents import AlertQuery
from oddlink.commands import AddMute, Freeze, RemoveMute, SetThreshold, SetVerdict
from oddlink.series.graphs import Graph
from oddlink.series.history import Scaling
from oddlink.series.localization import Localizer, Reading
from oddlink.series.scorer import SeriesScorer
from oddlink.settings import Threshold
from tests.series.cases import changed, scorer_for, shifted


def test_a_fault_during_a_long_alert_is_an_incident_of_its_own(scorer, calm):
    rows = shifted(shifted(calm[:230], 0, 5, start=50), 9, 20, start=200)
    results = scorer.score(rows.batch()).results()
    assert ["new-fault" in (results[row].flags or ()) for row in (190, 210)] == [False, True]
    assert sorted(incident.origin for incident in scorer.casebook.incidents().items) == ["m0", "m9"]


@pytest.mark.parametrize("size", [6, 60])
def test_faults_that_overlap_keep_their_own_incidents_whichever_is_worse(scorer, calm, size):
    rows, second = shifted(calm[:265], 0, 20, start=20), 9
    scorer.score(
        changed(rows, slice(120, 240), second, shifted(calm[:265], second, size).values[120:240, second]).batch()
    )
    found = {each.origin: each for each in scorer.casebook.incidents().items}
    assert (scorer.casebook.opened, sorted(found)) == (2, ["m0", f"m{second}"])
    assert found["m0"].last == rows.t[-1]
    assert found["m0"].summary.endswith(" h.")
    assert found[f"m{second}"].summary.startswith(f"series m{second} ")


def test_a_third_fault_is_not_taken_into_the_second(scorer, calm):
    rows = shifted(shifted(shifted(calm[:240], 0, 15, start=10), 5, 8, start=100), 9, 40, start=180)
    alerts = scorer.score(rows.batch()).alerts
    assert sorted(each.origin for each in scorer.casebook.incidents().items) == ["m0", "m5", "m9"]
    faulty = [{"m0", "m5", "m9"} & {each["name"] for each in alert.edge["series"]} for alert in alerts[-30:]]
    assert faulty == [{alert.source} for alert in alerts[-30:]]


def test_faults_that_begin_together_are_all_told_though_no_edge_joins_them(past, calm):
    scorer = scorer_for(past, topology=[("m0", "m1"), ("m8", "m9")])
    scorer.score(shifted(shifted(calm[:90], 0, 30, start=50), 9, 10, start=55).batch())
    (incident,) = scorer.casebook.incidents().items
    assert (incident.summary.endswith("; so did m9."), incident.path) == (True, ["m0", "m9"])


def test_a_cascade_is_one_incident_that_begins_with_its_first_series(scorer, calm):
    rows = calm[:260]
    for at, (column, size) in enumerate([(9, 10), (0, 20), (5, 40), (10, 60), (2, 80)]):
        rows = changed(rows, slice(None), column, shifted(calm[:260], column, size, 50 + 25 * at).values[:, column])
    scorer.score(rows.batch())
    (incident,) = scorer.casebook.incidents().items
    assert incident.path == ["m9", "m0", "m5", "m10", "m2"]
    assert incident.summary.startswith(f"series m9 diverged at {datetime.fromtimestamp(rows.t[50], UTC):%H:%M} UTC")


def test_a_brief_fault_stays_in_the_story_of_a_long_one(scorer, calm):
    rows = changed(shifted(calm[:240], 0, 30, 10), slice(30, 40), 9, shifted(calm[:240], 9, 20).values[30:40, 9])
    scorer.score(rows.batch())
    (incident,) = scorer.casebook.incidents().items
    assert incident.summary.endswith("; so did m9.")
    assert len(scorer.casebook.alerts(AlertQuery(node="m9")).items) >= 10


def test_a_fault_that_goes_on_after_its_verdict_keeps_out_of_another_incident(scorer, calm):
    rows = shifted(shifted(calm[:230], 0, 20, start=20), 9, 10, start=120)
    scorer.score(rows[:160].batch())
    scorer.apply(SetVerdict(1, "benign", 0.0))
    scorer.score(rows[160:].batch())
    assert {each.id: each.origin for each in scorer.casebook.incidents().items} == {1: "m0", 2: "m9", 3: "m0"}


@pytest.mark.parametrize("size", [7, 500])
def test_a_fault_does_not_reach_across_a_long_gap(scorer, calm, size):
    rows = shifted(shifted(calm[:330], 9, 10, start=300), 0, 30, start=20)
    rows = changed(rows, slice(50, None), 0, calm.values[50:330, 0])[np.r_[:50, 300:330]]
    for start in range(0, len(rows), size):
        scorer.score(rows[start : start + size].batch())
    assert {each.origin: each.first for each in scorer.casebook.incidents().items} == {
        "m0": calm.t[20],
        "m9": calm.t[300],
    }


def test_of_neighbors_that_are_as_close_the_one_that_parts_is_named():
    edges = Graph(np.array([[1, 2], [0, 2], [0, 1]]), np.array([[0.999, 0.9985], [0.999, 0.9], [0.9985, 0.9]]), 0)
    localizer = Localizer(list("abc"), ["relation"], edges, Scaling.fit(np.eye(3)))
    result = localizer.explain(3.0, True, Reading(np.array([[4.0, 0.5, 2.5]]), *np.zeros((3, 3))))
    assert [(each.node, each.witness) for each in result.neighbors] == [("c", False)]


def test_a_series_that_has_moved_is_named_beside_one_that_is_far_worse(scorer, calm):
    result = scorer.score(shifted(shifted(calm[:60], 4, 200, start=50), 5, 8, start=50).batch()).results()[55]
    assert [each.name for each in result.series] == ["m4", "m5"]
    assert [(each.node, each.witness) for each in result.neighbors] == [("m5", False)]


def test_a_muted_series_that_fails_during_a_long_alert_opens_no_incident(scorer, calm):
    scorer.apply(AddMute("m9", None, 2e9, "", 0))
    assert scorer.score(shifted(shifted(calm[:230], 0, 20, start=50), 9, 6, start=200).batch()).alert[200:].all()
    assert scorer.casebook.opened == 1


def test_a_muted_series_is_left_out_of_another_faults_story(scorer, calm):
    scorer.apply(AddMute("m9", None, 2e9, "", 0))
    scorer.score(shifted(shifted(calm[:90], 0, 60, start=50), 9, 10, start=50).batch())
    assert [each.path for each in scorer.casebook.incidents().items] == [["m0"]]


def test_a_sound_neighbor_is_named_as_a_witness_and_not_said_to_diverge(scorer, calm):
    (neighbor,) = scorer.score(shifted(calm[:60], 4, 30, start=50).batch()).results()[55].neighbors
    assert (neighbor.witness, neighbor.reason.endswith("seems sound")) == (True, True)
    assert scorer.casebook.incidents().items[0].summary.startswith("series m4 diverged")


@pytest.mark.parametrize("frozen", [False, True])
def test_a_wide_fault_stays_one_incident_whichever_series_leads(scorer, calm, frozen):
    scorer.apply(Freeze(frozen))
    rows = shifted(shifted(calm[:230], 0, 20, start=50), 9, 5, start=50)
    scorer.score(shifted(rows, 9, 20, start=200).batch())
    assert {alert.source for alert in scorer.casebook.alerts(AlertQuery(limit=1000)).items} >= {"m0", "m9"}
    assert scorer.casebook.incidents().total == 1


def test_a_muted_series_is_no_neighbor_of_a_fault(scorer, calm):
    scorer.apply(AddMute("m5", None, 2e9, "", 0))
    alerts = scorer.score(shifted(shifted(calm[:90], 4, 60, start=50), 5, 10, start=50).batch()).alerts
    (incident,) = scorer.casebook.incidents().items
    assert (incident.path, len(alerts)) == (["m4"], 40)
    assert not any("m5" in alert.edge["values"] for alert in alerts)


def test_a_muted_series_is_no_witness(bundle, scorer, calm):
    rows = shifted(calm[:60], 4, 30, start=50).batch()
    witness = SeriesScorer(bundle.state()).score(rows).alerts[0].target
    scorer.apply(AddMute(witness, None, 2e9, "", 0))
    alerts = scorer.score(rows).alerts
    assert (len(alerts), any(alert.target == witness for alert in alerts)) == (10, False)


def test_a_muted_fault_makes_no_other_series_alert(scorer, calm):
    for command in (AddMute("m4", None, 2e9, "", 0), Freeze(frozen=True)):
        scorer.apply(command)
    assert scorer.score(shifted(calm, 4, 30, start=50).batch()).alert.sum() <= 1


def test_an_incidents_origin_is_not_among_its_neighbors(scorer, calm):
    scorer.score(shifted(shifted(calm[:90], 4, 10, start=50), 5, 30, start=60).batch())
    (incident,) = scorer.casebook.incidents().items
    assert (incident.origin, "m4" in [each.node for each in incident.neighbors]) == ("m4", False)


def test_healthy_rows_that_are_filled_in_during_a_fault_neither_alert_nor_split_it(scorer, calm):
    rows = shifted(calm[:300], 4, 30, start=240)
    scores = scorer.score(rows[np.r_[:50, 150:260, 50:150, 260:300]].batch())
    assert not scores.alert[160:260].any()
    assert [(each.first, each.alert_count) for each in scorer.casebook.incidents().items] == [(rows.t[240], 60)]


def test_a_dry_run_carries_on_from_a_fault_only_at_its_time(scorer, calm):
    scorer.score(shifted(calm[:100], 4, 30, start=80).batch())
    assert scorer.score(calm[100:101].batch(), learn=False).alert.all()
    near, further = scorer.score(calm[[101, 103]].batch(), learn=False).deviations[:, 4]
    assert further < near / 2
    assert not scorer.score(calm[np.r_[:70, 117:300]].batch(), learn=False).alert.any()


def test_a_slight_fault_beside_a_muted_one_alerts_as_if_that_were_missing(bundle, scorer, later):
    scorer.apply(AddMute("m2", None, 2e9, "", 0))
    muted = scorer.score(shifted(later, 2, 30, start=380).batch()).alert[400:550].sum()
    missing = SeriesScorer(bundle.state()).score(changed(later, slice(380, None), 2, np.nan).batch()).alert[400:550]
    assert muted == pytest.approx(missing.sum(), rel=0.15)
    assert muted > 30


def test_the_return_of_a_muted_series_from_a_lasting_change_makes_no_other_alert(scorer, calm):
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    rows = changed(calm[:700], slice(50, 500), 4, 0.1 * calm.values[50:500, 4])
    assert not scorer.score(rows.batch()).alert.any()


def test_a_marginal_fault_is_not_hidden_by_a_muted_one_elsewhere(bundle, scorer, calm):
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    rows = shifted(calm[:200], 9, 0.7, start=100)
    missing = SeriesScorer(bundle.state()).score(changed(rows, slice(50, None), 4, np.nan).batch()).alert.sum()
    assert scorer.score(shifted(rows, 4, 30, start=50).batch()).alert.sum() >= 0.85 * missing > 20


def test_an_alert_beside_a_muted_fault_has_its_own_score_and_the_row_keeps_the_whole(bundle, scorer, calm):
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    slight = shifted(calm[:150], 9, 2, start=100)
    rows = shifted(slight, 4, 100, start=50).batch()
    scores, alone = scorer.score(rows), SeriesScorer(bundle.state()).score(slight.batch())
    assert scores.alerts[-1].score == pytest.approx(alone.score[-1], rel=0.15)
    unmuted = SeriesScorer(bundle.state()).score(rows).score
    assert [each.score for each in scores.results()] == unmuted.tolist()
    assert unmuted[-1] > 2 * alone.score[-1]


@pytest.mark.parametrize(("over", "alerts"), [(True, 0), (False, 40)])
def test_a_fault_that_ended_under_a_mute_does_not_alert_as_it_fades_after_it(scorer, calm, over, alerts):
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    rows = shifted(calm[:141], 4, 30, start=50)
    rows = changed(rows, slice(100, None), 4, calm.values[100:141, 4]) if over else rows
    scorer.score(rows[:101].batch())
    scorer.apply(RemoveMute(1))
    assert scorer.score(rows[101:].batch()).alert.sum() == alerts


def test_two_series_that_part_within_their_bands_alert_as_soon_as_their_mutes_end(scorer, later):
    for name in ("m0", "m1"):
        scorer.apply(AddMute(name, None, 2e9, "", 0))
    assert scorer.score(later[:530].batch()).raised["muted"][-10:].all()
    for mute in (1, 2):
        scorer.apply(RemoveMute(mute))
    assert scorer.score(later[530:540].batch()).alert.all()


@pytest.mark.parametrize("size", [30, 100_000])
def test_the_last_values_of_a_series_that_fails_and_vanishes_get_no_other_blamed(scorer, calm, size):
    scores = scorer.score(changed(shifted(calm[:120], 4, size, start=50), slice(55, None), 4, np.nan).batch())
    assert [alert.source for alert in scores.alerts] == ["m4"] * 5
    assert (scores.score[55:] < scorer.describe().threshold).all()
    assert not scores.raised["muted"].any()


def test_a_fault_alerts_beside_a_series_that_has_just_failed_and_vanished(scorer, calm):
    rows = changed(shifted(shifted(calm[:90], 4, 30, start=50), 5, 5, start=57), slice(55, None), 4, np.nan)
    assert [alert.source for alert in scorer.score(rows.batch()).alerts] == ["m4"] * 5 + ["m5"] * 33


def test_a_summary_goes_by_the_times_of_its_alerts_and_not_by_their_order(scorer, calm):
    rows = shifted(calm[:60], 4, 30, start=50)
    scorer.score(rows[np.r_[:50, 59:49:-1]].batch())
    (incident,) = scorer.casebook.incidents().items
    assert incident.summary.endswith(f"at {datetime.fromtimestamp(rows.t[50], UTC):%H:%M} UTC, for 10 rows.")


def test_a_healthy_series_that_is_missing_leaves_the_scores_of_a_fault_as_they_are(bundle, scorer, calm):
    rows = changed(shifted(calm[:90], 4, 5, start=50), slice(55, None), 5, np.nan).batch()
    silent = SeriesScorer(bundle.state())
    for each, level in ((scorer, 3), (silent, 1000)):
        each.apply(SetThreshold(Threshold("fixed", level)))
        each.apply(Freeze(True))
    scores = scorer.score(rows)
    assert scores.alert[52:].all()
    np.testing.assert_array_equal(scores.score, silent.score(rows).score)


def test_a_series_that_fails_vanishes_and_returns_healthy_raises_no_more_alerts(scorer, calm):
    rows = changed(changed(calm[:200], slice(50, 60), 4, -1e3), slice(60, 130), 4, np.nan)
    assert np.flatnonzero(scorer.score(rows.batch()).alert).tolist() == list(range(50, 60))


def test_a_series_that_is_seldom_sent_still_builds_up_its_deviation(scorer, calm):
    rows = changed(shifted(calm[:201], 4, 10, start=100), np.arange(201) % 20 > 0, 4, np.nan)
    deviations = scorer.score(rows.batch()).deviations[:, 4]
    assert deviations[200] > 1.8 * deviations[100]


def test_a_wide_fault_keeps_its_alerts_when_one_of_its_series_goes_missing(bundle, scorer, calm):
    rows = changed(calm[:80], slice(50, None), slice(4, 8), calm.values[50:80, 4:8] + 4 * calm.values[:, 4:8].std(0))
    rows, silent = changed(rows, slice(55, None), 4, np.nan).batch(), SeriesScorer(bundle.state())
    for each, level in ((scorer, 3), (silent, 1000)):
        each.apply(SetThreshold(Threshold("fixed", level)))
        each.apply(Freeze(True))
    np.testing.assert_array_equal(scorer.score(rows).score, silent.score(rows).score)


def test_a_fault_beside_that_of_a_slow_sender_is_an_incident_of_its_own(scorer, calm):
    rows = shifted(shifted(calm[:200], 0, 50, start=50), 9, 6, start=151)
    scorer.score(changed(rows, np.arange(200) % 5 > 0, 0, np.nan).batch())
    assert sorted(each.origin for each in scorer.casebook.incidents().items) == ["m0", "m9"]
