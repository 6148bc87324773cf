import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from oddlink.errors import InputError
from oddlink.settings import Limits
from oddlink.training.train import train
from oddlink_service import client as package
from oddlink_service.client import Buffer, Client, Edge, RefusedError, UnreachableError
from tests.conftest import QUICK
from tests.servers import HOST, free_port
from tests.store.proxy import CuttingProxy


def scores(reply):
    return [answer.score for answer in reply.results]


def test_the_client_exports_just_these():
    assert (
        " ".join(package.__all__) == "Alert Answer Buffer Client Edge EdgesReply Neighbor RefusedError UnreachableError"
    )


def test_a_batch_whose_reply_is_lost_is_stored_once(service, new_graph, edges):
    with Client(service.url, graph=new_graph()) as direct:
        expected = scores(direct.score(edges[:300]))
    with (
        CuttingProxy(service.port) as proxy,
        Client(f"{HOST}:{proxy.port}", graph=new_graph(), batch_size=100) as client,
    ):
        proxy.cut(b"POST")
        proxy.cut(b"POST")
        reply = client.score(iter(edges[:300]))
        assert (scores(reply), reply.duplicates, client.describe().edges) == (expected, 100, 300)


def test_a_named_index_gives_the_times_and_logons_may_be_a_frame(service, new_graph):
    frame = pd.DataFrame(
        {"u": "a", "v": ["b", "c"]}, index=pd.to_datetime([1_800_000, 1_800_060], unit="s").rename("t")
    )
    with Client(service.url, graph=new_graph()) as client:
        client.score(frame)
        assert (client.node("a").first, client.node("a").last) == (1_800_000, 1_800_060)
    logons = frame.set_axis(["user", "destination"], axis=1).rename_axis("time").assign(outcome="success")
    with Client(service.url, graph=new_graph(), batch_size=1) as client:
        assert [reply.accepted for reply in client.events(logons)] == [1, 1]
        assert client.node("user:a").last == 1_800_060


def test_it_moves_on_to_a_replica_that_answers(service, new_graph, edges):
    dead = f"{HOST}:{free_port()}"
    with Client([dead, service.url], graph=new_graph()) as client:
        assert client.score(edges[:5]).accepted == 5
    with Client(dead, retry_seconds=0.1) as client, pytest.raises(UnreachableError, match=dead):
        client.score(edges[:5])


def test_a_batch_that_is_too_large_is_split_and_a_wrong_token_is_not_tried_again(guarded):
    with Client(guarded.url, token="ingest-one") as client:
        reply = client.score([Edge("a", "b")] * 1500 + [{"u": "a"}])
    assert (reply.accepted, reply.results[-1].error) == (1500, "v: is missing or empty")
    with Client(guarded.url, token="unknown") as client:
        for call in (client.describe, lambda: next(client.alerts(-1))):
            with pytest.raises(RefusedError, match="401"):
                call()


def test_values_of_numpy_and_datetimes_are_sent_as_what_they_hold(service, new_graph):
    plain = Edge(7, "b", 1_750_000_000, {"bytes": 1.5})
    fancy = {
        "u": np.int64(7),
        "v": "b",
        "t": datetime.fromtimestamp(1_750_000_000, UTC),
        "m": {"bytes": np.float32(1.5)},
    }
    with Client(service.url, graph=new_graph()) as client:
        first, second = client.score([plain, fancy], learn=False, explain="all").results
        assert first == second
        assert first.parts
        with pytest.raises(InputError, match="a list"):
            client.score(fancy)


def test_alerts_are_followed_across_a_restart(service, new_graph, edges):
    with Client(service.url, graph=new_graph()) as client:

        def alerts_of(some):
            return [answer.alert_id for answer in client.score(some).results if answer.alert]

        client.set_threshold("fixed", 1)
        assert alerts_of(edges[:200])
        alerts, expected = client.alerts(), alerts_of(edges[200:400])
        assert next(alerts).id == expected[0]
        assert service.stop() == 0
        service.start()
        expected += alerts_of(edges[400:600])
        assert [next(alerts).id for _ in expected[1:]] == expected[1:]
        alerts.close()
        assert len(list(client.incidents(limit=2))) == len(list(client.incidents(limit=1000))) > 2


def test_a_buffer_answers_each_edge_in_order_and_keeps_those_it_could_not_send(service, new_graph, edges):
    answered = []
    with Client(service.url, graph=new_graph()) as direct:
        expected = scores(direct.score(edges))
    with (
        Client(service.url, graph=new_graph()) as client,
        Buffer(client, lambda *pair: answered.append(pair)) as buffer,
    ):
        for edge in edges:
            buffer.add(edge)
    assert [(edge, answer.score) for edge, answer in answered] == list(zip(edges, expected, strict=True))
    with Client(f"{HOST}:{free_port()}", retry_seconds=0.1) as client:
        buffer = Buffer(client, print)
        with pytest.raises(UnreachableError), buffer:
            buffer.add(edges[0])
    assert buffer.unsent == edges[:1]


def test_the_examples_in_the_docs_run(service, new_graph, edges):
    name, page = new_graph(), (Path(__file__).parents[2] / "docs" / "client.md").read_text()
    with Client(service.url, graph=name) as client:
        assert any(answer.alert for answer in client.score(edges).results)
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    code = "\n".join(examples).replace("http://localhost:8000", service.url).replace('"default"', repr(name))
    names = {}
    exec(code, names)
    assert len(examples) >= 4
    assert names["client"].describe().edges > len(edges)
    names["client"].close()


def test_a_reader_is_told_how_many_alerts_made_room_before_it_came_to_them(
    service, new_graph, edge_history, edges, tmp_path
):
    train(edge_history[-1000:], options=QUICK, limits=Limits(alerts=100)).save(tmp_path)
    with Client(service.url, graph=new_graph(tmp_path)) as client:
        client.set_threshold("fixed", 0.01)
        first, *raised = [answer.alert_id for answer in client.score(edges).results if answer.alert]
        alerts, read = client.alerts(first), []
        while not read or read[-1].id != raised[-1]:
            read.append(next(alerts))
        alerts.close()
    assert len(read) <= 100 < len(raised) == len(read) + sum(alert.missed for alert in read)
