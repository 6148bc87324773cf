"""The rules of the graph's memory, written the slow and obvious way: every feature from the list of earlier edges."""

import math
from collections import namedtuple
from itertools import accumulate, pairwise

import numpy as np

Edge = namedtuple("Edge", "u v t m")
SCALES = (120, 3_600, 86_400, 14 * 86_400)


def running_mean(values, memory):
    """The means after each value. Each weighs one over the count so far, and never less than one over `memory`."""
    means, mean = [], 0.0
    for count, value in enumerate(values, 1):
        mean = mean + (value - mean) / min(count, memory)
        means.append(mean)
    return means


def gaps(edges):
    """Between the times that moved the last-seen time forward."""
    return [after - before for before, after in pairwise(accumulate((e.t for e in edges), max)) if after > before]


def usual_log_gap(edges):
    return running_mean([math.log1p(gap) for gap in gaps(edges)], 16)[-1] if gaps(edges) else 0.0


def since(edges, t):
    last = max(edge.t for edge in edges)
    return t - last if t >= last else math.expm1(usual_log_gap(edges))


def recency(edges, earlier, t):
    if not edges:
        return {"count": 0, "since": 1e9, "edges_since": 1e9, "decayed": [0] * 4}
    last = max(edge.t for edge in edges)
    latest = [edge for edge in edges if edge.t == last][-1]
    now = last + since(edges, t)
    return {
        "count": len(edges),
        "since": since(edges, t),
        "edges_since": len(earlier) - 1 - next(i for i, edge in enumerate(earlier) if edge is latest),
        "decayed": [4 * sum(math.exp((edge.t - now) / scale) for edge in edges) for scale in SCALES],
    }


def regularity(edges, t):
    past = gaps(edges)
    if not past:
        return {"moments": min(len(edges), 1), "last_gap": 0, "gap_mean": 0, "gap_spread": 0, "off_usual": 0}
    logs = [math.log1p(gap) for gap in past]
    misses = [abs(log - mean) for log, mean in zip(logs[1:], running_mean(logs, 16), strict=False)]
    return {
        "moments": len(past) + 1,
        "last_gap": past[-1],
        "gap_mean": usual_log_gap(edges),
        "gap_spread": 20 * running_mean(misses, 15)[-1] if misses else 0,
        "off_usual": 10 * (math.log1p(since(edges, t)) - usual_log_gap(edges)),
    }


def role(edges, earlier, t):
    pairs = [(edge.u, edge.v) for edge in edges]
    new = [pair not in pairs[:index] for index, pair in enumerate(pairs)]
    share = running_mean(new, 32)[-1] if new else 0
    return {"recency": recency(edges, earlier, t), "peers": sum(new), "new_share": 50 * share}


def message(edges, m, memory):
    if not edges:
        return {"distance": 0, "cosine": 0}
    mean = running_mean([edge.m for edge in edges], memory)[-1]
    return {"distance": np.linalg.norm(m - mean), "cosine": m @ mean / np.linalg.norm(m) / np.linalg.norm(mean)}


def ring(node, earlier):
    met = [edge.v if edge.u == node else edge.u for edge in reversed(earlier) if node in (edge.u, edge.v)]
    return list(dict.fromkeys(met))[:16]


def features(edge, earlier):
    """Of an edge, given those that it may see, in the order in which they were learned."""
    u, v, t, m = edge
    pair = [e for e in earlier if (e.u, e.v) == (u, v)]
    from_u, to_v = [e for e in earlier if e.u == u], [e for e in earlier if e.v == v]
    u_ring, v_ring = ring(u, earlier), ring(v, earlier)
    return {
        "pair": recency(pair, earlier, t),
        "reverse": recency([e for e in earlier if (e.v, e.u) == (u, v)], earlier, t),
        "graph": {key: recency(earlier, earlier, t)[key] for key in ("since", "decayed")},
        "u": role(from_u, earlier, t),
        "v": role(to_v, earlier, t),
        "u_opposite": role([e for e in earlier if e.v == u], earlier, t),
        "v_opposite": role([e for e in earlier if e.u == v], earlier, t),
        "pair_gaps": regularity(pair, t),
        "u_gaps": regularity(from_u, t),
        "v_gaps": regularity(to_v, t),
        "closeness": {
            "v_in_ring": 16 - u_ring.index(v) if v in u_ring else 0,
            "u_in_ring": 16 - v_ring.index(u) if u in v_ring else 0,
            "shared_ring": len(set(u_ring) & set(v_ring)),
        },
        "pair_message": message(pair, m, 8),
        "u_message": message(from_u, m, 128),
        "v_message": message(to_v, m, 128),
        "self_loop": u == v,
    }
