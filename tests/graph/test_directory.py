import numpy as np
import polars as pl
import pytest

from oddlink.commands import Erase
from oddlink.errors import NotFoundError
from oddlink.events.frames import batch_of
from oddlink.scorer import GraphScorer
from oddlink.settings import Limits
from oddlink.state.state import State
from tests.conftest import START, office

SMALL = Limits(nodes=200, pairs=400, ids=50)


def strangers(count, start):
    return pl.DataFrame({"u": [f"x{n}" for n in range(count)], "v": "server-0", "t": start + np.arange(count) / 10})


def test_a_flood_of_names_evicts_only_itself_and_is_counted():
    scorer, history = GraphScorer.cold(SMALL), office(3000)
    scorer.score_frame(history)
    known = scorer.describe().nodes
    scorer.score_frame(strangers(5000, history["t"][-1]))
    assert all(scorer.node(f"person-{number}").established for number in range(60))
    assert (scorer.describe().nodes, scorer.describe().evicted_nodes) == (200, known + 5000 - 200)
    assert scorer.describe().pairs == 400


def test_a_name_that_only_fails_stays_on_probation():
    scorer = GraphScorer.cold()
    logons = {
        "user": ["guess", "alice"] * 5,
        "source": "ws",
        "destination": "db",
        "outcome": ["failure", "success"] * 5,
    }
    scorer.score_frame(pl.DataFrame({"time": START + 100.0 * np.arange(10), **logons}))
    assert (scorer.node("user:guess").established, scorer.node("user:alice").established) == (False, True)


def test_newcomers_get_in_when_every_node_is_established():
    scorer = GraphScorer.cold(SMALL)
    names = [f"n{number // 2}" for number in range(2000)]
    scorer.score_frame(pl.DataFrame({"u": names, "v": "hub", "t": START + 61.0 * np.arange(2000)}))
    assert scorer.node("n999").established
    assert scorer.node("hub").count == 2000


@pytest.mark.parametrize("size", [1, 37])
def test_eviction_and_ids_do_not_depend_on_batches_or_reloading(size):
    history = office(400)
    frame = pl.concat([history, strangers(500, history["t"][-1])], how="diagonal")
    frame = frame.with_columns(id=pl.Series(np.random.default_rng(0).integers(300, size=len(frame))).cast(pl.String))
    whole, pieces, scores = GraphScorer.cold(SMALL), GraphScorer.cold(SMALL), []
    expected = whole.score(batch_of(frame))
    for number, piece in enumerate(frame.iter_slices(size)):
        if number % 20 == 19:
            pieces = GraphScorer(State(pieces.state.segments()))
        scores += pieces.score(batch_of(piece)).score.tolist()
    assert 50 < expected.duplicate.sum() < 300
    assert scores == expected.score.tolist()
    assert pieces.state.digest() == whole.state.digest()


def test_a_repeated_id_gets_its_first_score_and_changes_nothing():
    scorer, frame = GraphScorer.cold(), office(500).with_columns(id=pl.int_range(500).cast(pl.String))
    first = scorer.score(batch_of(frame))
    before = scorer.state.digest()
    again = scorer.score(batch_of(frame))
    assert again.duplicate.all()
    assert again.score.tolist() == first.score.tolist()
    assert scorer.state.digest() == before


def test_an_erased_node_leaves_no_name_or_pair():
    scorer = GraphScorer.cold()
    scorer.score_frame(office(1000), record=True)
    pairs = scorer.describe().pairs - scorer.node("person-59").pairs
    scorer.apply(Erase("person-59"))
    with pytest.raises(NotFoundError):
        scorer.node("person-59")
    assert scorer.describe().pairs == pairs
    assert "person-59" not in repr(list(scorer.state.segments()))


def test_nodes_are_found_by_part_of_their_name_in_either_case():
    scorer = GraphScorer.cold()
    scorer.score_frame(office(2000))
    assert scorer.find_nodes("SON-5", limit=3) == ["person-5", "person-50", "person-51"]
