"""Several senders, each with its own series, get what one would get that sent whole rows."""

import numpy as np
import polars as pl
import pytest

from oddlink.bundle import Bundle
from oddlink.commands import AddMute, JudgeWaiting
from oddlink.series.history import History
from oddlink.series.scorer import SeriesScorer
from oddlink.series.train import train
from tests.series.cases import changed, frame_of, in_parts, oddlink, shifted, written

ROWS, SENDERS = 400, 4
RANDOM = np.random.default_rng(0).random((ROWS, SENDERS))
DELAYS = {
    "in turn": 0.0,
    "in any order": RANDOM,
    "across steps": 2 * RANDOM,
    "one always behind": np.array([0, 0, 3.5, 0]),
    "one in bulk": np.outer(9 - np.arange(ROWS) % 10, [0, 1, 0, 0]) * 0.999,
}


@pytest.fixture(scope="module")
def faults(calm):
    """One flaps, and a second comes and goes."""
    rows, flaps = calm[:ROWS], [row for row in range(100, 220) if row % 20 < 3]
    rows = changed(rows, flaps, 4, shifted(rows, 4, 4).values[flaps, 4])
    return changed(rows, slice(310, 340), 11, shifted(rows, 11, 4).values[310:340, 11])


def told(scorer):
    return [(each.summary, each.path, each.alert_count) for each in scorer.casebook.incidents().items]


def check_same(bundle, rows, delays):
    """Both sets first get the same 60 steps in parts, which show them their senders."""
    whole, parted, delays = SeriesScorer(bundle.state()), SeriesScorer(bundle.state()), delays + 0 * RANDOM
    for scorer in (whole, parted):
        scorer.score(in_parts(rows[:60], SENDERS, delays[:60]).batch())
    expected = whole.score(rows[60:].batch()).alerts
    assert parted.score(in_parts(rows[60:], SENDERS, delays[60:]).batch()).alerts == expected
    assert told(parted) == told(whole)
    assert sorted(path[0] for _, path, _ in told(parted)) == ["m11", "m4"]
    assert parted.describe().rows < ROWS + 20


@pytest.mark.parametrize("delays", DELAYS.values(), ids=DELAYS)
def test_parts_raise_the_alerts_and_incidents_of_whole_rows(bundle, faults, delays):
    check_same(bundle, faults, delays)


def test_senders_that_skip_steps_or_die_count_as_missing_values(bundle, faults):
    absent = RANDOM < 0.05
    absent[90:, 0] = True
    check_same(bundle, changed(faults, *np.nonzero(absent.repeat(3, axis=1)), np.nan), 0.0)


def test_the_last_part_answers_for_its_step(scorer, faults):
    results = scorer.score(in_parts(faults[:102], SENDERS).batch()).results()[-SENDERS:]
    assert [(each.flags, each.alert) for each in results] == [(["partial"], False)] * 3 + [(None, True)]
    assert results[0].score < 3 < results[1].score
    assert results[-1].series[0].name == "m4"


def test_a_sender_that_dies_delays_three_steps_by_one_row(scorer, faults):
    rows = changed(shifted(faults[:105], 4, 4, start=103), slice(100, None), slice(9, None), np.nan)
    results = scorer.score(in_parts(rows, SENDERS).batch()).results()[-15:]
    assert [row for row, each in enumerate(results) if each.alert] == [3, 6, 9, 11, 14]
    assert results[3].flags == ["missing", "other-time"]
    assert scorer.casebook.alert(results[3].alert_id).t == faults.t[100]


def test_the_first_step_in_parts_counts_as_a_few_rows_however_many_send_it(scorer, calm):
    scorer.score(in_parts(calm[:10], 12).batch())
    assert scorer.describe().rows == 11


def test_a_lone_senders_row_never_waits(scorer, faults):
    rows = changed(faults[:103], [90, 91, 92, 100, 101], 0, np.nan)[np.r_[:90, 91, 92, 90, 93:103]]
    rows.values[92, 0] = faults.values[90, 0]
    scores = scorer.score(rows.batch())
    assert not scores.raised["partial"].any()
    assert scores.alert[100:].all()


