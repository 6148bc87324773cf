import doctest
import io
import json
import math
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddlink.errors import InputError
from oddlink.events import wire
from oddlink.events.batch import Column
from oddlink.events.rows import as_sent, fields_of, pack_rows
from oddlink.events.times import seconds
from oddlink.events.wire import BatchTooLargeError, EdgeReader
from oddlink.events.wire_arrow import read_arrow

NOW = 1_800_000_000.0
COLUMNS = [Column("auth", "categorical"), Column("bytes", "numeric")]
GOOD = {"u": "alice", "v": "db", "t": 1000.5, "m": {"auth": "NTLM", "bytes": 512.0}, "id": None}
BUNDLED, COLD = EdgeReader(COLUMNS), EdgeReader(None)
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def rows_of(parsed):
    """Each edge as it was understood, or the text of its error."""
    batch, faults = parsed
    rows = np.arange(len(batch))
    good = map(as_sent, pack_rows(batch, rows, fields_of(batch, rows)))
    return [faults[row].message if row in faults else next(good) for row in range(len(batch) + len(faults))]


def read(body, reader=BUNDLED):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return rows_of(reader.batch(reader.edges(body)[0], NOW))


def arrow(table, **options):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue()


def read_table(body, columns=COLUMNS):
    return rows_of(read_arrow(body, columns, NOW, lambda rows: None)[0])


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(wire) == (0, 4)


@pytest.mark.parametrize(
    "body",
    ["[{0},{0}]", "{0}\n{0}\n", "{0}\r\n\r\n{0}", "{0}{0}", "\ufeff[{0}, {0}]", " \n[\n{0},\n{0}\n]\n", "{1}\n{1}"],
)
def test_every_way_to_frame_two_edges_reads_alike(body):
    assert read(body.format(json.dumps(GOOD), json.dumps(GOOD, indent=2)).encode()) == [GOOD, GOOD]


@pytest.mark.parametrize(
    "change",
    [
        {"m": ["NTLM", 512]},
        {"m": {"bytes": "512", "auth": " NTLM ", "unknown": [1]}},
        {"m": None, "auth": "NTLM", "bytes": 512},
        {"u": " alice", "t": "1970-01-01T01:16:40.5+01:00", "shipper": {"name": "x"}},
        {"m": None, "m.auth": "NTLM", "m.bytes": 512},
        {"t": "1000.5", "id": ""},
        {"m": {"Auth": "NTLM", "BYTES": 512}},
        {"m": None, "attributes": ["NTLM", 512]},
        {"m": {"auth": "NTLM"}, "attributes": {"bytes": 512}},
        {"m": {"auth": "NTLM", "bytes": None}, "bytes": 512},
        {"m": ["NTLM", None], "bytes": 512},
        {"m": {"Bytes": 1, "auth": "NTLM", "bytes": 512}},
    ],
)
def test_every_way_to_spell_an_edge_reads_alike(change):
    assert read([GOOD | change]) == [GOOD]


def test_numbers_and_booleans_are_categories_as_a_file_spells_them():
    sent = [4624, 4624.0, "4624", 1.5, True, "True", None, ""]
    found = [edge["m"].get("auth") for edge in read([GOOD | {"m": [value, 1]} for value in sent])]
    assert found == ["4624", "4624", "4624", "1.5", "true", "true", None, None]


def test_seven_is_one_node_and_a_time_left_out_is_now():
    assert read({"u": 7, "v": "7"}) == [{"u": "7", "v": "7", "t": NOW, "m": {}, "id": None}]


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"u": None}, "u: is missing or empty"),
        ({"v": "  "}, "v: is missing or empty"),
        ({"u": True}, "u: must be a string or an integer"),
        ({"u": ["a"]}, "u: must be a string or an integer"),
        ({"u": "é" * 126}, "u: is 252 bytes long, and the limit is 250"),
        ({"v": "a\0b"}, "v: holds a NUL character"),
        ({"v": "\ud800"}, "v: is not valid UTF-8"),
        ({"id": "x" * 251}, "id: is 251 bytes long"),
        ({"t": math.nan}, "t: a time must be a finite number"),
        ({"t": -1}, "t: the time is negative"),
        ({"t": True}, "t: a time must be a number"),
        ({"t": "2026-02-30T00:00:00Z"}, "t: '2026-02-30T00:00:00Z' is not a day"),
        ({"t": NOW + 86_401}, "more than a day ahead of the clock"),
        ({"m": [1]}, "m: has 1 values, and the model's message has 2"),
        ({"m": "text"}, "m: must be an object or a list"),
        ({"m": {"bytes": math.nan}}, "m.bytes: must be a finite number"),
        ({"m": ["a", -math.inf]}, "m.bytes: must be a finite number"),
        ({"m": {"bytes": 10**400}}, "m.bytes: must be a finite number"),
        ({"m": {"bytes": "many"}}, "m.bytes: must be a number, not 'many'"),
        ({"m": {"auth": {"a": 1}}}, "m.auth: must be a string, a number or a boolean"),
        ({"m": {"auth": "x" * 1025}}, "m.auth: is 1,025 bytes long"),
    ],
)
def test_a_bad_edge_names_its_field_and_cause_and_spares_the_rest(change, error):
    before, bad, *after = read([GOOD, GOOD | change, GOOD, GOOD])
    assert error in bad
    assert [before, *after] == [GOOD] * 3


