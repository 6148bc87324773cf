import numpy as np
import polars as pl
import pytest

from oddlink.errors import InputError
from oddlink.synthetic.company.simulation import simulate
from oddlink.synthetic.injection import ANOMALY_TYPES, inject, injected_splits, split_by_time

MESSAGES = {"none": [], "numeric": ["x", "y"], "categorical": ["port"], "mixed": ["bytes", "port"]}


def edges(message="numeric", count=4_000):
    """Edge n is at time 10 n, from a node to the next of 200. Its message goes by whether the source is odd."""
    random = np.random.default_rng(0)
    u = random.integers(200, size=count)
    frame = pl.DataFrame(
        {
            "u": u.astype(str),
            "v": ((u + 1) % 200).astype(str),
            "t": 10.0 * np.arange(count),
            "x": u % 2 + random.normal(0, 0.01, count),
            "y": 1 - u % 2 + random.normal(0, 0.01, count),
            "bytes": random.normal(5_000, 10, count),
            "port": np.where(u % 2, "ssh", "smb"),
        }
    )
    return frame.select("u", "v", "t", *MESSAGES[message])


def anomalies(frame, anomaly_type, **options):
    return inject(frame, anomaly_type, **options).filter(label=1)


def among(found, frame, *columns):
    """The share of `found` that agrees with some edge of `frame` on these columns."""
    return len(found.join(frame, on=columns, how="semi")) / len(found)


def test_an_edge_on_a_cut_goes_to_the_earlier_part():
    frame = pl.DataFrame({"u": "a", "v": "b", "t": [*range(13), 13, 13, 13, 14, 15, 15, 16, 17]}).reverse()
    train, validation, test = (part["t"].to_list() for part in split_by_time(frame))
    assert (train[-3:], validation, test) == ([13, 13, 13], [14, 15, 15], [16, 17])


@pytest.mark.parametrize("message", MESSAGES)
@pytest.mark.parametrize("anomaly_type", ANOMALY_TYPES)
def test_five_percent_are_added_to_each_later_split_and_no_edge_is_lost(anomaly_type, message):
    frame = edges(message)
    if message == "none" and anomaly_type in ("c", "t-c"):
        with pytest.raises(InputError, match="wrong message, but these edges have none"):
            injected_splits(frame, anomaly_type)
        return
    splits = injected_splits(frame, anomaly_type)
    whole = pl.concat(splits)
    assert [part["label"].sum() for part in splits] == [0, 30, 30]
    assert whole["t"].is_sorted()
    assert whole.filter(label=0).drop("label", "label_name").equals(frame)
    assert whole.filter(label=1)["label_name"].to_list() == [anomaly_type] * 60
    assert whole.drop("label_name").null_count().sum_horizontal().item() == 0


def test_t_keeps_the_pair_and_its_message_at_a_random_whole_time():
    frame = edges()
    found = anomalies(frame, "t")
    assert among(found, frame, "u", "v", "x", "y") == 1
    assert among(found, frame, "u", "v", "t") < 0.02
    assert (found["t"] % 1 == 0).all()
    assert found["t"].mean() == pytest.approx(20_000, rel=0.15)


def test_among_fractional_times_an_anomaly_is_not_a_whole_number():
    found = anomalies(edges().with_columns(pl.col("t") / 1e5 + 0.5), "t")
    assert found["t"].is_between(0.5, 0.9).all()


@pytest.mark.parametrize("message", ["numeric", "categorical", "mixed"])
def test_c_keeps_the_pair_and_time_and_takes_the_other_kind_of_message(message):
    frame = edges(message)
    found = anomalies(frame, "c")
    assert among(found, frame, "u", "v", "t") == 1
    says_odd = found["x"] > 0.5 if message == "numeric" else found["port"] == "ssh"
    assert (says_odd != (found["u"].cast(int) % 2 == 1)).mean() > 0.9


