"""Replicas inside the test's own process, and the offline replay that they are held to."""

import asyncio

from oddlink.events.batch import EdgeBatch, pack_numbers, pack_texts, unpack_numbers
from oddlink.scorer import GraphScorer


def offline(bundle, changes):
    """Give a scorer batches, commands and `(bundle, replace_memory)` in turn. Returns it, and the scores."""
    scorer, scores = GraphScorer(bundle.state()), []
    for change in changes:
        if isinstance(change, EdgeBatch):
            scores.append(scorer.score(change).score.tolist())
        elif isinstance(change, tuple):
            scorer.roll_out(*change)
        else:
            scorer.apply(change)
    return scorer, scores


def replayed(bundle, changes):
    return offline(bundle, changes)[0].state.digest()


def edge(u, v, after):
    """One edge, at the time of a batch's last."""
    return EdgeBatch(t=pack_numbers(unpack_numbers(after.t)[-1:]), u=pack_texts([u]), v=pack_texts([v]))


async def post(replicas, batches, name="g"):
    """Send batches one after another, and return their scores."""
    replica = await replicas.get(name)
    return [scores_in(await replica.submit(batch)) for batch in batches]


def scores_in(answer):
    scores, start, stop = answer
    return scores.score[start:stop].tolist()


async def digest(replicas, name="g"):
    return await (await replicas.get(name)).read(lambda scorer: scorer.state.digest())


async def kill(replicas):
    """End as `kill -9` would: with no checkpoint."""
    for replica in replicas.loaded.values():
        replica.close()
    await replicas.stop()


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)


def before_call(monkeypatch, store, method, action, *, count=1):
    """Have `action` happen just before a store's `count`th call of a method."""
    original, calls = getattr(store, method), iter(range(1, 10**9))

    async def preceded(*arguments, **options):
        if next(calls) == count:
            await action()
        return await original(*arguments, **options)

    monkeypatch.setattr(store, method, preceded)