def test_a_broken_line_costs_only_itself():
    line = json.dumps(GOOD).encode()
    found = read(b"\n".join([line[:20], line, b"7", line.replace(b"alice", b"\xff"), line]))
    assert found[1] == found[4] == GOOD
    assert [found[0][:20], found[2][:25], found[3]] == [
        "the line is not JSON",
        "an edge must be an object",
        "u: is not valid UTF-8",
    ]


@pytest.mark.parametrize(
    "body", [b"", b" \n", b"{", b'[\n{"u":1,"v":2},\n{"u":1,"v":2}\n', b"[" * 100_000, b"u,v\n1,2"]
)
def test_a_body_that_holds_no_edges_is_refused_whole(body):
    with pytest.raises(InputError, match="the body is"):
        read(body)


def test_without_a_bundle_each_value_has_its_own_kind():
    sent = [{"x": 1}, {"x": "1"}, [2.5, True], {"": 1}, {f"c{i}": 1 for i in range(1025)}]
    found = read([GOOD | {"m": message} for message in sent], COLD)
    assert [edge["m"] for edge in found[:3]] == [{"x": 1.0}, {"x": "1"}, {"m0": 2.5, "m1": "true"}]
    assert found[3].startswith("m: a key is empty")
    assert found[4] == "m: has 1,025 values, and the limit is 1,024"


@pytest.mark.parametrize(
    "body",
    [json.dumps([GOOD | {"m": {f"c{i}": 1}} for i in range(1025)]).encode(), b"[" + b"{}," * 1_000_000 + b"{}]"],
    ids=["columns", "objects"],
)
def test_a_body_that_would_swell_in_memory_is_refused(body):
    with pytest.raises(BatchTooLargeError):
        read(body, COLD)


def test_a_column_may_have_any_name():
    reader = EdgeReader([Column('a"b', "numeric"), Column("m", "numeric")])
    sent = [{"m": {'a"b': 1, "m": 2}}, {"m": [1, 2]}, {'a"b': 1, "m": 2}]
    assert [edge["m"] for edge in read([GOOD | each for each in sent], reader)] == [{'a"b': 1.0, "m": 2.0}] * 3


scalars = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=4), st.sampled_from(["7", "NA", "TRUE"])
)
values = st.one_of(scalars, st.lists(scalars, max_size=2))
moments = st.builds(
    lambda moment, zone, digits: moment.replace(tzinfo=zone).isoformat().replace("+", digits + "+", moment.microsecond),
    st.datetimes(datetime(1969, 1, 1), datetime(2028, 1, 1)),
    st.sampled_from([UTC, timezone(timedelta(hours=5, minutes=30))]),
    st.sampled_from(["", "999"]),
)
edges = st.fixed_dictionaries(
    {"u": st.one_of(st.just("a"), scalars), "v": st.integers(0, 3)},
    optional={
        "t": st.one_of(moments, st.integers(0, 2 * 10**18), st.floats(0, 2e12), values),
        "id": scalars,
        "m": st.one_of(values, st.dictionaries(st.sampled_from(["auth", "bytes", "x"]), values)),
        "ts": st.one_of(st.none(), st.just(5)),
    },
)


@seeded
@given(st.lists(edges, min_size=4, max_size=6), st.sampled_from([BUNDLED, COLD, EdgeReader([])]))
def test_an_edge_reads_the_same_alone_as_in_any_company(sent, reader):
    alone = [read(edge, reader)[0] for edge in sent]
    assert read(sent, reader) == alone
    # A NaN sends the whole body down the slow path.
    assert read([*sent, {"u": math.nan}], reader)[:-1] == alone


@seeded
@given(st.lists(moments.filter(lambda text: 0 <= seconds(text) < NOW), min_size=4, max_size=6))
def test_a_column_of_dates_agrees_to_the_bit_with_one_date(texts):
    assert [edge["t"] for edge in read([GOOD | {"t": text} for text in texts])] == list(map(seconds, texts))


@seeded
@given(st.lists(st.one_of(st.integers(0, 18 * 10**17), st.floats(0, 1.8e12)), min_size=4, max_size=6))
def test_a_column_of_epochs_agrees_to_the_bit_with_one_epoch(epochs):
    assert read([GOOD | {"t": t} for t in epochs]) == [read(GOOD | {"t": t})[0] for t in epochs]


