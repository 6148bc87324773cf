import polars as pl
import pytest

from oddlink.bundle import Bundle, Model
from oddlink.events.frames import batch_of
from oddlink_service.replica.replicas import Replicas
from oddlink_service.store.catalog import open_store
from tests.servers import RedisServer, redis_cluster
from tests.store.graphs import STORES
from tests.store.processes import kill


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture(scope="session")
def shared_redis():
    with RedisServer(save="3600 1") as server:
        yield server


@pytest.fixture(scope="session")
def shared_cluster():
    with redis_cluster(password="s3cret") as servers:
        yield servers


@pytest.fixture
def empty_redis(shared_redis):
    shared_redis.call("FLUSHDB")
    return shared_redis


@pytest.fixture(params=STORES)
def store_url(request):
    """None stands for SQLite."""
    if request.param == "cluster":
        servers = request.getfixturevalue("shared_cluster")
        for server in servers:
            server.call("FLUSHDB")
        return servers[0].url
    return request.getfixturevalue("empty_redis").url if request.param == "redis" else None


@pytest.fixture
async def connect(tmp_path):
    """Opens a store as one more process would."""
    stores = []

    def connect(url, **options):
        stores.append(open_store(url, tmp_path / "data", **options))
        return stores[-1]

    yield connect
    for store in stores:
        await store.close()


@pytest.fixture
async def start(connect, store_url, bundle):
    """Starts the replicas of one more process on the test's store, with the graph `g` seeded."""
    started = []

    async def start(bundles=None, url=store_url, **options):
        started.append(Replicas(connect(url), **options))
        await started[-1].start({"g": bundle} if bundles is None else bundles)
        return started[-1]

    yield start
    for replicas in started:
        await kill(replicas)


@pytest.fixture(scope="session")
def bundle(edge_bundle):
    return Bundle.load(edge_bundle)


@pytest.fixture(scope="session")
def retrained(bundle):
    """Other weights for the same memory."""
    old, state = bundle.model, bundle.state()
    weights = {name: array * 1.1 if array.dtype.kind == "f" else array for name, array in old.arrays().items()}
    Model.of(old.kind, old.detector, old.settings, weights).put_in(state)
    return Bundle.of(state, {})


@pytest.fixture(scope="session")
def batches(edge_stream):
    """Forty batches of ten edges, each edge with an id."""
    stream = edge_stream.head(400).with_columns(id=pl.int_range(400).cast(pl.String))
    return [batch_of(piece) for piece in stream.iter_slices(10)]
