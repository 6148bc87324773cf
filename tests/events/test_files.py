import gzip
import json
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from oddlink.errors import InputError
from oddlink.events.batch import Column, unpack_numbers, unpack_texts
from oddlink.events.files import history_of, read_history
from oddlink.events.frames import batch_of, is_logons, message_columns
from oddlink.events.options import FileOptions
from oddlink.events.reading import pieces
from oddlink.events.tables import read_table
from oddlink.events.writing import write_frame

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="the public data sets are not in ../shared/data")

T0 = 1_773_446_400.0  # 2026-03-14
CLEAN = "u,v,t,bytes,auth\n007,NA,1773446400,1234.5,NTLM\nbob,db 1,1773446460,2,Kerberos\nbob,NA,1773446520,,NTLM\n"
EDGES = pl.DataFrame(
    {
        "u": ["007", "bob", "bob"],
        "v": ["NA", "db 1", "NA"],
        "t": [T0, T0 + 60, T0 + 120],
        "bytes": [1234.5, 2.0, None],
        "auth": ["NTLM", "Kerberos", "NTLM"],
    }
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="edges.csv", columns=None, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_history([path], FileOptions(**options), columns=columns)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(pieces, "FIRST_BLOCK", 200)
    monkeypatch.setattr(pieces, "BLOCK", 90)


def errors(history):
    return {int(place.rpartition(" ")[2]): error for place, error in history.bad.select("place", "error").rows()}


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1234,5"),
    "points between thousands": CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "commas between thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaces between thousands": CLEAN.replace(",", ";").replace("1234.5", "1\u00a0234,5"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "quoted and padded": each_line(lambda line: ", ".join(f'"{cell}"' for cell in line.split(","))),
    "last column empty": each_line(lambda line: line + ","),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "title": "Logons by source, destination and time\nExported,2026-03-15\n\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "commented header": "# " + CLEAN,
    "other names": CLEAN.replace("u,v,t", " Source ,DST,Time Stamp"),
    "row numbers": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "n/a": CLEAN.replace(",,", ",N/A,"),
    "milliseconds": CLEAN.replace("0,", "0000,"),
    "dates": CLEAN.replace("1773446400", "14/03/2026")
    .replace("1773446460", "2026-03-14T01:01:00+01:00")
    .replace("1773446520", "14/03/2026 0:02"),
    "date and time apart": CLEAN.replace(",t,", ",Date,Time,")
    .replace("1773446400", "14.03.2026,00:00")
    .replace("1773446460", "14.03.2026,00:01")
    .replace("1773446520", "14.03.2026,00:02"),
    "flat JSON": EDGES.write_ndjson(),
    "nested JSON": EDGES.select("u", "v", "t", m=pl.struct("bytes", "auth")).write_ndjson(),
    "JSON array": EDGES.write_json(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, way):
    history = read(SAVED[way])
    assert_frame_equal(history.frame, EDGES)
    assert history.remarks() == []


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "tsv", "jsonl", "jsonl.gz", "parquet"])
def test_what_is_written_reads_back(tmp_path, suffix):
    frame = EDGES.with_columns(
        u=pl.Series(["=cmd|'/c calc'!A1", "'@x", 'a,"b"\nc']),
        id=pl.Series(["1", None, "-3"]),
        label=pl.Series([0, 1, None], dtype=pl.Int8),
        label_name=pl.Series([None, "s-c", None]),
        label_origin=pl.Series([None, "ws1", None]),
    )
    write_frame(frame, tmp_path / f"edges.{suffix}")
    assert_frame_equal(read_history([tmp_path / f"edges.{suffix}"]).frame, frame, check_column_order=False)


def test_no_cell_of_a_csv_file_is_a_formula(tmp_path):
    write_frame(pl.DataFrame({"=a": ["=1+1", "+x", "-x", "@x", "\tx", "-1.5", "-", "x=1"]}), tmp_path / "out.csv")
    expected = ["'=a", "'=1+1", "'+x", "'-x", "'@x", "'\tx", "-1.5", "-", "x=1"]
    assert (tmp_path / "out.csv").read_text().splitlines() == expected


