"""The guarantees that hold for every detector in the catalog."""

import functools
import itertools

import numpy as np
import polars as pl
import pytest

from oddlink.bundle import Bundle
from oddlink.commands import Erase, Freeze
from oddlink.detectors.catalog import detector_class
from oddlink.detectors.contract import KINDS, TrainingOptions
from oddlink.errors import BundleError
from oddlink.events.frames import batch_of
from oddlink.graph.hashing import hash_text
from oddlink.scorer import GraphScorer
from oddlink.settings import Limits, Threshold
from oddlink.state.state import State
from oddlink.training.train import train
from tests.conftest import office


def scorer_of(bundle):
    return GraphScorer(bundle.state())


def scores_in_requests(scorer, frame, sizes):
    """Requests of these sizes, and then one for the rest."""
    cuts = [0, *np.cumsum(sizes), len(frame)]
    return np.concatenate([scorer.score(batch_of(frame[a:b])).score for a, b in itertools.pairwise(cuts)])


@pytest.fixture(scope="session")
def in_one_request(bundle_of, stream):
    @functools.cache
    def scored(name):
        scorer = scorer_of(bundle_of(name))
        return scorer.score(batch_of(stream)).score, scorer.state.digest()

    return scored


def test_scores_and_state_do_not_depend_on_the_size_of_requests(name, bundle, stream, in_one_request):
    scorer = scorer_of(bundle)
    scores = scores_in_requests(scorer, stream, [1] * 20 + [2, 3, 5, 9, 17, 33, 1, 70, 1, 1])
    assert len(np.unique(scores)) > 1
    assert np.array_equal(scores, in_one_request(name)[0])
    assert scorer.state.digest() == in_one_request(name)[1]


def test_a_saved_bundle_and_then_its_deltas_carry_on_with_the_same_scores(
    name, bundle, stream, in_one_request, tmp_path
):
    bundle.save(tmp_path)
    scorer = scorer_of(Bundle.load(tmp_path))
    segments, scores = list(scorer.state.segments()), []
    # TGN steps in the second entry, and so changes nodes that only the first entry named.
    for position, entry in enumerate((stream[:48], stream[48:52]), 1):
        scorer.state.position = position
        scores += [scorer.score(batch_of(entry)).score]
        segments += scorer.state.segments(since=position - 1)
    restarted = GraphScorer(State(segments))
    assert restarted.state.digest() == scorer.state.digest()
    scores += [restarted.score(batch_of(stream[52:])).score]
    assert np.array_equal(np.concatenate(scores), in_one_request(name)[0])


def test_a_dry_run_changes_nothing_and_its_edges_do_not_see_one_another(name, bundle, stream, in_one_request):
    scorer = scorer_of(bundle)
    before = scorer.state.digest()
    stranger = stream[:1].with_columns(u=pl.lit("stranger"))
    batch = batch_of(pl.concat([stranger, stream[:1], stranger, stream[:1]]))
    tried, judged = scorer.judge(batch, learn=False, explain="all", hide_ties=False, record=True)
    assert scorer.state.digest() == before
    logits = judged.judgements["raw"][:, 0]
    assert logits[0] == logits[2] != logits[1] == logits[3]
    # So a real edge, too, is scored before it is learned.
    assert tried.score[1] == tried.score[3] == in_one_request(name)[0][0]
    assert logits[1] == scorer.score_frame(stream[:1])["logit"][0]


def test_with_ties_hidden_their_order_changes_no_score(bundle, stream):
    tied = stream[:120].with_columns(t=(pl.col("t") / 300).ceil() * 300).with_row_index("label_row")
    shuffled = tied.sample(fraction=1, shuffle=True, seed=0).sort("t", maintain_order=True)
    assert not shuffled.equals(tied)
    in_order, out_of_order = (scorer_of(bundle).score_frame(rows, hide_ties=True) for rows in (tied, shuffled))
    assert in_order["score"].gather(shuffled["label_row"]).equals(out_of_order["score"])


