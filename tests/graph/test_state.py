import json

import pytest

from oddlink.bundle import Bundle
from oddlink.errors import BundleError
from oddlink.events.frames import batch_of
from oddlink.scorer import GraphScorer
from oddlink.state.segment import pack, unpack
from oddlink.state.state import State


def test_a_snapshot_and_its_deltas_make_the_same_state(logon_bundle, logon_stream):
    scorer = GraphScorer(Bundle.load(logon_bundle).state())
    stored = [pack(segment) for segment in scorer.state.segments()]
    for position, piece in enumerate(logon_stream.iter_slices(300), 1):
        scorer.state.position = position
        scorer.score(batch_of(piece))
        stored += map(pack, scorer.state.segments(since=position - 1, size=20_000))
    assert scorer.casebook.opened
    assert GraphScorer(State(map(unpack, stored))).state.digest() == scorer.state.digest()


def test_a_delta_holds_only_the_rows_that_changed(edge_bundle, edge_stream):
    scorer = GraphScorer(Bundle.load(edge_bundle).state())
    scorer.state.position = 1
    scorer.score(batch_of(edge_stream.head(1)))
    rows = {s.name: len(s.rows) // 4 for s in scorer.state.segments(since=0) if s.name in ("nodes", "pairs")}
    assert rows == {"nodes": 2, "pairs": 1}


def test_records_laid_out_in_another_way_are_refused():
    state = State()
    state.small("clock", [("now", "f8")], 1)
    with pytest.raises(BundleError, match="not laid out"):
        State(state.segments()).small("clock", [("now", "i8")], 1)


@pytest.mark.parametrize("name", ["weights.safetensors", "state.msgpack", "manifest.json"])
def test_a_damaged_bundle_names_its_file(edge_bundle, name):
    files = Bundle.load(edge_bundle).files()
    with pytest.raises(BundleError, match=f"{name} is damaged"):
        Bundle.from_files(files | {name: files[name][:-5]})


def test_a_bundle_of_a_later_format_is_refused(edge_bundle):
    with pytest.raises(BundleError, match="format version 99"):
        Bundle.from_files(Bundle.load(edge_bundle).files() | {"manifest.json": json.dumps({"format_version": 99})})


def test_a_bundle_is_not_written_over_other_files(edge_bundle, tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    with pytest.raises(BundleError, match="is not a bundle"):
        Bundle.load(edge_bundle).save(tmp_path)
    assert (tmp_path / "manifest.json").read_text() == "mine"
