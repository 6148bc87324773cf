"""Where several senders each report their own series, a step is gathered from their rows and judged once.

Judged row by row, it would be smoothed, learned and counted once for each sender, and mostly without its neighbors.
The steps that follow each other are the front. Values that miss it, by being late or of a wrong time, are stragglers.
"""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.history import ticks_of
from oddlink.series.memory import overlay
from oddlink.series.settings import Grid
from oddlink.state.state import State

OWN, OTHER, WAITING = range(3)
"""A row's own step, another's values that the row has shown to be over, and its own as far as that has come."""
PATIENCE = 15
"""The most steps that a sender is waited for. A row further from the others has a wrong time, or ends a gap."""
_SLOTS = 2 * (PATIENCE + 1)
_SKIPPED = 2
"""A series that has left out more steps on end is no longer waited for."""
_FORGIVEN = 1 / 60
"""Of a step: what each punctual value takes off its series' lag."""

_ABANDONED = 120
"""After so many steps of rows far from the front, and none at it, the front follows them wherever they are."""

_FRONT = np.dtype(
    [
        ("newest", "i8"),  # a tick, like the next three
        ("done", "i8"),  # nothing waits at it, or before it
        ("judged", "i8"),  # the last that had values
        ("stray", "i8"),
        ("strayed", "i8"),  # the steps on end whose rows were far from the front, the last at `stray`
        ("begun", "i8"),
        ("in_parts", "i8"),  # for so many more steps, unless another comes in parts
    ]
)
_SENDER = np.dtype(
    [
        ("reported", "i8"),  # a series' last tick at the front, or ahead of it
        ("interval", "i8"),  # the steps since the one before
        ("lag", "f8"),  # by how many it has lately been behind the newest
        ("behind", "i8"),  # its last tick far behind the front
    ]
)
_SLOT = np.dtype([("tick", "i8"), ("t", "f8"), ("open", "i8"), ("judged", "i8")])


class Steps(NamedTuple):
    """What rows have given to score, in order. Each row has one that is OWN or WAITING."""

    values: Array
    t: Array
    rows: Array
    kinds: Array
    straggling: Array

    @classmethod
    def of(cls, values: Array, t: Array) -> "Steps":
        """Each row as it is."""
        return cls(values, t, np.arange(len(t)), np.full(len(t), OWN), np.zeros(len(t), np.bool_))

    def at(self, some: slice) -> "Steps":
        return Steps(*(each[some] for each in self))


class Wait(NamedTuple):
    """For the rest of a step."""

    newest: float
    """The time of the last step that waits."""
    seconds: float
    """After so long without a later one, every sender is later than it has lately been."""


class _Room(NamedTuple):
    front: Array
    senders: Array
    slots: Array
    values: Array  # (slots, columns)


class Gathering:
    """Nothing waits until a step has come in parts, so a lone sender's rows are judged at once, whatever they lack."""

    def __init__(self, state: State, grid: Grid, width: int) -> None:
        self._grid = grid
        self._room = _Room(
            state.small("series front", _FRONT, 1),
            state.small("series senders", _SENDER, width),
            state.small("series open steps", _SLOT, _SLOTS),
            state.small("series open values", np.float64, _SLOTS, width),
        )

    def take(self, values: Array, t: Array, last: bool) -> Steps:
        """Rows in the memory's columns. One without a time is a step by itself. After the `last`, nothing waits."""
        steps = self._blank(3 * len(t) + _SLOTS)
        return steps.at(slice(_gather(self._room, values, t, ticks_of(t, self._grid), last, steps)))

    def wait(self) -> Wait | None:
        slots, lags = self._room.slots, self._room.senders["lag"]
        if not slots["open"].any():
            return None
        return Wait(float(slots["t"][slots["open"] > 0].max()), (int(lags.max()) + 2) * self._grid.step)

    def give_up(self) -> Steps:
        """All that wait."""
        steps = self._blank(_SLOTS)
        return steps.at(slice(_release(self._room, 0, int(self._room.front["newest"][0]) + 1, False, steps, 0)))

    def _blank(self, count: int) -> Steps:
        values, (rows, kinds) = np.empty((count, self._room.values.shape[1])), np.empty((2, count), np.int64)
        return Steps(values, np.empty(count), rows, kinds, np.empty(count, np.bool_))

    def take_over(self, other: "Gathering", columns: Array) -> None:
        """From that of an earlier model with the same step. `columns` has each column's place there, or -1."""
        if other._grid.step != self._grid.step:
            return
        ours, theirs, shift = self._room, other._room, ticks_of(np.array([other._grid.origin]), self._grid)[0]
        ours.front[:], ours.senders[:] = theirs.front, theirs.senders[columns]
        ours.senders[columns < 0] = 0
        ours.slots[:] = np.roll(theirs.slots, shift)
        ours.values[:] = np.roll(np.where(columns < 0, np.nan, theirs.values[:, columns]), shift, axis=0)
        fronts = (ours.front[name] for name in ("newest", "done", "judged", "stray"))
        for ticks in (*fronts, ours.senders["reported"], ours.senders["behind"], ours.slots["tick"]):
            ticks += shift