def test_odd_input_is_scored_flagged_and_explained(bundle, stream):
    now = stream["t"][0]
    odd = pl.DataFrame(
        {
            "u": ["newcomer", "person-1", "person-2", "person-2", "person-3", "person-4"],
            "v": ["new-server", "person-1", "server-1", "server-1", "server-1", "server-2"],
            "t": [now, now, now + 1, now + 1, now - 7200, now + 2],
            "auth": ["ntlm", "ntlm", None, None, "ntlm", "never seen"],
            "bytes": [1.0, 1.0, None, None, 1.0, 1e300],
        }
    )
    scorer = scorer_of(bundle)
    assert len(scorer.score(batch_of(odd[:0]))) == 0
    results = scorer.score(batch_of(odd), explain="all").results(explain="all")
    assert all(0 <= result.score < 100 and result.kind in (*KINDS, "burst") and result.parts for result in results)
    assert "new-node" in results[0].flags
    assert "self-loop" in results[1].flags
    assert "late" in results[4].flags
    assert np.isfinite(scorer.score(batch_of(stream[:20])).score).all()


def test_state_levels_off_under_a_flood_and_eviction_does_not_depend_on_requests(bundle, stream):
    flood = stream.with_columns(u=pl.format("visitor-{}", pl.int_range(pl.len())))
    whole, cut = (GraphScorer.new(bundle.model, Limits(nodes=100, pairs=100), Threshold()) for _ in range(2))
    scores = scores_in_requests(whole, flood, [150])
    assert np.array_equal(scores, scores_in_requests(cut, flood, [99, 1, 1, 7, 100]))
    assert whole.describe().evicted_nodes > 100
    assert whole.state.table("nodes").used <= 101
    assert whole.state.table("pairs").used <= 101
    assert whole.state.digest() == cut.state.digest()


def test_a_frozen_graph_does_not_get_used_to_a_new_pair(bundle, stream):
    repeated = pl.concat([stream[:1].with_columns(u=pl.lit("newcomer"), v=pl.lit("new-server"))] * 3)
    scorer = scorer_of(bundle)
    scorer.apply(Freeze(True))
    assert scorer.score_frame(repeated)["logit"].n_unique() == 1
    scorer.apply(Freeze(False))
    assert scorer.score_frame(repeated)["logit"].n_unique() > 1


def test_an_erased_node_is_in_no_record(bundle, stream):
    scorer = scorer_of(bundle)
    node = stream["v"][9]
    scorer.score(batch_of(stream[:10]))

    def mentions():
        tables = [segment for segment in scorer.state.segments() if hasattr(segment, "columns")]
        wanted = int(hash_text(node)).to_bytes(8, "little")
        return sum(cells.data.count(wanted) for table in tables for cells in table.columns.values())

    assert mentions()
    scorer.apply(Erase(node))
    assert not mentions()
    assert np.isfinite(scorer.score(batch_of(stream[10:70])).score).all()


def test_a_seed_gives_one_model_which_takes_over_live_memory_unless_that_is_learned(name, bundle, history, stream):
    budget = 20_000 if name == "profile" else 64
    again = train(history, detector=name, options=TrainingOptions(max_edges=budget), like=bundle)
    assert again.model.name == bundle.model.name
    scorer = scorer_of(bundle)
    scorer.score(batch_of(stream[:1].with_columns(u=pl.lit("newcomer"))))
    if detector_class(name).keeps_memory:
        scorer.roll_out(again, replace_memory=False)
        assert scorer.find_nodes("newcomer")
    else:
        with pytest.raises(BundleError, match="only under the weights"):
            scorer.check_roll_out(again, replace_memory=False)


def test_logons_without_attributes_train_and_score(name):
    edges = office(420, people=12)
    logons = edges.select(
        time="t",
        user="u",
        source=pl.when(pl.int_range(pl.len()) % 5 > 0).then("desk-of-" + pl.col("u")),
        destination="v",
        outcome=pl.when(pl.int_range(pl.len()) % 17 == 0).then(pl.lit("failure")).otherwise(pl.lit("success")),
    )
    bundle = train(logons[:380], detector=name, options=TrainingOptions(max_edges=64))
    scorer = scorer_of(bundle)
    tried = scorer.score(batch_of(logons[380:381]), learn=False).score
    scores = scorer.score(batch_of(logons[380:])).score
    assert np.isfinite(scores).all()
    assert scores[0] == tried[0]


@pytest.mark.parametrize("delay", [3 * 86_400, -2 * 3_600], ids=["three days after training", "a two-hour backlog"])
def test_a_gap_or_a_backlog_raises_no_storm(bundle, history, delay):
    normal = office(150, seed=2, start=history["t"][-1] + delay, people=30)
    assert scorer_of(bundle).score(batch_of(normal)).alert.mean() < 0.2


def test_a_fresh_bundle_is_calibrated_from_its_first_row(name, in_one_request):
    assert (in_one_request(name)[0][:50] >= 1).mean() < 0.4