def test_senders_with_wrong_clocks_leave_the_others_as_if_they_were_dead(bundle, scorer, faults):
    parts, wrong = in_parts(faults[:150], 6), np.isin(np.arange(900) % 6, [3, 4])
    parts.t[wrong] += 86_400
    scores, without = scorer.score(parts.batch()), SeriesScorer(bundle.state()).score(parts[~wrong].batch())
    last = slice(4 * 100 + 3, None, 4)
    assert without.alert[last].sum() >= 9
    assert not scores.raised["partial"][~wrong][last].any()
    np.testing.assert_allclose(scores.score[~wrong][last], without.score[last], atol=0.05)


def test_a_lone_senders_hole_that_is_filled_within_the_step_makes_no_row_wait(scorer, calm):
    rows = changed(calm[np.r_[:11, 10:20]], [10, 15], 0, np.nan)
    assert not scorer.score(rows.batch()).raised["partial"].any()


def test_a_value_that_another_replaces_while_its_step_waits_is_judged(scorer, calm):
    spike = in_parts(shifted(calm[:31], 0, 30, start=30), SENDERS)[-SENDERS:][:1]
    scorer.score(in_parts(calm[:30], SENDERS).batch())
    assert not scorer.score(spike.batch()).alert.any()
    (alert,) = scorer.score(in_parts(calm[30:31], SENDERS).batch()).alerts
    assert alert.edge["values"]["m0"] == spike.values[0, 0]


def test_series_that_part_during_an_outage_alert_once_the_senders_have_caught_up(bundle, scorer, later):
    delays = np.zeros((560, 12))
    delays[480:540] = 60 - np.arange(60)[:, None] + np.arange(12) / 100
    expected = SeriesScorer(bundle.state()).score(later[:540].batch()).alert[480:].sum()
    alerts = scorer.score(in_parts(later[:560], 12, delays).batch()).alerts
    found = [alert.t for alert in alerts if later.t[480] <= alert.t < later.t[540]]
    assert len(set(found)) > 0.8 * expected > 20
    assert len(found) < 1.2 * expected


def test_rows_that_are_filled_in_between_the_present_ones_leave_their_scores_alone(bundle, scorer, calm):
    rows, ahead = shifted(calm[:300], 4, 1, start=260), np.r_[:50, 100:250]
    present = SeriesScorer(bundle.state()).score(rows[np.r_[ahead, 250:300]].batch()).score[-50:]
    mixed = scorer.score(rows[np.r_[ahead, np.c_[50:100, 250:300].ravel()]].batch()).score[-99::2]
    assert present.max() > 3
    np.testing.assert_array_equal(mixed, present)


def test_the_set_goes_back_with_a_sender_whose_times_stay_behind(scorer, calm):
    scorer.score(calm[np.r_[1000:1010, :130]].batch())
    before = scorer.describe().drift
    scorer.score(calm[130:140].batch())
    assert scorer.describe().drift != before


def test_an_evaluation_counts_steps(past, faults, tmp_path):
    def figures(rows):
        labels = np.isin(rows.t, faults.t[310:340]).astype(int)
        frame_of(rows).with_columns(label=labels).write_csv(tmp_path / "later.csv")
        return oddlink("evaluate", written(past, tmp_path / "past.csv"), tmp_path / "later.csv", "--detector", "graph")

    assert "judged on 400" in (whole := figures(faults))
    assert figures(in_parts(faults, SENDERS)) == whole


def test_a_part_past_all_patience_is_judged_for_its_own_series_if_its_step_has_alerted(scorer, faults):
    delays = np.zeros((150, SENDERS))
    delays[100:103, 1] = 30
    scores = scorer.score(in_parts(shifted(faults[:150], 11, 5, start=95), SENDERS, delays).batch())
    late = np.flatnonzero(scores.alert & scores.raised["late"])
    assert [[each.name for each in scores.explained[row].series] for row in late] == [["m4"]] * 3


def test_parts_score_alike_in_any_batches_and_after_saving(bundle, scorer, faults):
    parts, pieces, results = in_parts(faults, SENDERS, DELAYS["across steps"]), SeriesScorer(bundle.state()), []
    for start in range(0, len(parts), 53):
        results += pieces.score(parts[start : start + 53].batch(), explain="all").results(explain="all")
        pieces = SeriesScorer(Bundle.of(pieces.state, {}).state())
    assert results == scorer.score(parts.batch(), explain="all").results(explain="all")


