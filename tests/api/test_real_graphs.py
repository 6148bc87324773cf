"""The paper's protocol on public graphs: train on 70%, then stream the rest with injected anomalies."""

from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from oddlink.events.files import read_history
from oddlink.scorer import GraphScorer
from oddlink.synthetic.injection import injected_splits
from oddlink.training.train import train
from oddlink_service.client import Client

GRAPHS = Path(__file__).parents[3] / "shared" / "data" / "graphs"


@pytest.mark.skipif(not GRAPHS.exists(), reason="the public data sets are not in ../shared/data")
@pytest.mark.parametrize("name", ["uci", "enron"])
def test_structural_anomalies_are_found_through_the_service_on_redis_and_with_ties_hidden(on_redis, name):
    history, validation, test = injected_splits(read_history([GRAPHS / f"ml_{name}.csv.gz"]).ordered, "s-c")
    bundle, rest = train(history), pl.concat([validation, test])
    with Client(on_redis.url, graph=name) as client:
        client.roll_out(bundle)
        served = [answer.score for answer in client.score(rest.select("u", "v", "t").to_dicts()).results]
        client.delete()
    hidden = GraphScorer(bundle.state()).score_frame(rest, hide_ties=True)["score"]
    aucs = [100 * roc_auc_score(test["label"], scores[-test.height :]) for scores in (served, hidden)]
    print(f"{name}: s-c AUC {aucs[0]:.2f} through the service, {aucs[1]:.2f} offline with ties hidden")
    assert min(aucs) >= 90
