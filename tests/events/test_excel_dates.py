from datetime import UTC, datetime

import pytest

from oddlink.errors import InputError
from oddlink.events.files import read_history
from oddlink.events.options import FileOptions
from oddlink.history_scores import as_trained
from oddlink.series.files import read_series
from oddlink.training.train import train
from tests.logs.reading import read

NOON = datetime(2025, 1, 1, 12, tzinfo=UTC).timestamp()
MAPPING = {"time": "when", "user": "who", "destination": "where"}


def table(folder, times):
    path = folder / "edges.csv"
    path.write_text("u;v;t\n" + "".join(f"a{row % 7};b{row % 5};{t}\n" for row, t in enumerate(times)))
    return [path]


def mapped(times, time_format=None, **rules):
    text = "when;who;where\n" + "".join(f"{t};alice;db\n" for t in times)
    return read(text=text, naming={"mapping": MAPPING | {"time_format": time_format}, **rules})


@pytest.mark.parametrize(
    "times",
    [("45658.5", "45658.5006944444"), ("45658,5", "45658,5006944444"), ("45658.5", "2025-01-01 12:01")],
)
def test_serial_dates_are_refused_until_the_format_says_what_they_are(tmp_path, times):
    with pytest.raises(InputError, match=r"45658\.5 .*\(2025-01-01\).*--time-format excel"):
        read_history(table(tmp_path, times))
    assert read_history(table(tmp_path, times), FileOptions(time_format="excel")).frame["t"].to_list() == [
        NOON,
        NOON + 60,
    ]
    assert read_history(table(tmp_path, times), FileOptions(time_format="s")).frame["t"][0] == 45658.5


@pytest.mark.parametrize("times", [(0, 45658.5), (45658.5, 90_000)])
def test_seconds_that_only_pass_through_those_numbers_are_seconds(tmp_path, times):
    assert read_history(table(tmp_path, times)).frame["t"].to_list() == list(times)


@pytest.mark.parametrize("start", [0, NOON])
def test_a_bundle_whose_history_counted_from_zero_settles_it(tmp_path, start):
    history = read_history(table(tmp_path, [start + 100 * row for row in range(400)]))
    options = as_trained(FileOptions(), train(history.ordered))
    if start:
        with pytest.raises(InputError, match="excel"):
            read_history(table(tmp_path, [45658.5]), options)
    else:
        assert read_history(table(tmp_path, [45658.5]), options).frame["t"][0] == 45658.5


def test_a_series_file_is_held_to_the_same_rule(tmp_path):
    path = tmp_path / "series.csv"
    path.write_text("time,a,b\n45658.5,1,2\n45658.75,2,1\n45659,3,5\n")
    with pytest.raises(InputError, match="--time-format excel"):
        read_series(path)
    assert read_series(path, time_format="excel").history.t.tolist() == [NOON, NOON + 6 * 3600, NOON + 12 * 3600]


def test_a_mapped_log_rejects_serial_dates_until_its_mapping_says_what_they_are():
    reader = mapped(["45658.5", "45658.75"])
    [cause] = reader.tally.commonest("rejected")
    assert (reader.logons, cause.count) == ([], 2)
    assert 'time_format "excel"' in cause.cause
    reader = mapped(["45658.5", "45658,5", "inf", "1e20"], "excel", timezone="Europe/Paris")
    assert [logon.time for logon in reader.logons] == [NOON - 3600] * 2
    assert reader.tally.count("rejected") == 2


def test_a_mapped_log_that_counts_from_zero_keeps_every_row():
    assert [logon.time for logon in mapped([0, 45658.5, 90_000]).logons] == [0, 45658.5, 90_000]