def test_each_bad_row_is_named_with_its_line_field_and_cause(read):
    rows = [
        ",b,1,1",
        "a,b,soon,1",
        "a,b,,1",
        "a,b,-1,1",
        f"a,b,{time.time() + 90_000},1",
        "a,b,1,NaN",
        "a,b,1,-inf",
        "a,b,1,many",
        f"a,{'é' * 126},1,1",
        "a\0,b,1,1",
        "a,b,1",
        "a,b,1,1,1",
        'a,"b,1,1',
    ]
    history = read("Title\n\nu,v,t,x\n" + '"two\nlines",b,1,1\n\n' + "\n".join(rows) + "\na,b,2,2" * 30)
    assert errors(history) == {
        7: "u: is missing",
        8: "t: 'soon' is not a time",
        9: "t: is missing",
        10: "t: is negative, or before 1970",
        11: "t: is more than a day ahead of the clock",
        12: "x: 'NaN' is not a finite number",
        13: "x: '-inf' is not a finite number",
        14: "x: 'many' is not a number",
        15: "v: is longer than 250 bytes",
        16: "u: holds a NUL character",
        17: "the row has 3 fields, and the table has 4 columns",
        18: "the row has 5 fields, and the table has 4 columns",
        19: "a quote is not closed, or text follows it",
    }
    assert history.frame["u"].to_list() == ["two\nlines"] + ["a"] * 30
    assert "13 of 44 rows cannot be used" in history.remarks()[0]


def test_a_last_line_cut_short_is_a_bad_row(read):
    assert list(errors(read(CLEAN + "bob,NA,17734"))) == [5]


def test_bad_lines_of_json_cost_no_other(read):
    lines = [
        '{"u": 7, "v": "b", "t": 1, "m": [1, 2]}',
        '{"u": "a", "v": "b", "t": 1, "m": [1',
        "",
        '{"u": {"name": "a"}, "v": "b", "t": 1}',
        '{"u": "a", "v": "b", "t": 1, "m": [1, 2, 3]}',
        '{"u": "a", "v": "b", "t": true}',
        "[1]",
        '{"u": 7.0, "v": " b ", "t": "1970-01-01T00:00:02Z", "m": [3, 4.5], "id": 9}',
    ]
    history = read("\n".join(lines), "edges.jsonl")
    assert history.frame.rows() == [("7", "b", 1, None, 1, 2), ("7", "b", 2, "9", 3, 4.5)]
    found = errors(history)
    assert list(found) == [2, 4, 5, 6, 7]
    assert "not a JSON object" in found[2]
    assert found[4].startswith("u: must be text or a number")
    assert found[5] == "m: the list has 3 values, for 2 columns"


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "the file is empty"),
        ("u,v,t\n", {}, "no rows"),
        ("u,v,t\na,b,x\n", {}, "no row is valid"),
        ("a,b,t\nx,y,1\n", {}, "no column is recognised as the source"),
        ("u,v,t,x,x\na,b,1,2,3\n", {}, "2 columns are called 'x'"),
        ("1,2,3,4\n1,2,3,4\n", {}, "4 columns and no header"),
        ("u,v,t\na,b,03/04/2026\n", {}, "--time-format dmy or mdy"),
        ('u,v,t,x\na,b,1,"1,234"\n', {}, "--decimal"),
        ("u,v,t\na,b,20260314\na,b,20260315\n", {}, "--time-format '%Y%m%d'"),
        ("u,v,t\na,b,202603141509\n", {}, "--time-format '%Y%m%d%H%M'"),
        ("u,v,t,*\na,b,1,2\n", {}, "a column cannot be called"),
        (";x y\n", {}, "no column is recognised"),
        (CLEAN, {"u": "who"}, "--u who: there is no such column"),
        (CLEAN, {"m": ["size"]}, "--m size: there is no such column"),
        (CLEAN, {"u": "v", "v": "v"}, "different columns"),
        (CLEAN, {"time_format": "iso"}, "time format"),
        (CLEAN.encode("utf-16"), {}, "not text in UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], {}, "cut short"),
        (b"PAR1 and nothing else", {}, "Parquet data is damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(read, content, options, cause):
    with pytest.raises(InputError, match=cause):
        read(content, **options)


def test_options_settle_what_is_ambiguous(read):
    content = 'u,v,t,x\na,b,03/04/1970,"1,234"\n'
    assert read(content, time_format="dmy", decimal=",").frame.row(0)[2:] == (92 * 86_400, 1.234)
    assert read(content, time_format="mdy", decimal=".").frame.row(0)[2:] == (62 * 86_400, 1234)


def test_labels_row_numbers_and_other_times_are_never_features(read):
    rows = "".join(f"{n},a,b,{n},{n % 2},{n % 2},2026-01-01,{n + 500},{n % 3}\n" for n in range(30))
    history = read("idx,u,v,t,Label,is_attack,date,counter,size\n" + rows)
    assert message_columns(history.frame) == [Column("size", "numeric")]
    assert history.frame["label"].to_list() == [0, 1] * 15
    assert message_columns(read("u,v,t,label,x\na,b,1,0,2\n", m=["*"]).frame) == [Column("x", "numeric")]


def test_a_column_of_codes_is_categorical_unless_told_otherwise(read):
    content = "u,v,t,zip,dst_port,size,ok\na,b,1,01234,443,3,True\na,b,2,98765,80,4,FALSE\n"
    assert read(content).frame.row(0)[3:] == ("01234", "443", 3.0, "true")
    assert read(content, categorical=["size"], numeric=["dst_port"]).frame.row(0)[3:] == ("01234", 443.0, "3", "true")


@pytest.mark.usefixtures("small_blocks")
def test_a_column_that_turns_to_text_late_is_categorical_and_loses_no_row(read):
    values = ["1.50"] * 60 + ["http"] * 40
    history = read("u,v,t,service\n" + "".join(f"a,b,1,{value}\n" for value in values))
    assert history.frame["service"].to_list() == values


@pytest.mark.usefixtures("small_blocks")
def test_a_key_that_json_brings_late_is_a_column(read):
    rows = [{"u": "a", "v": "b", "t": 1}] * 40 + [{"u": "a", "v": "b", "t": 1, "id": "x", "m": {"size": 3}}]
    frame = read("\n".join(map(json.dumps, rows))).frame
    assert frame.select("id", "size").rows() == [(None, None)] * 40 + [("x", 3.0)]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text("ab,\"\n'=é;", min_size=1, max_size=6).map(lambda text: f"{text}z".strip()), max_size=40))
