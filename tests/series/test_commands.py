"""`oddlink series`, and the files that it reads."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from oddlink.errors import InputError
from oddlink.series.files import read_root_causes, read_series, read_topology
from oddlink.series.wire import PointReader
from tests.series.cases import FAULT, frame_of, oddlink, untimed, written


def read(tmp_path, text, **options):
    (tmp_path / "rows.csv").write_text(text)
    return read_series(tmp_path / "rows.csv", **options)


def test_help_lists_the_detectors_without_importing_them():
    command = [sys.executable, "-X", "importtime", "-c", "from oddlink_service.cli.main import main; main()"]
    done = subprocess.run([*command, "series", "train", "--help"], capture_output=True, text=True, check=True)
    assert "zscore" in done.stdout
    assert {"numpy", "numba", "polars", "torch"}.isdisjoint(done.stderr.split())


def test_a_shuffled_file_is_scored_by_time_and_written_in_its_own_order(tmp_path, past, later, scorer):
    said = oddlink("train", written(past, tmp_path / "past.csv"), "--out", tmp_path / "bundle")
    assert "288 rows" in said
    assert "it helps to predict 12 of the series" in said
    order = np.random.default_rng(0).permutation(len(later))
    frame_of(later[order]).select(*later.names[::-1], "t").write_csv(tmp_path / "l.csv")
    said = oddlink("score", tmp_path / "l.csv", "--model", tmp_path / "bundle", "--out", tmp_path / "scores.csv")
    assert "not in order of time" in said
    scores, expected = pl.read_csv(tmp_path / "scores.csv", infer_schema_length=None), scorer.score(later.batch())
    assert scores.columns == ["t", "score", "alert", "series", "neighbors", "flags", *(f"dev:{n}" for n in later.names)]
    np.testing.assert_array_equal(scores["t"], later.t[order])
    np.testing.assert_array_equal(scores["score"], expected.score[order])
    np.testing.assert_allclose(scores["dev:m3"], expected.deviations[order, 3], rtol=1e-6)
    assert scores.sort("t")["series"][FAULT.stop - 1].split("; ")[:2] in (["m0", "m1"], ["m1", "m0"])


def test_score_and_evaluate_write_a_report(tmp_path, folder, later):
    rows = written(later, tmp_path / "later.csv")
    oddlink("score", rows, "--model", folder, "--out", tmp_path / "scores.csv", "--report", tmp_path / "score.html")
    oddlink("evaluate", rows, "--detector", "zscore", "--report", tmp_path / "evaluate.html")
    assert all("later.csv" in (tmp_path / name).read_text() for name in ("score.html", "evaluate.html"))


def test_bad_cells_and_rows_are_named_and_keep_their_place(tmp_path, folder, calm):
    lines = frame_of(calm[:30]).rename({"m11": "other"}).write_csv().splitlines()
    cells = lines[5].split(",")
    lines[5] = ",".join([*cells[:3], "ERR", *cells[4:]])
    lines[9] = "soon," + lines[9].partition(",")[2]
    (tmp_path / "rows.csv").write_text("\n".join([*lines, lines[-1]]))
    said = oddlink("score", tmp_path / "rows.csv", "--model", folder, "--out", tmp_path / "scores.csv")
    for cause in ("line 6, column 'm2': 'ERR'", "line 10: 'soon'", "count as missing: m11", "not scored: other"):
        assert cause in said
    scores = pl.read_csv(tmp_path / "scores.csv", infer_schema_length=None)
    assert scores["score"].is_null().arg_true().to_list() == [8]
    assert scores["dev:m2"].is_null().arg_true().to_list() == [4, 8, 30]
    assert scores["flags"].gather([8, 30]).to_list() == ["bad-time", "duplicate"]


def test_files_that_do_not_fit_the_model_are_refused(tmp_path, folder, calm):
    arguments = ("--model", folder, "--out", tmp_path / "scores.csv")
    with pytest.raises(InputError, match="trained with times"):
        oddlink("score", written(untimed(calm[:5]), tmp_path / "rows.csv"), *arguments)
    (tmp_path / "rows.csv").write_text("t,x\n1,2\n2,3\n")
    with pytest.raises(InputError, match="no column is one of the model's series"):
        oddlink("score", tmp_path / "rows.csv", *arguments)
    with pytest.raises(InputError, match="would be overwritten"):
        oddlink("score", tmp_path / "rows.csv", "--model", folder, "--out", tmp_path / "rows.csv")
    with pytest.raises(InputError, match="give a FILE, or else"):
        oddlink("train", "--out", tmp_path / "bundle")


def test_evaluate_sets_detectors_side_by_side_with_labels_or_without(tmp_path, past, later, made):
    labels = np.zeros(len(later), int)
    labels[FAULT] = 1
    pl.DataFrame({"label": labels}).write_csv(tmp_path / "labels.csv")
    (tmp_path / "causes.txt").write_text(f"{FAULT.start}-{FAULT.stop - 1}:1,m1\n")
    files = written(past, tmp_path / "past.csv"), written(later, tmp_path / "later.csv")
    marks = "--labels", tmp_path / "labels.csv", "--root-causes", tmp_path / "causes.txt"
    for arguments in ((*files, *marks), (written(made, tmp_path / "all.csv"),)):
        said = oddlink("evaluate", *arguments, "--detector", "graph,zscore")
        graph, zscore = ([float(cell) for cell in line.split()[1:]] for line in said.splitlines()[-2:])
        assert graph[0] > 0.7 > 0.4 > zscore[0]
        assert graph[-1] > 0.8


@pytest.mark.parametrize(
    "text",
    [
        "time,a,b\n2026-03-02T00:00:00Z,1.5,\n2026-03-02T00:01:00Z,2,3\n",
        ",When,a,b,label,host\n0,2026-03-02 00:00,1.5,NaN,0,x\n1,2026-03-02 00:01,2,3,1,x\n",
        "Date;Time;a;b\r\n2026-03-02;00:00:00;1,5;n/a\r\n2026-03-02;00:01:00;2;3\r\n",
        "a,b,timestamp\n1.5,null,1772409600000\n2,3,1772409660000\n",
        "line_no,created_at,a,b,is_attack\n1,1772409600,1.5,,0\n2,1772409660,2,3,1\n",
        '{"t": 1772409600, "values": {"a": 1.5, "b": null}}\n{"t": 1772409660, "values": {"a": 2, "b": 3}}\n',
        '{"t": 1772409600, "a": 1.5}\n{"t": 1772409660, "values": {"a": 2, "b": 3}}\n',
        '[{"t": 1772409600, "values": {"a": 1.5}}, {"t": 1772409660, "values": {"a": 2, "b": 3}}]',
        '{"t": 1772409600, "a": 1.5, "b": NaN}\n{"t": 1772409660, "a": 2, "b": 3}\n',
        '[{"t": 1772409600, "values": {"a": 1.5, "b": -Infinity}}, {"t": 1772409660, "values": {"a": 2, "b": 3}}]',
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text):
    history = read(tmp_path, text).history
    assert history.names == ["a", "b"]
    np.testing.assert_array_equal(history.values, [[1.5, np.nan], [2, 3]])
    np.testing.assert_array_equal(history.t - datetime(2026, 3, 2, tzinfo=UTC).timestamp(), [0, 60])


def test_a_column_of_numbers_that_is_mostly_text_is_left_out_with_the_cell_named(tmp_path):
    found = read(tmp_path, "a,b,host\n1,pending,x\n2,pending,x\n4,3,x\n")
    assert found.history.names == ["a"]
    assert found.notes[0].endswith("left out: mostly text, as in line 2, column 'b': 'pending'; 'host'")


def test_a_column_that_is_formatted_only_at_its_peaks_is_named_with_the_remedy(tmp_path):
    (note,) = read(tmp_path, "a,rps\n1,980\n2,990\n4,1.04 K\n").notes
    assert re.search(r"export plain numbers instead.*line 4, column 'rps': '1.04 K'", note)


def test_numbers_with_units_are_named_with_the_remedy(tmp_path):
    remedy = r"formatted \(export plain numbers instead\), as in line 2, column 'cpu': '17.2%'"
    assert re.search(remedy, read(tmp_path, "a,cpu\n1,17.2%\n2,3%\n").notes[0])
    with pytest.raises(InputError, match=remedy):
        read(tmp_path, "cpu,memory\n17.2%,1.9 GiB\n3%,900 MiB\n")


def test_json_by_columns_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match='orient="records"'):
        read(tmp_path, '{"a": {"60": 1, "120": 2}, "b": {"60": 3, "120": 4}}')


def test_a_measurement_called_time_is_a_series(tmp_path):
    history = read(tmp_path, "time,load\n0.31,1\n0.25,2\n0.4,1\n0.2,3\n").history
    assert (history.names, history.t) == (["time", "load"], None)


@pytest.mark.parametrize("label", ["is_attack", "Attack", "isFraud", "ground truth"])
def test_a_label_goes_by_the_names_that_it_has_in_edge_files(tmp_path, label):
    found = read(tmp_path, f"attack_type,load,{label}\n7,1,0\n3,2,1\n7,1,0\n")
    assert (found.history.names, found.labels.tolist()) == (["load"], [False, True, False])


def test_metrics_whose_names_are_like_those_of_times_and_labels_are_series(tmp_path):
    names = ["time", "attack", "anomaly", "line", "response_time", "created", "attack_rate"]
    lines = [f"{ms},{ms // 10},0.{ms},{ms},{row},{row},{row % 2}" for row, ms in enumerate([31, 25, 40, 25, 31])]
    found = read(tmp_path, "\n".join([",".join(names), *lines]))
    assert (found.history.names, found.history.t, found.labels) == (names, None, None)


def test_a_name_that_begins_like_a_label_is_a_series_if_it_holds_more_than_labels_do(tmp_path):
    found = read(tmp_path, "label_count,label_any\n7,0\n3,1\n")
    assert (found.history.names, found.labels.tolist()) == (["label_count"], [False, True])


def test_a_name_both_in_a_rows_values_and_beside_them_is_refused(tmp_path):
    with pytest.raises(InputError, match="'t' stands both in `values` and beside it"):
        read(tmp_path, '{"t": 60, "values": {"t": 21.5}}\n')


def test_values_that_are_a_list_of_records_are_refused(tmp_path):
    pl.DataFrame({"t": [60], "values": [[{"key": "a", "value": 1.0}]]}).write_parquet(tmp_path / "rows.parquet")
    with pytest.raises(InputError, match="values is a map or a list of records"):
        read_series(tmp_path / "rows.parquet")


def test_nan_within_a_name_stays(tmp_path):
    names = ['rate{le="NaN"}', "a: NaN, -Infinity", "back\\"]
    history = read(tmp_path, json.dumps(dict(zip(names, [-1, 2, np.nan], strict=True)))).history
    assert history.names == names
    np.testing.assert_array_equal(history.values, [[-1, 2, np.nan]])


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_list_of_values_is_in_the_order_of_the_models_series(tmp_path, suffix):
    frame, path = pl.DataFrame({"t": [60, 120], "values": [[1.0, 2.0], [3.0]]}), tmp_path / f"rows.{suffix}"
    (frame.write_ndjson if suffix == "jsonl" else frame.write_parquet)(path)
    found = read_series(path, known=["load", "cpu"])
    assert (found.history.names, found.history.values[0].tolist()) == (["load", "cpu"], [1, 2])
    assert "line 2: values: the list has 1 values, for 2 columns" in found.notes[0]


def test_a_bad_cell_in_a_rows_values_is_named(tmp_path):
    found = read(tmp_path, '{"t": 60, "values": {"a": 1}}\n{"t": 120, "values": {"a": [2]}}\n')
    assert "line 2: a: must be text or a number" in found.notes[0]


@pytest.mark.filterwarnings("error")
def test_infinite_cells_are_read_without_a_warning(tmp_path):
    assert read(tmp_path, "a\n1\n+Inf\n+Inf\n2\n").history.names == ["a"]


def test_a_sent_row_has_the_same_names_for_its_time_and_label():
    reader = PointReader(["a"], timed=True)
    batch, faults = reader.batch([{"created_at": 60, "a": 1, "is_attack": 0, "attack_type": 3}], 1e9)
    assert (batch.matrix().tolist(), np.frombuffer(batch.t).tolist(), faults) == ([[1]], [60], {})


def test_without_times_a_row_of_empty_cells_is_a_step_and_a_blank_line_is_not(tmp_path):
    values = read(tmp_path, "a,b\n1,2\n,\n\n3,4\n,\n").history.values
    np.testing.assert_array_equal(values, [[1, 2], [np.nan, np.nan], [3, 4]])


def test_a_long_table_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match=r"once for each 'metric'; name the columns .* with --by"):
        read(tmp_path, "t,metric,value\n60,a,1\n60,b,2\n120,a,1\n120,b,3\n")


def test_rows_of_senders_with_their_own_columns_may_name_the_sender(tmp_path):
    history = read(tmp_path, "t,host,a,b\n60,x,1,\n60,y,,2\n120,x,1,\n120,y,,3\n").history
    assert (history.names, np.nansum(history.values, axis=0).tolist()) == (["a", "b"], [2, 5])


def test_topologies_and_root_causes_are_read(tmp_path):
    (tmp_path / "edges.csv").write_text("web,db\ndb,disk\n")
    assert read_topology(tmp_path / "edges.csv") == [("web", "db"), ("db", "disk")]
    (tmp_path / "causes.txt").write_text("3-9:2\n10-12:7\n")
    with pytest.raises(InputError, match="line 2"):
        read_root_causes(tmp_path / "causes.txt", ["a", "b"])
