"""Which store to use."""

from pathlib import Path

from oddlink_service.store.contract import Store
from oddlink_service.store.redis import RedisStore
from oddlink_service.store.sqlite import SqliteStore


def open_store(redis_url: str | None, data_dir: Path, *, wait_for_replicas: int | None = None) -> Store:
    """Redis if there is a URL, else SQLite in the folder. Nothing is touched before the first call."""
    return RedisStore(redis_url, wait_for_replicas) if redis_url else SqliteStore(data_dir)
