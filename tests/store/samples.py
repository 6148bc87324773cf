"""What the samples of each storage format hold, for the script that makes them and the test that opens them."""

import functools
from pathlib import Path

import msgspec
import numpy as np

from oddlink.alerting.incidents import AlertQuery
from oddlink.series.history import History
from oddlink.series.train import train
from oddlink_service.replica.kinds import Rows

SAMPLES = Path(__file__).with_name("formats")


class Seen(msgspec.Struct):
    """What a user sees of a state."""

    model: str
    frozen: bool
    alerts: list[int]
    muted: list[str]
    scores: list[float]


class Sample(msgspec.Struct):
    probe: Rows
    in_bundle: Seen
    in_store: Seen


def seen(scorer, probe):
    about, casebook = scorer.describe(), scorer.casebook
    alerts = [alert.id for alert in casebook.alerts(AlertQuery()).items]
    scores = scorer.score(probe, learn=False).score.tolist()
    return Seen(about.model, about.frozen, alerts, [mute.node for mute in casebook.mutes()], scores)


def dump_redis(server):
    """The commands that make a server's keys again. A dump file would not load into an older Redis."""
    commands = []
    with server.client() as client:
        for key in sorted(client.keys()):
            match client.type(key):
                case b"string":
                    commands.append([b"SET", key, client.get(key)])
                case b"list":
                    commands.append([b"RPUSH", key, *client.lrange(key, 0, -1)])
                case b"set":
                    commands.append([b"SADD", key, *client.smembers(key)])
                case b"hash":
                    commands += [[b"HSET", key, *field] for field in client.hgetall(key).items()]
                case b"zset":
                    commands += [[b"ZADD", key, n, name] for name, n in client.zrange(key, 0, -1, withscores=True)]
    return msgspec.msgpack.encode(commands)


@functools.cache
def series_bundle():
    return train(History(["a", "b", "c"], np.random.default_rng(0).normal(size=(300, 3))))