def test_where_blocks_are_cut_changes_nothing(tmp_path_factory, names):
    frame = pl.DataFrame({"u": ["a", *names]}).with_columns(v="u", t=pl.int_range(pl.len()).cast(pl.Float64))
    path = tmp_path_factory.getbasetemp() / "cut.csv"
    write_frame(frame, path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "FIRST_BLOCK", 20)
        patch.setattr(pieces, "BLOCK", 30)
        assert_frame_equal(read_history([path]).frame, frame)


def test_several_files_are_one_history_sorted_stably(tmp_path):
    (tmp_path / "a.csv").write_text("u,v,t,Size\nfirst,x,03/04/1970,1\n,x,03/04/1970,1\nlast,x,03/05/1970,2\n")
    (tmp_path / "b.tsv").write_text("size\tsrc\tdst\tts\n3\tsecond\tx\t03/04/1970\n4\tearly\tx\t02/13/1970\n")
    history = read_history([tmp_path])
    assert history.ordered.select("u", "Size").rows() == [("early", 4), ("first", 1), ("second", 3), ("last", 2)]
    assert history.frame["u"].to_list() == ["first", "last", "second", "early"]
    assert history.bad["place"].to_list() == [f"{tmp_path / 'a.csv'}, line 3"]
    assert "Sorted by time: 2 rows" in history.remarks()[-1]
    kept = read_history([tmp_path], FileOptions(keep_order=True))
    assert (kept.ordered["u"].to_list(), kept.moved) == (["first", "last", "second", "early"], 0)


def test_columns_take_the_bundles_kinds_and_differences_are_said(read):
    bundled = [Column("auth", "categorical"), Column("bytes", "categorical"), Column("hops", "numeric")]
    history = read("u,v,t,BYTES,Auth,note\na,b,1,512,NTLM,x\n", columns=bundled)
    assert message_columns(history.frame) == bundled
    assert history.frame.row(0) == ("a", "b", 1, "NTLM", "512", None)
    assert ["'hops'" in history.notes[0], "'note'" in history.notes[1]] == [True, True]
    listed = read('{"u":"a","v":"b","t":1,"m":["NTLM",512.0,2]}', columns=bundled)
    assert listed.frame.row(0) == ("a", "b", 1, "NTLM", "512", 2.0)


