from datetime import date

import polars as pl
import pytest

from oddlink.errors import InputError
from oddlink.events.frames import batch_of, is_logons, message_columns
from oddlink.synthetic.company.simulation import CAMPAIGNS, midnight, simulate

USERS, DAYS = 600, 28
DAY = ((pl.col("time") - midnight(0)) // 86_400).cast(int).alias("day")
HOUR = pl.col("time") % 86_400 / 3_600
WORKDAY = DAY % 7 < 5
FAILED = pl.col("outcome") == "failure"
STAFF = pl.col("user").str.contains(r"^u\d+$")


def starts(column, stem):
    return pl.col(column).str.starts_with(stem)


@pytest.fixture(scope="module")
def logons():
    return simulate(users=USERS, days=DAYS, seed=3, campaigns=72)


@pytest.fixture(scope="module")
def benign(logons):
    return logons.filter(label=0)


def campaigns(logons, name):
    found = logons.filter(starts("label_name", name)).partition_by("label_campaign")
    assert found
    return found


def test_the_frame_is_logons_in_order_whose_truth_is_no_feature(logons):
    assert is_logons(logons)
    assert [column.name for column in message_columns(logons)] == ["auth", "logon_type"]
    assert len(batch_of(logons)) == len(logons)
    assert logons["time"].is_sorted()
    assert logons["id"].is_unique().all()
    assert logons.select(DAY)["day"].unique().to_list() == list(range(DAYS))
    assert logons.drop("^label_.*$").null_count().sum_horizontal().item() == 0


def test_people_log_on_some_35_times_a_working_day_and_little_otherwise(benign):
    staff = benign.filter(STAFF)
    at_work = staff.filter(WORKDAY)
    assert 30 < len(at_work) / len(at_work.select("user", DAY).unique()) < 40
    assert 0 < len(staff.filter(~WORKDAY)) < 0.02 * len(staff)
    assert 0.9 < at_work.select(HOUR.is_between(7, 19).mean()).item() < 1


def test_benign_life_goes_on_making_new_pairs(benign):
    new = benign.filter(pl.struct("source", "destination").is_first_distinct(), DAY >= 21, WORKDAY)
    assert new.group_by(DAY).len()["len"].min() > USERS / 20
    for source, destination in (("room-", "app"), ("ws-", "portal-"), ("ws-", "ws-"), ("198.", "vpn-"), ("ts-", "app")):
        assert len(new.filter(starts("source", source), starts("destination", destination))), (source, destination)


def test_benign_life_has_bursts_and_failures(benign):
    staff = benign.filter(STAFF)
    bursts = staff.group_by("user", "destination", FAILED, pl.col("time") // 3_600).len()
    assert len(bursts.filter(~pl.col("outcome"), pl.col("len") > 60)) > 10
    assert len(bursts.filter(pl.col("outcome"), pl.col("len") > 10)) > 2
    assert 0.003 < staff.select(FAILED.mean()).item() < 0.02
    assert benign.group_by("user").agg(never=FAILED.all())["never"].any()


def test_people_are_hired_and_machines_replaced(benign):
    own = benign.filter(STAFF, logon_type="interactive", outcome="success")
    assert (own.group_by("user").agg(DAY.min())["day"] >= 14).sum() >= 2
    regular = own.group_by("user", "source").agg(days=DAY.n_unique()).filter(pl.col("days") > 3, starts("source", "ws"))
    assert regular["user"].is_duplicated().any()


def test_admins_change_account_and_hop_through_jump_hosts(benign):
    admins = benign.filter(starts("user", "adm-"), ~FAILED)
    inward, onward = admins.filter(starts("destination", "jump-")), admins.filter(starts("source", "jump-"))
    assert onward["destination"].n_unique() > 20
    assert set(onward["user"]) <= set(inward["user"])


def test_the_scanner_runs_every_night_and_patches_go_out_on_two_days(benign):
    nights = benign.filter(user="svc-scan").group_by(DAY).agg(hosts=pl.col("destination").n_unique(), ends=HOUR.max())
    assert len(nights) == DAYS
    assert nights["hosts"].min() > 100
    assert nights["ends"].max() < 4
    patches = benign.filter(user="svc-patch").group_by(DAY).agg(hosts=pl.col("destination").n_unique()).sort("day")
    assert patches["day"].to_list() == [9, 23]
    assert patches["hosts"].min() > 0.8 * USERS


def test_every_attack_comes_fast_and_slow_in_the_second_half(logons):
    hostile = logons.filter(label=1)
    assert hostile["time"].min() >= midnight(DAYS // 2)
    spans = hostile.group_by("label_name", "label_campaign").agg(span=pl.col("time").max() - pl.col("time").min())
    assert sorted(spans["label_name"]) == sorted(CAMPAIGNS * 6)
    usual = dict(spans.group_by("label_name").agg(pl.col("span").median()).rows())
    assert all(usual[name.replace("fast", "slow")] > 10 * usual[name] for name in CAMPAIGNS if "fast" in name)
    assert logons.filter(label=0).select("^label_.*$").count().sum_horizontal().item() == 0


def test_the_origin_and_previous_hop_can_be_read_back_from_a_campaigns_logons(logons):
    for campaign in campaigns(logons, ""):
        origin = campaign["source"][0]
        assert set(campaign["label_origin"]) == {origin}
        reached = set()
        for source, destination, outcome, previous in campaign[
            ["source", "destination", "outcome", "label_previous"]
        ].rows():
            assert source == origin if previous is None else (previous, source) in reached
            if outcome == "success":
                reached.add((source, destination))


def test_lateral_movement_goes_on_with_an_account_that_was_really_on_the_host(logons, benign):
    assert {campaign["user"].n_unique() for campaign in campaigns(logons, "lateral-same-account")} == {1}
    assert all(campaign["source"].n_unique() > 1 for campaign in campaigns(logons, "lateral"))
    privileged = benign.filter(~STAFF)
    for campaign in campaigns(logons, "lateral-new-account"):
        time, user, host = campaign.filter(pl.col("user") != campaign["user"][0]).row(0)[:3]
        there = (pl.col("source") == host) | (pl.col("destination") == host)
        assert len(privileged.filter(there, pl.col("time") < time, user=user))


def test_guessing_and_scanning_have_their_shapes(logons):
    for spray in campaigns(logons, "password-spraying"):
        assert spray["user"].n_unique() == len(spray) >= 50
        assert spray.select(FAILED.mean()).item() > 0.9
    for force in campaigns(logons, "brute-force"):
        assert force.n_unique(["user", "source", "destination"]) == 1
        assert force.select(FAILED.sum()).item() >= 29
    for scan in campaigns(logons, "scan"):
        assert scan["destination"].n_unique() == len(scan) >= 20


def test_attacks_have_no_mark_that_benign_logons_lack(logons, benign):
    def attributes(frame):
        return set(frame.select("auth", "logon_type", "outcome", outside=starts("source", "198.")).unique().rows())

    hostile = logons.filter(label=1)
    assert attributes(hostile) <= attributes(benign)
    assert len(benign.filter(FAILED, starts("destination", "dc-"))) > 100
    assert len(benign.filter(FAILED, starts("user", "adm-"))) > 5
    assert set(hostile["destination"]) <= set(benign["destination"])
    assert 0.1 < (hostile["auth"] == "ntlm").mean() < 0.9
    assert (hostile["time"] % 1 == 0).mean() < 0.01


def test_without_attacks_the_benign_logons_are_the_same(benign):
    clean = simulate(users=USERS, days=DAYS, seed=3, attacks=False)
    assert clean.schema == benign.schema
    assert clean.drop("id").sort(pl.all()).equals(benign.drop("id").sort(pl.all()))


def test_a_shift_changes_nothing_before_its_day_and_lasts(benign):
    def pairs(frame, *when):
        return set(frame.filter(*when).select("user", "destination").rows())

    shifted = simulate(users=USERS, days=DAYS, seed=3, attacks=False, shift_day=16)
    assert pairs(shifted, DAY < 16) == pairs(benign, DAY < 16)
    assert len(pairs(shifted, DAY >= 23) - pairs(benign, DAY >= 0)) > USERS
    moved = {name.removesuffix("-v2") for name in shifted["destination"].unique() if name.endswith("-v2")}
    assert moved
    assert not moved & set(shifted.filter(DAY >= 16)["destination"])


def test_the_seed_decides_the_logons():
    first, again, other = (simulate(users=40, days=4, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert first["time"][0] != other["time"][0]
    assert not set(first["id"]) & set(other["id"])


@pytest.mark.parametrize("seed", range(7))
def test_the_smallest_company_holds_every_campaign_on_any_day_of_the_week(seed):
    start = date(2025, 3, 1 + seed)
    hostile = simulate(users=20, days=2, seed=seed, start=start).filter(label=1)
    assert set(hostile["label_name"]) == set(CAMPAIGNS)
    assert hostile["time"].is_between(midnight(1, start), midnight(2, start)).all()


def test_attacks_can_be_chosen():
    hostile = simulate(users=40, days=9, attacks=["scan", "brute-force/slow"], attacks_from=8).filter(label=1)
    assert set(hostile["label_name"]) == {"scan/fast", "scan/slow", "brute-force/slow"}
    assert hostile["time"].min() >= midnight(8)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"users": 3}, "from 20 to 50,000 users"),
        ({"days": 1}, "from 2 to 365 days"),
        ({"users": 50_000, "days": 300}, "users times days"),
        ({"attacks_from": 30}, "attacks must begin on a day from 1 to 29"),
        ({"shift_day": -1}, "shift must begin"),
        ({"attacks": ["phishing"]}, "unknown attack 'phishing'"),
        ({"attacks": False, "campaigns": 3}, "no attacks"),
        ({"campaigns": 10**6}, "1,000 campaigns"),
        ({"start": date(9999, 1, 1)}, "in the future"),
    ],
)
def test_impossible_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**options)
