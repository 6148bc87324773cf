"""What is particular to SQLite: a folder, and the processes that share it."""

import asyncio
import subprocess
import sys

import pytest

from oddlink_service.store.errors import StoreError, StoreFullError
from tests.store.graphs import START, appended, created, payloads

pytestmark = pytest.mark.anyio

WRITER = """
import asyncio, itertools, sys
from oddlink_service.store.contract import Mark
from oddlink_service.store.sqlite import SqliteStore

async def main(folder, writer):
    store, mark = SqliteStore(folder), Mark(0, b"start")
    for count in itertools.count():
        _, mark = await store.append("g", mark, f"{writer}-{count}".encode())
        print(mark.position, f"{writer}-{count}", flush=True)

asyncio.run(main(*sys.argv[1:]))
"""


async def test_two_processes_share_a_folder_and_lose_nothing_when_killed(connect, tmp_path):
    store = connect(None)
    await created(store)
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "data", name], stdout=subprocess.PIPE)
        for name in "ab"
    ]
    lines = [writer.stdout.readline() for writer in writers for _ in range(50)]
    for writer in writers:
        writer.kill()
        lines += writer.communicate()[0].splitlines(keepends=True)
    acknowledged = dict(line.split() for line in lines if line.endswith(b"\n"))
    log = await payloads(store)
    assert len(acknowledged) >= 100
    assert len(set(log)) == len(log)
    assert {position: log[int(position) - 1] for position in acknowledged} == acknowledged


async def test_many_may_open_a_new_folder_at_once(connect):
    stores = [connect(None) for _ in range(8)]
    assert await asyncio.gather(*(store.names() for store in stores)) == [[]] * 8


async def test_the_data_is_for_its_owner_alone(connect, tmp_path):
    await created(connect(None))
    folder = tmp_path / "data"
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())} == {0}


async def test_a_file_that_is_no_database_is_reported_and_left_alone(connect, tmp_path):
    path = tmp_path / "data" / "oddlink.sqlite"
    path.parent.mkdir()
    path.write_text("not a database " * 100)
    with pytest.raises(StoreError, match="not a database"):
        await connect(None).check()
    assert path.read_text() == "not a database " * 100


async def test_a_full_disk_refuses_an_append_whole_and_the_store_goes_on(connect):
    store = connect(None)
    await created(store)
    await asyncio.wrap_future(store._thread.submit(store._value, "PRAGMA max_page_count = 1"))
    with pytest.raises(StoreFullError):
        await store.append("g", START, bytes(100_000))
    await appended(store, [b"small"])
    assert await payloads(store) == [b"small"]