def test_a_file_with_no_header_is_read_by_names_or_positions(read):
    content = "10.0.0.1,10.0.0.2,06/13/1970-07:55,-\n10.0.0.3,10.0.0.2,06/13/1970-07:56,smurf\n"
    named = read(content, header=["u", "v", "t", "label"]).frame
    assert named.select("u", "label", "label_name").rows() == [("10.0.0.1", 0, None), ("10.0.0.3", 1, "smurf")]
    assert_frame_equal(read(content, u="1", v="2", t="3", label="4").frame, named)
    assert_frame_equal(read(content, u="1", v="2", t="3").frame, named.select("u", "v", "t"))


def test_snap_edge_lists(read):
    history = read("# Directed graph\n# Nodes: 3 Edges: 2\n1 2 10\n3  1\t11\n", "graph.txt")
    assert history.frame.rows() == [("1", "2", 10), ("3", "1", 11)]
    assert read("1 2 10").frame.rows() == [("1", "2", 10)]


def test_jodies_users_and_items_are_different_nodes(read):
    header = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features\n"
    frame = read(header + "0,0,0.0,0,0.5,1.5,2.5\n1,0,36.0,1,0.1,0.2,0.3\n").frame
    assert frame.columns == ["u", "v", "t", "m0", "m1", "m2", "label"]
    assert frame.rows() == [("user:0", "item:0", 0, 0.5, 1.5, 2.5, 0), ("user:1", "item:0", 36, 0.1, 0.2, 0.3, 1)]


def test_dyglibs_messages_come_from_the_array_beside_the_file(read, tmp_path):
    content = ",u,i,ts,label,idx\n0,1,2,0.0,0,2\n1,3,4,5.0,0,1\n"
    np.save(tmp_path / "ml_x.npy", [[0, 0], [1, 2], [3, 4]])
    assert read(content, "ml_x.csv").frame.rows() == [("1", "2", 0, 3, 4, 0), ("3", "4", 5, 1, 2, 0)]
    np.save(tmp_path / "ml_x.npy", np.zeros((3, 2)))
    assert message_columns(read(content, "ml_x.csv").frame) == []
    np.save(tmp_path / "ml_x.npy", np.ones((2, 2)))
    with pytest.raises(InputError, match="past the 2 rows"):
        read(content, "ml_x.csv")


def test_snaps_mooc_counts_users_and_targets_apart(read):
    frame = read("ACTIONID\tUSERID\tTARGETID\tTIMESTAMP\n0\t0\t0\t6.0\n1\t1\t0\t41.0\n").frame
    assert frame.select("u", "v").rows() == [("user:0", "item:0"), ("user:1", "item:0")]


def test_a_list_without_times_is_refused_for_that(read):
    with pytest.raises(InputError, match="needs a source, a destination and a time"):
        read("# FromNodeId\tToNodeId\n30\t1412\n30\t3352\n")


def test_a_folder_of_dyglibs_is_read_once_however_it_is_named(tmp_path):
    table, array = tmp_path / "ml_x.csv", tmp_path / "ml_x.npy"
    table.write_text(",u,i,ts,label,idx\n0,1,2,0.0,0,1\n")
    (tmp_path / "x.csv").write_text("user_id,item_id,timestamp,state_label\n0,0,0.0,0\n")
    assert "ml_x.npy" in read_history([table]).notes[0]
    np.save(array, [[0], [7]])
    for paths in ([tmp_path], [table, array]):
        history = read_history(paths)
        assert (history.frame.rows(), history.notes) == ([("1", "2", 0, 7, 0)], [])
    with pytest.raises(InputError, match="holds no edges"):
        read_history([array])


def test_a_status_that_a_bundle_has_in_its_message_is_no_outcome(tmp_path):
    (tmp_path / "web.csv").write_text("time,user,source,destination,status\n1,alice,ws1,web,302\n")
    frame = read_history([tmp_path / "web.csv"], columns=[Column("status", "numeric")]).frame
    assert frame.select("outcome", "status").rows() == [("success", 302)]