def test_c_finds_a_different_message_where_nearly_all_are_alike():
    frame = edges("none").with_columns(port=pl.when(pl.col("u") < "12").then(pl.lit("ssh")))
    assert among(anomalies(frame, "c").fill_null(""), frame.fill_null(""), "u", "t", "port") == 0


def test_c_on_one_positive_number_takes_a_distant_one():
    frame = edges("none").with_columns(size=pl.col("u").cast(pl.Float64) + 1)
    found = anomalies(frame, "c")
    assert (found["size"] - found["u"].cast(pl.Float64)).abs().mean() > 120  # Any draw would be 67 away.


def test_s_c_takes_an_unseen_destination_from_within_ten_positions():
    frame = edges()
    history = pl.DataFrame({"u": frame["u"], "v": frame["v"].shuffle(1), "t": 0.0})
    found = anomalies(frame, "s-c", history=history)
    assert among(found, frame, "u", "t") == 1
    assert among(found, frame, "u", "v") == among(found, history, "u", "v") == 0
    for v, t in found.select("v", "t").rows():
        assert v in frame.filter((pl.col("t") - t).abs() <= 100)["v"]


def test_t_s_c_joins_any_nodes_of_the_graph_that_never_met():
    early = edges().with_columns(pl.when(pl.col("t") < 10_000).then("old" + pl.col("u")).otherwise("u").alias("u"))
    train, _, test = injected_splits(early, "t-s-c", share=0.5)
    found, benign = test.filter(label=1), test.filter(label=0)
    assert among(found, pl.concat([train, benign]), "u", "v") == 0
    assert among(found, benign, "x", "y") == 1
    assert found["v"].str.starts_with("old").mean() == pytest.approx(0.5, abs=0.1)


def test_a_pair_is_the_reference_in_proportion_to_the_inverse_root_of_its_count():
    frame = pl.DataFrame({"u": ["busy"] * 8_100 + ["quiet"] * 900, "v": "x", "t": np.arange(9_000.0)})
    assert (anomalies(frame, "t", share=1)["u"] == "quiet").mean() == pytest.approx(0.75, abs=0.02)


def test_the_order_of_ties_does_not_give_the_label_away():
    tied = inject(edges(), "c", share=0.2).filter(pl.len().over("t") == 2)
    assert tied["label"][::2].mean() == pytest.approx(0.5, abs=0.06)


def test_anomalies_get_ids_of_their_own_and_earlier_labels_stay():
    frame = edges().with_columns(id=pl.col("t").cast(pl.String), label=(pl.col("u") < "2").cast(pl.Int8))
    whole = pl.concat(injected_splits(frame, "t"))
    assert whole["id"].is_unique().all()
    assert whole["label"].sum() == frame["label"].sum() + 60
    assert not (whole.filter(label_name="t")["u"] < "2").any()


@pytest.mark.parametrize("anomaly_type", ANOMALY_TYPES)
def test_the_seed_decides_the_anomalies(anomaly_type):
    first, again, other = (injected_splits(edges("mixed"), anomaly_type, seed=seed).test for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (edges, {"anomaly_type": "sc"}, "unknown anomaly type 'sc'"),
        (edges, {"anomaly_type": "t", "share": 5}, "at most 1"),
        (lambda: edges("none").with_columns(m=1.0), {"anomaly_type": "c"}, "the same one"),
        (lambda: edges().with_columns(t=1.0), {"anomaly_type": "t"}, "too few distinct times"),
        (lambda: edges().with_columns(label=pl.lit(1, pl.Int8)), {"anomaly_type": "t"}, "already labelled"),
        (lambda: edges().clear(), {"anomaly_type": "t"}, "no edges"),
        (lambda: simulate(users=20, days=2), {"anomaly_type": "t"}, "these are logons"),
    ],
)
def test_what_cannot_be_injected_is_refused(frame, options, cause):
    with pytest.raises(InputError, match=cause):
        injected_splits(frame(), **options)
