"""Bundles and stored states of every format version still open, and mean what they meant.

A failure here says that a change would misread users' data. `scripts/format_samples.py` makes a new version's samples.
"""

import functools
import gzip

import msgspec
import pytest

from oddlink.bundle import Bundle
from oddlink.state.segment import FORMAT_VERSION
from oddlink_service.replica.kinds import scorer_of
from tests.store.samples import SAMPLES, Sample, seen

pytestmark = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


def samples_of(version):
    samples = msgspec.json.decode((SAMPLES / str(version) / "expected.json").read_bytes(), type=dict[str, Sample])
    assert list(samples) == ["edges", "series"]
    return samples


def roughly(expected):
    """Another processor may round otherwise."""
    return msgspec.structs.replace(expected, scores=pytest.approx(expected.scores, abs=0.01))


def test_bundles_open(version):
    for name, sample in samples_of(version).items():
        scorer = scorer_of(Bundle.load(SAMPLES / str(version) / name).state())
        assert seen(scorer, sample.probe) == roughly(sample.in_bundle)


@pytest.mark.anyio
async def test_stored_states_open(version, start, store_url, empty_redis, tmp_path):
    folder = SAMPLES / str(version)
    if store_url:
        for command in msgspec.msgpack.decode(gzip.decompress((folder / "redis.msgpack.gz").read_bytes())):
            empty_redis.call(*command)
    else:
        (tmp_path / "data").mkdir()
        (tmp_path / "data/oddlink.sqlite").write_bytes(gzip.decompress((folder / "oddlink.sqlite.gz").read_bytes()))
    replicas = await start({})
    for name, sample in samples_of(version).items():
        replica = await replicas.get(name)
        assert sample.in_store.alerts
        assert await replica.read(functools.partial(seen, probe=sample.probe)) == roughly(sample.in_store)
        assert replica.skipped == 0
