"""Every detector behind a real service, with its state in a real Redis."""

import numpy as np
import polars as pl

from oddlink.detectors.catalog import DETECTORS
from oddlink.events.frames import batch_of
from oddlink.scorer import GraphScorer
from tests.servers import RedisServer
from tests.service import Service


def post(service, graph, frame):
    edges = frame.select("u", "v", "t", m=pl.struct("auth", "bytes")).to_dicts()
    reply = service.http.post(f"/v1/graphs/{graph}/edges?explain=all", json=edges)
    return reply.raise_for_status().json()["results"]


def test_each_detector_serves_the_offline_scores_from_redis_through_a_kill(bundle_of, stream, tmp_path):
    stream = stream[:100]
    models = []
    for name in DETECTORS:
        bundle_of(name).save(tmp_path / name)
        models += ["--model", f"{name}={tmp_path / name}"]
    with RedisServer() as redis, Service("--redis-url", redis.url, *models) as service:
        served = {name: post(service, name, stream[:1]) + post(service, name, stream[1:40]) for name in DETECTORS}
        service.kill()
        service.start()
        for name in DETECTORS:
            served[name] += post(service, name, stream[40:])
    for name, results in served.items():
        offline = GraphScorer(bundle_of(name).state()).score(batch_of(stream), explain="all").results(explain="all")
        scores = [result["score"] for result in results]
        np.testing.assert_allclose(scores, [result.score for result in offline], rtol=0, atol=1e-3, err_msg=name)
        neighbors = [[neighbor["node"] for neighbor in result.get("neighbors", [])] for result in results]
        assert neighbors == [[neighbor.node for neighbor in result.neighbors or []] for result in offline], name
        assert any(neighbors), name
