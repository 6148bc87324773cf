import math
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddlink.errors import InputError
from oddlink.events.times import check_time, possible_times, seconds, seconds_of_column

MARCH_14 = 1_773_446_400  # date -u -d 2026-03-14 +%s
AFTERNOON = MARCH_14 + 15 * 3600 + 9 * 60 + 26


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-03-14T15:09:26Z", AFTERNOON),
        ("2026-03-14t15:09:26z", AFTERNOON),
        ("2026-03-14 15:09:26", AFTERNOON),
        ("2026-03-14 15:09:26 UTC", AFTERNOON),
        ("2026-03-14 15:09:26 +0000 UTC", AFTERNOON),
        ("2026-03-14T20:39:26+05:30", AFTERNOON),
        ("2026-03-14 07:09:26-08", AFTERNOON),
        ("2026-03-14T15:09:26.123456789Z", 1773500966.123456),
        ("2026-03-14 15:09:26,25", AFTERNOON + 0.25),
        ("2026-03-14T15:09", AFTERNOON - 26),
        ("2026-03-13T23:59:60Z", MARCH_14),
        ("2026-03-14", MARCH_14),
        ("2026/3/14 15:09:26", AFTERNOON),
        ("14.03.2026 15:09:26", AFTERNOON),
        ("3/14/2026 3:09:26 PM", AFTERNOON),
        ("3/14/26 12:00 AM", MARCH_14),
        ("03/14/2026-15:09", AFTERNOON - 26),
        ("14-Mar-26", MARCH_14),
        ("March 14, 2026 @ 15:09:26.000", AFTERNOON),
        ("Sat, 14 Mar 2026 15:09:26 GMT", AFTERNOON),
        ("Sat Mar 14 15:09:26 2026", AFTERNOON),
        ("14/Mar/2026:16:09:26 +0100", AFTERNOON),
        (" 1773500966 ", AFTERNOON),
        ("1773500966123", 1773500966.123),
        ("1773500966123456", 1773500966.123456),
        ("1773500966123456000", 1773500966.123456),
        ("0", 0),
    ],
)
def test_a_spelling_is_read_alone_and_in_a_column(text, expected):
    assert seconds(text) == expected
    assert seconds_of_column(pl.Series([text])).tolist() == [expected]


@pytest.mark.parametrize(
    "text", ["", "soon", "2026-02-30T00:00:00Z", "07/32/1998-08:00", "2026-03-14 25:00", "2026-03-14 10:00 CET", "1_0"]
)
def test_what_is_no_time_is_refused(text):
    with pytest.raises(InputError):
        seconds(text)
    assert math.isnan(seconds_of_column(pl.Series([text, "5"]))[0])


@pytest.mark.parametrize("value", [True, None, [1], math.nan, math.inf, 10**400])
def test_a_value_of_another_type_or_size_is_refused(value):
    with pytest.raises(InputError):
        seconds(value)


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match="which number is the day"):
        seconds("03/04/2026")
    with pytest.raises(InputError, match="--time-format dmy or mdy"):
        seconds_of_column(pl.Series(["03/04/2026", "03/05/2026"]))
    with pytest.raises(InputError, match="disagree"):
        seconds_of_column(pl.Series(["03/04/2026", "03/14/2026", "14/03/2026"]))
    with pytest.raises(InputError, match="dmy or ymd"):
        seconds_of_column(pl.Series(["14/03/26"]))


@pytest.mark.parametrize(
    ("column", "spelling"),
    [
        (["03/04/2026", "03/14/2026"], None),
        (["04/03/2026", "14/03/2026"], None),
        (["04/03/2026"], "dmy"),
        (["03/04/2026"], "mdy"),
        (["20260304"], "%Y%m%d"),
        ([20260304], "%Y%m%d"),
        ([1772582400000], "ms"),
    ],
)
def test_the_column_or_the_caller_settles_the_order(column, spelling):
    assert seconds_of_column(pl.Series(column), spelling)[0] == MARCH_14 - 10 * 86_400


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(2 * 10**14, 4 * 10**15), min_size=1, max_size=20), st.integers(-720, 840))
def test_every_form_of_an_instant_gives_the_same_bits(microseconds, zone):
    expected = [each / 10**6 for each in microseconds]
    moments = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=each) for each in microseconds]
    local = [moment.astimezone(timezone(timedelta(minutes=zone))) for moment in moments]
    for form in (
        microseconds,
        [each * 1000 for each in microseconds],
        [str(each * 1000) for each in microseconds],
        [repr(each) for each in expected],
        moments,
        [moment.isoformat() for moment in local],
        [moment.strftime("%d %b %Y %I:%M:%S.%f %p %z") for moment in local],
    ):
        assert [seconds(value) for value in form] == expected
        assert seconds_of_column(pl.Series(form)).tolist() == expected


def test_a_time_runs_from_zero_to_a_day_ahead_of_the_clock():
    assert [check_time(t, now=100) for t in (0, 86_500)] == [0, 86_500]
    for t in (-1, 86_501, math.nan):
        with pytest.raises(InputError):
            check_time(t, now=100)
    assert possible_times(np.array([0, 86_500, -1, 86_501, math.nan]), now=100).tolist() == [1, 1, 0, 0, 0]
