"""The stream that every section scores: 20,000 named nodes with hubs, 8 attributes, most edges on known pairs."""

import numpy as np
import polars as pl

SOURCES, DESTINATIONS = 16_000, 4_000
PEERS_A_SOURCE = 6
NEW_PAIR_SHARE = 0.02
ATTRIBUTES = [f"attr{index}" for index in range(8)]
START, MEAN_GAP_SECONDS = 1_700_000_000.0, 3.0


def traffic(edges: int, seed: int = 0, sources: int = SOURCES, destinations: int = DESTINATIONS) -> pl.DataFrame:
    """Attributes lie from 0 to 1, as River's trees need them."""
    rng = np.random.default_rng(seed)

    def popular(count: int, skew: float, size: int | tuple[int, int]) -> np.ndarray:
        weights = np.arange(1, count + 1) ** -skew
        return rng.choice(count, size, p=weights / weights.sum())

    usual = popular(destinations, 0.9, (sources, PEERS_A_SOURCE))
    u = popular(sources, 0.5, edges)
    known = usual[u, popular(PEERS_A_SOURCE, 1.0, edges)]
    v = np.where(rng.random(edges) < NEW_PAIR_SHARE, rng.integers(destinations, size=edges), known)
    habits = rng.uniform(0.2, 0.8, (len(ATTRIBUTES), sources))
    return pl.DataFrame(
        {
            "u": pl.Series([f"user-{number:05}" for number in range(sources)]).gather(u),
            "v": pl.Series([f"host-{number:04}" for number in range(destinations)]).gather(v),
            "t": (START + rng.exponential(MEAN_GAP_SECONDS, edges).cumsum()).round(3),
            **{
                name: (habit[u] + rng.normal(0, 0.05, edges)).clip(0, 1).round(3)
                for name, habit in zip(ATTRIBUTES, habits, strict=True)
            },
        }
    )


def with_storm(frame: pl.DataFrame, share: float = 0.25, seed: int = 1) -> pl.DataFrame:
    """The same times, with this share of the edges made by twenty scanners that try any node, with odd attributes."""
    rng = np.random.default_rng(seed)
    attack = pl.Series(rng.random(frame.height) < share)
    odd = {
        "u": pl.Series([f"user-{SOURCES - 1 - number:05}" for number in range(20)]).sample(
            frame.height, with_replacement=True, seed=seed
        ),
        "v": frame["u"].shuffle(seed),
        **{name: pl.Series(rng.random(frame.height).round(3)) for name in ATTRIBUTES},
    }
    return frame.with_columns(values.zip_with(attack, frame[name]).alias(name) for name, values in odd.items())


def with_ids(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(id=pl.format("dc1:{}", pl.int_range(pl.len())))


def with_dates(frame: pl.DataFrame) -> pl.DataFrame:
    moments = (pl.col("t") * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    return frame.with_columns(t=moments.dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"))


def json_batches(frame: pl.DataFrame, size: int) -> list[bytes]:
    return [piece.write_json().encode() for piece in _nested(frame).iter_slices(size)]


def json_edges(frame: pl.DataFrame) -> list[bytes]:
    return _nested(frame).write_ndjson().encode().splitlines()


def _nested(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(pl.exclude(ATTRIBUTES), m=pl.struct(ATTRIBUTES))
