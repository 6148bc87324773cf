import itertools
from contextlib import ExitStack

import pytest

from oddlink.bundle import Bundle
from oddlink.events.frames import message_columns
from oddlink_service.client import Client
from tests.servers import RedisServer
from tests.service import Service

_numbers = itertools.count()


@pytest.fixture(scope="package")
def on_redis(edge_bundle):
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(appendonly="yes"))
        service = stack.enter_context(Service("--model", edge_bundle, "--redis-url", redis.url, "--max-graphs", 200))
        service.redis = redis
        yield service


@pytest.fixture(scope="package")
def on_sqlite(edge_bundle):
    with Service("--model", edge_bundle, "--max-graphs", 200) as service:
        yield service


@pytest.fixture
def service(on_sqlite):
    return on_sqlite


@pytest.fixture
def new_graph(service, edge_bundle):
    """Seeds a graph from a bundle, and gives its name. It is deleted after the test."""
    names = []

    def seed(bundle=edge_bundle):
        names.append(f"graph{next(_numbers)}")
        if bundle is not None:
            with Client(service.url, graph=names[-1]) as client:
                client.roll_out(Bundle.load(bundle))
        return names[-1]

    yield seed
    for name in names:
        service.http.delete(f"/v1/graphs/{name}")


@pytest.fixture
def graph(new_graph):
    """The path of a graph that is as the bundle left it."""
    return f"/v1/graphs/{new_graph()}"


@pytest.fixture(scope="package")
def edges(edge_stream):
    """The stream as users send it."""
    names = [column.name for column in message_columns(edge_stream)]
    return [
        {"u": row["u"], "v": row["v"], "t": row["t"], "m": {name: row[name] for name in names}}
        for row in edge_stream.iter_rows(named=True)
    ]


@pytest.fixture(scope="package")
def guarded(tmp_path_factory):
    """With tokens and small limits, all set through the environment, and no bundle."""
    tokens = tmp_path_factory.mktemp("secrets") / "ingest"
    tokens.write_text("ingest-one\r\ningest-two\r\n")
    settings = {
        "INGEST_TOKEN_FILE": tokens,
        "READ_TOKEN": "read-only",
        "ADMIN_TOKEN": "site-admin@site",
        "MAX_BODY_BYTES": 200_000,
        "MAX_BUFFERED_BYTES": 300_000,
        "MAX_ROWS": 1000,
        "MAX_CONNECTIONS": 8,
        "MAX_GRAPHS": 4,
        "LOG_LEVEL": "debug",
    }
    with Service(
        token="everything", env={f"ODDLINK_{name}": str(value) for name, value in settings.items()}
    ) as service:
        yield service
