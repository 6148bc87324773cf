"""The synthetic graph of Poštuvan et al. (TMLR 2024, Algorithm 1), regular in structure, context and time.

Pairs come from a stochastic block model. Each is active for one short stretch, in which it recurs at even intervals,
with a message set by the classes of its two ends. The constants and the default sizes are those of Appendix A.1.
"""

import numpy as np
import polars as pl

from oddlink.compiled import Array
from oddlink.errors import InputError
from oddlink.events.batch import MAX_COLUMNS

COMMUNITIES = 10
SHARE_WITHIN = 6 / 7
"""Of the pairs: six times as many lie within a community as between two."""
OCCURRENCES = 50
"""Of a pair, on average."""
DURATION = 1e8
ACTIVE_MEAN = 0.01 * DURATION
ACTIVE_DEVIATION = 0.005 * DURATION
JITTER = 0.05
"""The standard deviation of an edge's time, as a share of its pair's interval."""
CLASSES = 5
MESSAGE_NOISE = 0.05
MESSAGE_DECIMALS = 4
"""Far below the noise. Rounding keeps text files small, and equal to Parquet when read back."""
MAX_NODES = 10_000_000
MAX_NUMBERS = 1_000_000_000
"""In the whole frame, which is held in memory: 8 GB."""


def paper_graph(*, nodes: int = 10_000, edges: int = 1_000_000, dimensions: int = 100, seed: int = 0) -> pl.DataFrame:
    """About `edges` edges in time order, as columns `u`, `v`, `t` and `m0`, `m1`, ...

    With `dimensions=0` there is no message; the pairs and times are the same.
    """
    pairs = round(edges / OCCURRENCES)
    _check_sizes(nodes, pairs, dimensions)
    random = np.random.default_rng(seed)
    u, v = _block_model(nodes, pairs, random)
    pair, t = _occurrences(pairs, random)
    frame = pl.DataFrame({"u": u[pair], "v": v[pair], "t": t}).cast({"u": pl.String, "v": pl.String})
    node_class = random.integers(CLASSES, size=nodes)
    block = (CLASSES * node_class[u] + node_class[v])[pair]
    for dimension in range(dimensions):
        expected = block == dimension * CLASSES**2 // dimensions
        values = random.normal(expected, MESSAGE_NOISE).round(MESSAGE_DECIMALS)
        frame = frame.with_columns(pl.Series(f"m{dimension}", values))
    return frame


def _check_sizes(nodes: int, pairs: int, dimensions: int) -> None:
    if pairs < 1:
        raise InputError(f"the graph needs at least {OCCURRENCES} edges, which is what one pair has on average")
    if nodes > MAX_NODES:
        raise InputError(f"the graph can have at most {MAX_NODES:,} nodes; got {nodes:,}")
    size = nodes // COMMUNITIES
    # Past half of all the pairs there can be, the communities would be near cliques and no pair in them unusual.
    if size < 2 or pairs > COMMUNITIES * size * (size - 1) / 2:
        raise InputError(
            f"{nodes:,} nodes in {COMMUNITIES} communities are too few for {pairs:,} distinct pairs: "
            "ask for more nodes or fewer edges"
        )
    if dimensions and not CLASSES**2 <= dimensions <= MAX_COLUMNS:
        raise InputError(
            f"the message needs from {CLASSES**2} dimensions (one for each pair of node classes) to {MAX_COLUMNS}, "
            f"or 0 for no message; got {dimensions}"
        )
    # Two names and a time take the room of five numbers, and as many again while they are sorted.
    if (most := MAX_NUMBERS // (dimensions + 10)) < pairs * OCCURRENCES:
        raise InputError(f"with {dimensions} dimensions the graph can have at most {most:,} edges")


def _block_model(nodes: int, pairs: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Distinct directed pairs without self-loops. Node n is in community n modulo their number."""
    within = random.binomial(pairs, SHARE_WITHIN)
    found = []
    for wanted, together in ((within, True), (pairs - within, False)):
        keys = np.empty(0, np.int64)
        while len(keys) < wanted:
            u, v = random.integers(nodes, size=(2, COMMUNITIES * wanted))
            fits = (u != v) & ((u % COMMUNITIES == v % COMMUNITIES) == together)
            keys = np.union1d(keys, u[fits] * nodes + v[fits])
        found.append(random.choice(keys, wanted, replace=False))
    u, v = np.divmod(np.concatenate(found), nodes)
    return u, v


def _occurrences(pairs: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Each edge's pair and its time, a whole number, in time order."""
    counts = np.maximum(random.poisson(OCCURRENCES, pairs), 2)
    log_variance = np.log1p((ACTIVE_DEVIATION / ACTIVE_MEAN) ** 2)
    active = random.lognormal(np.log(ACTIVE_MEAN) - log_variance / 2, np.sqrt(log_variance), pairs)
    start = random.uniform(0, DURATION - active)

    pair = np.repeat(np.arange(pairs), counts)
    turn = np.arange(len(pair)) - (np.cumsum(counts) - counts)[pair]
    inner = (turn > 0) & (turn < counts[pair] - 1)
    jitter = random.normal(0, JITTER * (active / counts)[pair]) * inner
    t = np.floor(start[pair] + turn * (active / (counts - 1))[pair] + jitter)
    order = np.argsort(t, kind="stable")
    return pair[order], t[order]