def test_a_roll_out_keeps_the_step_that_waits(scorer, past, faults):
    parts = in_parts(faults[:102], SENDERS)
    scorer.score(parts[:-1].batch())
    scorer.roll_out(train(History(past.names[::-1], past.values[:, ::-1], past.t)[7:]))
    (result,) = scorer.score(parts[-1:].batch()).results()
    assert (result.alert, result.flags, result.series[0].name) == (True, None, "m4")
    assert result.series[0].observed == faults.values[101, 4]


def test_a_sender_that_is_far_behind_costs_no_series_its_smoothing(bundle, scorer, calm):
    rows = shifted(shifted(calm[:120], 0, 5, start=60), 11, 5, start=60)
    parts = in_parts(rows, 2, np.array([0, 40.5]))
    deviations = scorer.score(parts.batch()).deviations[parts.t == rows.t[70]]
    expected = SeriesScorer(bundle.state()).score(rows.batch()).deviations[70]
    assert np.nanmax(deviations[:, [0, 11]], axis=0) == pytest.approx(expected[[0, 11]], rel=0.2)


@pytest.mark.parametrize("sender", [0, 1])
def test_the_set_keeps_to_most_clocks_and_judges_no_value_again_that_was_stamped_ahead(scorer, calm, sender):
    parts, wrong = in_parts(calm[:160], SENDERS), np.arange(640) % SENDERS == sender
    parts.t[wrong] += 30 * 300
    scores = scorer.score(parts.batch())
    assert np.isnan(scores.deviations[-1]).tolist() == [column // 3 == sender for column in range(12)]
    assert scores.raised["partial"][-2]


def test_a_sender_that_reports_every_fifth_step_is_waited_for_then(bundle, faults):
    check_same(bundle, changed(faults, np.arange(ROWS) % 5 > 0, slice(6, 9), np.nan), np.array([0, 0, 0.5, 0]))


@pytest.mark.parametrize("muted", [False, True])
def test_a_late_sender_is_not_blamed_for_its_neighbors_fault(scorer, calm, muted):
    if muted:
        scorer.apply(AddMute("m4", None, 2e9, "", 0))
    parts = in_parts(shifted(calm[:200], 4, 50, start=60), 12, 30.5 * (np.arange(12) == 5))
    sources = [alert.source for alert in scorer.score(parts.batch()).alerts]
    assert sources == ([] if muted else ["m4"] * 140)


def test_a_step_is_smoothed_once_however_many_of_its_senders_are_late(bundle, scorer, calm):
    rows = shifted(calm[:120], 0, 10, start=60)
    parts = in_parts(rows, 12, 30.5 * (np.arange(12) >= 7))
    found = scorer.score(parts.batch()).deviations[parts.t == rows.t[60]][-1, 0]
    assert found == pytest.approx(SeriesScorer(bundle.state()).score(rows.batch()).deviations[60, 0], rel=0.1)


def test_healthy_senders_that_are_far_behind_raise_no_alerts(scorer, calm):
    assert scorer.score(in_parts(calm[:500], 12, 30.5 * (np.arange(12) >= 7)).batch()).alert.sum() <= 1


def test_a_lone_senders_rows_teach_though_they_come_newest_first_in_tens(scorer, calm):
    rows = shifted(calm[:600], 4, 10, start=50)[np.arange(600).reshape(-1, 10)[:, ::-1].ravel()]
    alert = scorer.score(rows.batch()).alert
    assert alert[60:250].mean() > 0.9
    assert alert[300:].mean() < 0.02


def test_the_incomplete_last_step_of_a_file_is_judged(folder, faults, tmp_path):
    later = written(in_parts(faults[:101], SENDERS)[:-1], tmp_path / "later.csv")
    oddlink("score", later, "--model", folder, "--out", tmp_path / "scores.csv")
    assert pl.read_csv(tmp_path / "scores.csv")["alert", "series", "flags"].row(-1) == (True, "m4", "missing")


def test_steps_that_are_given_up_are_judged_as_at_the_end_of_a_file(bundle, scorer, faults):
    parts = in_parts(faults[:103], SENDERS, np.array([0, 0, 0, 3.5]))[:-3]
    alerts = scorer.score(parts.batch()).alerts
    assert scorer.glance.wait == (faults.t[102], (3 + 2) * 300)
    assert not len(scorer.apply(JudgeWaiting(faults.t[101], 0.0)))
    alerts += scorer.apply(JudgeWaiting(faults.t[102], 0.0)).alerts
    expected = SeriesScorer(bundle.state()).score(parts.batch(), last=True).alerts
    assert [(each.t, each.score) for each in alerts] == [(each.t, each.score) for each in expected]
    assert [each.t for each in alerts] == faults.t[100:103].tolist()
    assert scorer.glance.wait is None
    assert not len(scorer.apply(JudgeWaiting(faults.t[102], 0.0)))


def test_senders_that_come_back_after_their_step_was_given_up_alert_for_their_own_faults(scorer, calm):
    parts = in_parts(shifted(shifted(calm[:33], 0, 30, start=30), 11, 30, start=30), SENDERS)
    scorer.score(parts[:121].batch())
    assert [each.source for each in scorer.apply(JudgeWaiting(calm.t[30], 0.0)).alerts] == ["m0"]
    alerts = scorer.score(parts[121:].batch()).alerts
    assert [each.t for each in alerts] == calm.t[30:33].tolist()
    assert alerts[0].source == "m11"


def test_a_slow_senders_fault_gets_no_other_series_blamed_between_its_rows(scorer, calm):
    rows = changed(shifted(calm[:200], 4, 50, start=100), np.arange(200) % 5 > 0, 4, np.nan)
    assert [alert.source for alert in scorer.score(rows.batch()).alerts] == ["m4"] * 20


@pytest.mark.parametrize("faulty", [0, 11])
def test_a_glance_shows_the_present_fault_of_a_punctual_sender_or_of_a_late_one(scorer, calm, faulty):
    rows = shifted(calm[:200], faulty, 10, start=100 if faulty == 0 else 70)
    parts = in_parts(rows, SENDERS, np.array([0, 0, 0, 30.5]))
    first = int(np.flatnonzero(parts.t == rows.t[110])[0])
    scorer.score(parts[:first].batch())
    for row in range(first, first + 2 * SENDERS):
        scorer.score(parts[row : row + 1].batch())
        assert scorer.glance.score > 5
        assert np.flatnonzero(~(scorer.glance.deviations < 5)).tolist() == [faulty]


def test_a_glance_keeps_a_series_for_15_steps_and_through_a_refit_and_a_backfill(scorer, past, calm):
    rows = changed(shifted(calm[:120], 0, 10, start=90), slice(100, None), 4, np.nan)
    deviations = scorer.score(rows[np.r_[:20, 21:114]].batch()).deviations
    scorer.score(rows[20:21].batch())
    scorer.roll_out(train(History(past.names[::-1], past.values[:, ::-1], past.t)))
    assert scorer.glance.deviations[11] == deviations[-1, 0]
    assert not np.isnan(scorer.glance.deviations).any()
    scorer.score(rows[114:].batch())
    scorer.score(History(["m0"], calm.values[120:130, :1], calm.t[120:130]).batch())
    assert np.flatnonzero(np.isnan(scorer.glance.deviations)).tolist() == [7]


def test_a_glance_forgets_the_alert_of_a_late_sender_that_has_stopped(scorer, calm):
    parts = in_parts(shifted(calm[:80], 11, 10, start=40), SENDERS, np.array([0, 0, 0, 30.5]))
    scorer.score(parts[:-30].batch())
    assert scorer.glance.score > 5
    scorer.score(changed(calm[80:100], slice(None), slice(9, None), np.nan).batch())
    assert scorer.glance.score < 3


def test_a_late_senders_steps_count_once_in_a_summary(scorer, calm):
    rows = changed(calm[:150], slice(60, 70), 0, shifted(calm[:150], 0, 30).values[60:70, 0])
    alerts = scorer.score(in_parts(rows, SENDERS, np.array([0, 0, 0, 30.5])).batch()).alerts
    assert scorer.casebook.incidents().items[0].summary.endswith(f"for {len({each.t for each in alerts})} rows.")


def test_one_row_with_a_wrong_time_costs_the_others_nothing(bundle, scorer, calm):
    rows = shifted(calm[:120], 4, 1, start=60)
    expected = SeriesScorer(bundle.state()).score(rows.batch()).score[80:]
    scorer.score(rows[:80].batch())
    scorer.score(calm[1000:1001].batch())
    np.testing.assert_array_equal(scorer.score(rows[80:].batch()).score, expected)