@kernel
def _gather(room: _Room, values: Array, t: Array, ticks: Array, last: bool, steps: Steps) -> int:
    front, count = room.front[0], 0
    for row in range(len(values)):
        if np.isnan(t[row]):
            count = _add(steps, count, values[row], t[row], row, OWN, False)
            continue
        tick = ticks[row]
        if not front.begun:
            front.begun, front.newest, front.done = 1, tick, tick - 1
        if abs(tick - front.newest) <= PATIENCE:
            front.strayed = 0
        else:
            if not _front_follows(room, values[row], tick):
                _note_stray(room, values[row], tick)
                count = _add(steps, count, values[row], t[row], row, OWN, True)
                continue
            count = _release(room, row, tick, False, steps, count)
            _move_front(room, tick)
        _note(room, values[row], tick)
        if tick <= front.done:
            count = _add(steps, count, values[row], t[row], row, OWN, front.in_parts > 0)
            continue
        slot, gathered = room.slots[tick % _SLOTS], room.values[tick % _SLOTS]
        if slot.open and _displaced(gathered, values[row], steps.values[count]):
            count = _add(steps, count, steps.values[count], slot.t, row, OTHER, True)
        overlay(values[row], gathered, not slot.open)
        slot.t, slot.open = slot.t if slot.open else t[row], 1
        count = _release(room, row, tick, front.in_parts > 0 and not (last and row == len(t) - 1), steps, count)
        if slot.open:
            count = _add(steps, count, gathered, t[row], row, WAITING, False)
    return _release(room, len(t) - 1, ticks[-1], False, steps, count) if last else count


@kernel
def _front_follows(room: _Room, values: Array, tick: int) -> bool:
    """A row that is far from it: if that is the second on end, and most series are there.

    Back, it follows only series that have long not been at the front: the others are filling in.
    """
    front, lead = room.front[0], 0
    ahead = tick > front.newest
    for series in range(len(values)):
        sender = room.senders[series]
        there = not np.isnan(values[series]) or abs((sender.reported if ahead else sender.behind) - tick) <= PATIENCE
        here = abs(sender.reported - front.newest) <= (PATIENCE if ahead else _ABANDONED)
        lead += 1 if there and (ahead or not here) else -int(here)
    return bool(front.strayed >= _ABANDONED or (front.strayed > 0 and lead > 0))


@kernel
def _move_front(room: _Room, tick: int) -> None:
    """Any series may still come. The next row may be as far ahead again, if they are seldom sent."""
    front = room.front[0]
    front.strayed, front.stray = 1, tick
    front.newest, front.done, front.judged = tick, tick - 1, tick - 1
    for series in range(len(room.senders)):
        if room.senders[series].reported != tick:
            room.senders[series].reported = tick - 1


@kernel
def _note_stray(room: _Room, values: Array, tick: int) -> None:
    front = room.front[0]
    front.strayed, front.stray = front.strayed + (tick != front.stray or not front.strayed), tick
    for series in range(len(values)):
        if np.isnan(values[series]):
            continue
        if tick > front.newest:
            room.senders[series].reported = tick
        else:
            room.senders[series].behind = tick


@kernel
def _note(room: _Room, values: Array, tick: int) -> None:
    """Which series have reported, how late, and whether the row mostly adds to a step that another began."""
    front, slot, adds = room.front[0], room.slots[tick % _SLOTS], 0
    for series in range(len(values)):
        sender = room.senders[series]
        if np.isnan(values[series]):
            continue
        adds += 1 if sender.reported < tick else -1
        if sender.reported > front.newest:
            sender.reported = tick
        elif sender.reported != tick:
            if sender.reported < tick:
                sender.interval = tick - sender.reported
            behind = front.newest - tick + 1 - _FORGIVEN
            sender.reported, sender.lag = max(sender.reported, tick), max(sender.lag - _FORGIVEN, behind)
    if adds > 0 and slot.tick == tick:
        front.in_parts = _SLOTS
        if tick == front.done:  # it was judged too soon, and what is left of it is gathered
            front.done = front.judged = tick - 1
    slot.judged = slot.judged and slot.tick == tick
    slot.tick, front.newest = tick, max(front.newest, tick)


@kernel
def _displaced(gathered: Array, values: Array, displaced: Array) -> bool:
    """Fills in the values that others would replace before they have been judged. Returns whether there are any."""
    found = False
    for series in range(len(values)):
        differs = abs(values[series] - gathered[series]) > 0
        displaced[series], found = gathered[series] if differs else np.nan, found or differs
    return found


@kernel
def _release(room: _Room, row: int, own: int, patient: bool, steps: Steps, count: int) -> int:
    front = room.front[0]
    while front.done < front.newest and not (patient and _awaited(room, front.done + 1)):
        tick = front.done = front.done + 1
        slot = room.slots[tick % _SLOTS]
        if slot.open:
            kind = OWN if tick == own else OTHER
            count = _add(steps, count, room.values[tick % _SLOTS], slot.t, row, kind, slot.judged > 0)
            slot.judged, slot.open, front.judged, front.in_parts = 1, 0, tick, max(front.in_parts - 1, 0)
    return count


@kernel
def _awaited(room: _Room, tick: int) -> bool:
    """Whether this step lacks a series that is still reporting or is due again, and is no later than it has been."""
    front, slot, values = room.front[0], room.slots[tick % _SLOTS], room.values[tick % _SLOTS]
    for series in range(len(values)):
        sender = room.senders[series]
        lacking = sender.reported != tick and (not slot.open or np.isnan(values[series]))
        reporting = front.judged - sender.lag - _SKIPPED <= sender.reported <= front.newest
        due = abs(tick - sender.reported - sender.interval) <= 1
        if lacking and (reporting or due) and front.newest - tick <= sender.lag:
            return True
    return False


@kernel
def _add(steps: Steps, count: int, values: Array, t: float, row: int, kind: int, straggling: bool) -> int:
    overlay(values, steps.values[count], True)
    steps.t[count], steps.rows[count], steps.kinds[count], steps.straggling[count] = t, row, kind, straggling
    return count + 1
