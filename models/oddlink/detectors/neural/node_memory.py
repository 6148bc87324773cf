"""A learned vector for each node, which a recurrent cell moves on every 200 edges of the log.

The edges since the last step wait in the state, so the steps fall in the same places whatever the requests' sizes.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from oddlink.compiled import Array, kernel
from oddlink.detectors.contract import History
from oddlink.detectors.neural.examples import Examples, Reading
from oddlink.detectors.neural.network import Network
from oddlink.detectors.neural.rings import NOBODY, Neighborhoods
from oddlink.graph.edges import BLANK, Edges
from oddlink.state.state import State

STEP_EDGES = 200
"""The paper's batch."""

Cell = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
"""A node's next memory from its own, that of the other end, the message, and the seconds since its last step."""

_STAMP = np.dtype([("owner", "u8"), ("t", "f8")], align=True)
_WAITING = np.dtype([("ids", "u8", 2), ("slots", "i4", 2), ("t", "f8")], align=True)


def latest_ends(keys: Array) -> Array:
    """Where each distinct key occurs last, in order: in one step, a node learns only from its latest edge."""
    _, from_the_end = np.unique(keys[::-1], return_index=True)
    return np.sort(len(keys) - 1 - from_the_end)


class NodeMemory:
    """The memory as it is served."""

    def __init__(self, state: State, cell: Cell, width: int, message_width: int) -> None:
        self._state = state
        self._cell = cell
        self._width = width
        self._nodes = state.table("nodes")
        self._nodes.declare("neural.memory", np.float32, width)
        self._nodes.declare("neural.memory_stamp", _STAMP)
        self._waiting = state.small("neural.waiting", _WAITING, STEP_EDGES)
        self._messages = state.small("neural.waiting_messages", np.float32, STEP_EDGES, message_width)
        self._count = state.small("neural.waiting_count", np.int64, 1)

    def replay(self, log: Edges, learned: int, seen: Array, around: Neighborhoods, out: Array) -> None:
        """Recall the memories in each neighborhood once the first `seen` edges of the log are learned."""
        done = 0
        while True:
            waiting = self._waiting, self._messages, self._count
            done, learned = _replay(*self._columns(), *waiting, *log, learned, done, seen, *around[:2], out)
            if done == len(seen):
                return
            self._step()

    def learn(self, log: Edges) -> None:
        learned = 0
        while learned < len(log.records):
            learned = _wait(self._waiting, self._messages, self._count, *log, learned, len(log.records))
            if self._count[0] == STEP_EDGES:
                self._step()

    def erase(self, node_id: int) -> None:
        erased = self._waiting["ids"] == np.uint64(node_id)
        self._waiting["ids"][erased] = NOBODY
        self._waiting["slots"][erased] = BLANK
        self._messages[erased.any(axis=1)] = 0

    def _step(self) -> None:
        vectors, stamps = self._columns()
        ids, slots = self._waiting["ids"].ravel(), self._waiting["slots"].ravel()
        before = np.empty((len(ids), self._width), np.float32)
        _recall(vectors, stamps, ids, slots, before)
        ends = latest_ends(slots)
        ends = ends[slots[ends] != BLANK]
        ids, slots, t = ids[ends], slots[ends], self._waiting["t"][ends // 2]
        last = np.where(stamps["owner"][slots] == ids, stamps["t"][slots], t)
        gaps = np.maximum(t - last, 0).astype(np.float32)
        with torch.inference_mode():
            after = self._cell(
                *map(torch.from_numpy, (before[ends], before[ends ^ 1], self._messages[ends // 2], gaps))
            )
        vectors[slots] = after.numpy()
        stamps["owner"][slots], stamps["t"][slots] = ids, np.maximum(t, last)
        self._nodes.touch(slots, self._state.position)
        self._count[0] = 0

    def _columns(self) -> tuple[Array, Array]:
        return self._nodes["neural.memory"], self._nodes["neural.memory_stamp"]


class MemoryExamples(Examples):
    """Examples with memories, which can be trained on in any order.

    Every version of every node's memory is kept, numbered from 1 in the order made; version 0 is a new node's. The two
    ends' versions are computed again from the ones before, which is the path by which the cell is trained.
    """

    def __init__(self, history: History, network: Network, device: torch.device) -> None:
        super().__init__(history, network, device)
        self._cell: Cell = network.get_submodule("cell")
        log = history.edges.records
        self._node_count = int(max(log["u"].max(), log["v"].max())) + 1
        log = log[: len(log) - len(log) % STEP_EDGES]
        slots = np.stack([log["u"], log["v"]], axis=1).ravel()
        ends = latest_ends(np.arange(len(slots)) // (2 * STEP_EDGES) * self._node_count + slots)
        self._owners = np.append(BLANK, slots[ends])
        self._made_at = np.append(0, (ends // (2 * STEP_EDGES) + 1) * STEP_EDGES)  # edges seen
        self._message_rows = np.append(0, log["row"][ends // 2] + 1)
        both = np.stack([self._owners, np.append(BLANK, slots[ends ^ 1])], axis=1).astype(np.int32)
        self._before = self._versions(both, self._made_at - 1)
        self._gaps = np.zeros(len(both), np.float32)
        _find_gaps(self._before, np.append(0.0, log["t"][ends // 2]), self._gaps)
        self._vectors = torch.zeros(len(both), network.memory_width, device=device)

    def read(self, asked: Array, seen: Array) -> Reading:
        """As for other networks, with each slot replaced by the version of its node's memory."""
        reading = super().read(asked, seen)
        self._versions(reading.neighborhoods.slots.reshape(len(asked), -1), seen)
        return reading

    def refresh(self) -> None:
        starts = np.flatnonzero(np.diff(self._made_at)) + 1
        with torch.no_grad():
            for start, stop in zip(starts, [*starts[1:], len(self._vectors)], strict=False):
                self._vectors[start:stop] = self._compute(np.arange(start, stop))

    def _memories(self, reading: Reading, chosen: Array) -> tuple[Tensor, Tensor]:
        versions = reading.neighborhoods.slots[chosen]
        ends = versions[:, :, 0].ravel()
        own = self._compute(ends) * self._tensor(ends != 0)[:, None]
        return own.view(len(chosen), 2, -1), self._take(self._vectors, versions[:, :, 1:])

    def _compute(self, versions: Array) -> Tensor:
        own, other = self._take(self._vectors, self._before[versions]).unbind(dim=1)
        message = self._take(self._messages, self._message_rows[versions])
        return self._cell(own, other, message, self._tensor(self._gaps[versions]))

    def _versions(self, slots: Array, seen: Array) -> Array:
        _find_versions(self._owners, self._made_at, np.zeros(self._node_count, np.int32), seen, slots)
        return slots


@kernel
def _find_versions(owners: Array, made_at: Array, latest: Array, seen: Array, slots: Array) -> None:
    """Replace each row of slots by their versions after `seen` edges."""
    version = 1
    for row in range(len(slots)):
        while version < len(owners) and made_at[version] <= seen[row]:
            latest[owners[version]] = version
            version += 1
        for column in range(slots.shape[1]):
            slots[row, column] = latest[slots[row, column]]


@kernel
def _find_gaps(before: Array, times: Array, gaps: Array) -> None:
    for version in range(1, len(times)):
        previous = before[version, 0]
        if previous:
            times[version] = max(times[version], times[previous])
            gaps[version] = times[version] - times[previous]


@kernel
def _replay(
    vectors: Array,
    stamps: Array,
    waiting: Array,
    messages: Array,
    count: Array,
    log: Array,
    payloads: Array,
    learned: int,
    done: int,
    seen: Array,
    ids: Array,
    slots: Array,
    out: Array,
) -> tuple[int, int]:
    """Go on until all are read or a step is due. Gives the edges read and the edges learned."""
    for index in range(done, len(seen)):
        learned = _wait(waiting, messages, count, log, payloads, learned, seen[index])
        if count[0] == STEP_EDGES:
            return index, learned
        for end in range(2):
            _recall(vectors, stamps, ids[index, end], slots[index, end], out[index, end])
    return len(seen), learned


@kernel
def _wait(waiting: Array, messages: Array, count: Array, log: Array, payloads: Array, start: int, stop: int) -> int:
    """Add edges to those that wait, until a step is due. Gives the first that was not added."""
    for index in range(start, stop):
        edge = log[index]
        if edge.learn and not edge.withheld:
            entry = waiting[count[0]]
            entry.ids[0], entry.ids[1], entry.t = edge.u_id, edge.v_id, edge.t
            entry.slots[0], entry.slots[1] = edge.u, edge.v
            for column in range(payloads.shape[1]):
                messages[count[0], column] = payloads[edge.row, column]
            count[0] += 1
            if count[0] == STEP_EDGES:
                return index + 1
    return stop


@kernel
def _recall(vectors: Array, stamps: Array, ids: Array, slots: Array, out: Array) -> None:
    for token in range(len(ids)):
        vector = vectors[slots[token] if stamps[slots[token]].owner == ids[token] else BLANK]
        for column in range(len(vector)):
            out[token, column] = vector[column]
