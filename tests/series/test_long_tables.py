"""Files with a row for each time and host or metric."""

import numpy as np
import polars as pl
import pytest

from oddlink.errors import InputError
from oddlink.series.files import read_root_causes, read_series
from tests.series.cases import frame_of, oddlink, written

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def read(text, by="", **options):
        (tmp_path / "long.csv").write_text(text, encoding="utf-8")
        return read_series(tmp_path / "long.csv", by=by.split(), **options)

    return read


@pytest.mark.parametrize(
    ("text", "by", "names"),
    [
        ("t,metric,value\n60,b,2\n60,a,1\n120,a,3\n120,b,4\n", "metric", ["a", "b"]),
        ("unique_id,ds,y\na,60,1\nb,60,2\nb,120,4\na,120,3\n", "unique_id", ["a", "b"]),
        ("t,id,value\n60,7,1\n60,8,2\n120,7,3\n120,8,4\n", "id", ["7", "8"]),
        ("t,id,value\n60,007,1\n60,7,2\n120,007,3\n120,7,4\n", "id", ["007", "7"]),
        ("table,t,k,_value\n0,60,a,1\n1,60,b,2\n0,120,a,3\n1,120,b,4\n", "k", ["a", "b"]),
        ("t,zone,cpu\n60,EU,1\n60,NA,2\n120,EU,3\n120,NA,4\n", "zone", ['cpu{zone="EU"}', 'cpu{zone="NA"}']),
        ("t,host,a,b\n60,x,1,\n60,y,,2\n120,x,3,\n120,y,,4\n", "host", ['a{host="x"}', 'b{host="y"}']),
        (
            'host,_time,_field,_value\n,60,up,1\n"é""",60,up,2\n,120,up,3\n"é""",120,up,4\n',
            "_field host",
            ["up", 'up{host="é\\""}'],
        ),
    ],
)
def test_series_are_named_as_prometheus_would(read, text, by, names):
    rows = read(text, by).history
    assert (rows.names, rows.t.tolist(), rows.values.tolist()) == (names, [60, 120], [[1, 2], [3, 4]])


def test_a_repeated_key_a_text_cell_and_a_bad_time_cost_no_other_value(read):
    file = read("t,k,value,label\n60,a,1,0\n60,b,2,1\n60,a,5,0\n120,a,high,0\n120,b,4,0\nsoon,a,6,0\n", "k")
    np.testing.assert_array_equal(file.history.values, [[1, 2], [5, NAN], [NAN, 4], [6, NAN]])
    np.testing.assert_array_equal(file.history.t, [60, 60, 120, NAN])
    assert file.labels.tolist() == [True, False, False, False]
    assert "line 5, column 'value': 'high'" in file.notes[1]


@pytest.mark.parametrize(
    ("text", "by", "message"),
    [
        ("t,k,value\n60,a,1\n", "host", "--by host: there is no such column; the first are t, k, value"),
        ("k,value\na,1\nb,2\n", "k", "--by needs a column of times"),
        ("t,k,value\n60,a,\n", "k", "no row holds a number"),
        ("t,k,host,value\n60,a,x,1\n60,a,y,2\n", "k", "once for each 'host'; name all the columns"),
        ("id,t,k,value\n1,60,a,1\n2,60,b,2\n", "", "once for each 'k'"),
        ("t,sensor,heat\n60,1,.5\n60,2,.6\n120,1,.4\n120,2,.7\n", "", "once for each 'sensor'"),
        ("t,k,value\n" + "".join(f"60,k{at},1\n" for at in range(5001)), "k", "--by gives 5,001 series"),
        ("t,k,value\n" + "".join(f"{at},k{at % 4000},1\n" for at in range(25_001)), "k", "round the times"),
    ],
    ids=range(8),
)
def test_what_cannot_be_widened_is_refused_with_the_cause(read, text, by, message):
    with pytest.raises(InputError, match=message):
        read(text, by)


def test_rows_that_come_twice_a_step_are_not_taken_for_a_long_table(read):
    counts = np.random.default_rng(0).poisson([2, 500], (200, 2))
    text = "t,a,b\n" + "".join(f"{at // 2 * 60},{a},{b}\n" for at, (a, b) in enumerate(counts))
    assert read(text).history.values.tolist() == counts.tolist()


def test_a_long_file_is_trained_on_and_scored_as_the_wide_one(past, later, tmp_path):
    def scores(history, rows, *options):
        oddlink("train", history, "--out", tmp_path / "bundle", *options)
        oddlink("score", rows, "--model", tmp_path / "bundle", "--out", tmp_path / "scores.csv", *options)
        return pl.read_csv(tmp_path / "scores.csv")

    for name, rows in (("past", past), ("later", later)):
        frame_of(rows).unpivot(index="t").write_parquet(tmp_path / f"{name}.parquet")
    long = scores(tmp_path / "past.parquet", tmp_path / "later.parquet", "--by", "variable")
    wide = scores(written(past, tmp_path / "past.csv"), written(later, tmp_path / "later.csv"))
    assert long["t", "alert", "series"].equals(wide["t", "alert", "series"])
    np.testing.assert_allclose(long["score"], wide["score"], atol=1e-3)
    assert wide["alert"].sum() > 30


def test_a_root_cause_may_name_series_with_several_labels(tmp_path):
    names = ['up{dc="eu",host="a"}', "b"]
    (tmp_path / "causes.txt").write_text(f"1-2:{names[0]}, b")
    assert read_root_causes(tmp_path / "causes.txt", names) == [(1, 2, names)]


def test_senders_that_each_have_their_own_columns_may_be_numbered(read):
    assert read("t,sender,a,b\n60,1,.5,\n60,2,,.6\n120,1,.4,\n120,2,,.7\n").history.names == ["sender", "a", "b"]
