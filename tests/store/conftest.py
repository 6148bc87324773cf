import pytest

from oddlink_service.store.catalog import open_store
from tests.servers import RedisServer, redis_cluster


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


@pytest.fixture(params=["sqlite", "redis"])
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