def test_normalised_events_are_logons(read):
    history = read(
        "time,user,source,destination,outcome,id,auth\n"
        "1,alice,ws1,db,success,e1,ntlm\n2,alice,-,db,FAILURE,e2,ntlm\n3,alice,,,success,e3,\n4,a,b,c,maybe,e4,\n"
    )
    assert is_logons(history.frame)
    batch = batch_of(history.frame)
    assert (unpack_texts(batch.source), batch.failed, unpack_texts(batch.ids)) == (["ws1", ""], b"\0\1", ["e1", "e2"])
    assert unpack_numbers(batch.t).tolist() == [1, 2]
    assert errors(history) == {
        4: "user, source, destination: at least two are needed",
        5: "outcome: 'maybe' is neither success nor failure (for plain edges, give --u and --v)",
    }


def test_a_raw_log_is_recognised_with_no_format(read):
    line = "2026-03-14T00:00:00Z web1 sshd[7]: Accepted password for alice from 10.0.0.5 port 5 ssh2\n"
    history = read(line + "2026-03-14T00:00:01Z web1 CRON[8]: tick\n", "auth.log")
    assert history.frame.select("time", "source", "destination").rows() == [(T0, "10.0.0.5", "web1")]
    assert history.notes


def test_edges_and_logons_do_not_mix(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    (tmp_path / "b.csv").write_text("time,user,source,destination,outcome\n1,a,b,c,success\n")
    with pytest.raises(InputError, match=r"b\.csv: this file holds logons"):
        read_history([tmp_path])


def test_a_frame_is_checked_like_a_file():
    frame = pl.DataFrame({"src": [1.0, None, 2.5], "dst": [2, 3, 4], "ts": [1, 2, 3], "m": [[0.5], [1.0], [2.0]]})
    history = history_of(frame.with_columns(pl.from_epoch("ts")))
    assert history.frame.rows() == [("1", "2", 1, 0.5)]
    assert errors(history) == {1: "u: is missing", 2: "u: '2.5' is neither text nor a whole number"}


def test_a_wide_table_has_numbers_text_and_faults(tmp_path):
    (tmp_path / "wide.csv").write_text(
        "Load\nWhen;Use;\ntime;cpu;disk\n2026-03-14;0,5;n/a\n\n2026-03-15;1,5\n2026-03-16;NaN;2\n"
    )
    table = read_table(tmp_path / "wide.csv")
    assert table.frame.fill_nan(-1).rows() == [
        ("2026-03-14", 0.5, None),
        ("2026-03-15", 1.5, None),
        ("2026-03-16", -1, 2),
    ]
    assert (table.lines.tolist(), list(table.faults), table.headed) == ([4, 6, 7], [1], True)
    (tmp_path / "bare.csv").write_text("1\n2\n")
    assert read_table(tmp_path / "bare.csv").frame.to_dict(as_series=False) == {"1": [1, 2]}


@needs_data
@pytest.mark.parametrize(
    ("name", "edges", "nodes"),
    [("ml_uci.csv.gz", 59_835, 1_899), ("CollegeMsg.txt.gz", 59_835, 1_899), ("ml_enron.csv.gz", 125_235, 184)],
)
def test_public_graphs_read_as_they_are(name, edges, nodes):
    history = read_history([DATA / "graphs" / name])
    assert (history.frame.height, pl.concat([history.frame["u"], history.frame["v"]]).n_unique()) == (edges, nodes)
    assert (message_columns(history.frame), history.bad.height) == ([], 0)


def test_a_folder_of_logs_may_hold_files_with_no_logons(tmp_path):
    (tmp_path / "auth.log").write_text(
        "2026-03-14T00:00:00Z web1 sshd[7]: Accepted password for al from ws1 port 5 ssh2"
    )
    (tmp_path / "auth.log.1").write_text("")
    (tmp_path / "notes.txt").write_text("Copied from web1 on Monday.\n")
    (tmp_path / "vpn.csv").write_text("time,user,source,destination,outcome\n1773446401,bo,ws2,vpn,failure\n")
    assert read_history([tmp_path]).frame["user"].to_list() == ["al", "bo"]


def test_amounts_that_json_holds_as_text_are_numbers_and_a_few_codes_are_not(read):
    rows = [{"u": "a", "v": "b", "t": 1, "m": {"bytes": str(7 * n), "event": str(4624 + n % 2)}} for n in range(200)]
    assert read("\n".join(map(json.dumps, rows))).frame.row(1)[3:] == (7.0, "4625")
