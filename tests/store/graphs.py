"""Graphs of a few bytes, for tests of a store alone."""

import secrets

from oddlink_service.store.contract import Checkpoint, Layer, Mark

STORES = ["sqlite", "redis"]
"""Each has a URL from the fixture `store_url`."""
START = Mark(0, b"start")


async def staged(store, name, mark=START, *, on=None, keep=False, blobs=(b"state",)):
    """A checkpoint whose blobs are stored, and which nothing names yet. With `keep`, it is a delta on `on`."""
    own = secrets.token_hex(4)
    keys = [f"{on.id if on else 'seed'}-{own}-{index}" for index in range(len(blobs))]
    for key, blob in zip(keys, blobs, strict=True):
        await store.put(name, key, blob, overdraw=on is not None)
    return Checkpoint(id=own, mark=mark, layers=[*(on.layers if keep else []), Layer(keys, sum(map(len, blobs)))])


async def created(store, name="g"):
    checkpoint = await staged(store, name)
    assert await store.create(name, checkpoint, limit=10)
    return checkpoint


async def appended(store, payloads, name="g", after=START):
    marks = []
    for payload in payloads:
        _, after = await store.append(name, after, payload)
        marks.append(after)
    return marks


async def payloads(store, name="g", after=START):
    found = []
    while entries := (await store.read(name, after))[0]:
        found += [entry.payload for entry in entries]
        after = entries[-1].mark
    return found