@seeded
@given(st.lists(st.tuples(st.integers(0, 400), st.binary(max_size=3)), max_size=4), st.booleans())
def test_damaged_bytes_give_edges_or_a_clear_error(damage, as_arrow):
    table = pa.table({"u": ["a", "b"], "v": pa.array(["c", "c"]).dictionary_encode(), "bytes": [1.0, None]})
    body = bytearray(arrow(table) if as_arrow else json.dumps([GOOD] * 4).encode())
    for place, patch in damage:
        body[place * 2 : place * 2 + len(patch)] = patch
    try:
        found = (read_table if as_arrow else read)(bytes(body))
    except InputError as error:
        found = [str(error)]
    assert all(isinstance(row, str) or row["u"] for row in found)


def test_arrow_means_what_json_means():
    sent = {
        "u": ["alice", None, "bob", "carol", "dan"],
        "v": [7, 8, 9, 10, 11],
        "t": [1000.5, 1.0, None, 1.7e12, 5.0],
        "auth": ["NTLM", "x", None, "True", "y"],
        "bytes": [512.0, 1.0, None, 3.0, math.nan],
    }
    frame = pl.DataFrame(sent)
    from_polars = frame.with_columns(pl.col("auth").cast(pl.Categorical)).write_ipc_stream(None).getvalue()
    nested = [{"u": u, "v": v, "t": t, "m": {"auth": auth, "bytes": size}} for u, v, t, auth, size in frame.rows()]
    for body in (from_polars, arrow(pa.table(sent))):
        assert read_table(body) == read(nested)
        assert read_table(body, None) == read(nested, COLD)


def test_arrow_timestamps_are_read_to_the_microsecond():
    table = pa.table({"u": ["a"], "v": ["b"], "t": pa.array([1_700_000_000_123_456_999], pa.timestamp("ns"))})
    assert read_table(arrow(table))[0]["t"] == seconds("2023-11-14T22:13:20.123456999Z")


def test_arrow_that_would_swell_in_memory_is_refused():
    repeated = pa.DictionaryArray.from_arrays(pa.array([0] * 1000, pa.int8()), ["x" * 100_000])
    with pytest.raises(BatchTooLargeError):
        read_table(arrow(pa.table({"u": repeated})))
    views = pl.DataFrame({"u": ["x" * 100_000]})[[0] * 1000].write_ipc_stream(None).getvalue()
    with pytest.raises(BatchTooLargeError):
        read_table(views)
    for column in (pa.array(["a"]), repeated):
        with pytest.raises(InputError, match="no compression"):
            read_table(arrow(pa.table({"u": column}), compression="zstd"))


@pytest.mark.parametrize("name", ["ts", "time", "timestamp", "datetime", "event_time", "Timestamp"])
@pytest.mark.parametrize("reader", [BUNDLED, COLD])
def test_a_time_under_another_usual_name_is_not_taken_for_none(name, reader):
    rows = [{"u": "a", "v": "b", name: 5}, {"u": "a", "v": "b", "t": 6, name: 9}, {"u": "a", "v": "b"}]
    for sent in (rows, [row | {"m": {}} for row in rows]):
        assert [edge["t"] for edge in read(sent, reader)] == [5, 6, NOW]
    table = pa.table({"u": ["a"], "v": ["b"], name: pa.array([5], pa.timestamp("s"))})
    assert [edge["t"] for edge in read_table(arrow(table), reader.columns)] == [5]


def test_a_column_of_the_message_that_is_called_time_stays_one():
    [edge] = read({"u": "a", "v": "b", "time": 0.25}, EdgeReader([Column("time", "numeric")]))
    assert (edge["t"], edge["m"]) == (NOW, {"time": 0.25})


def test_the_ends_go_by_a_files_names_and_a_logon_is_not_taken_for_an_edge():
    sent = {"Src": "alice", "dst": "db", "Time": 1000.5, "Auth": "NTLM", "bytes": 512.0}
    assert read(sent) == read_table(arrow(pa.Table.from_pylist([sent]))) == [GOOD]
    assert read({"user": "ann", "source": "ws1", "destination": "db"}) == [
        "this is a logon and no edge: post it to `events`"
    ]


def test_keys_that_are_not_read_are_named_bar_labels():
    body = json.dumps(GOOD | {"label": 1, "when": 5, "m": {"size": 1, "\ud800": 2}}).encode()
    assert BUNDLED.edges(body)[1] == ["when", "m.size", "m.?"]
    assert COLD.edges(body)[1] == ["when"]
    assert EdgeReader([]).edges(json.dumps(GOOD).encode())[1] == ["m.auth", "m.bytes"]
    assert read_arrow(arrow(pa.table({"u": [1], "size": [1]})), COLUMNS, NOW, print)[1] == ["size"]
