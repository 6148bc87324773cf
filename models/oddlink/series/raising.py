"""From a row that has reached the threshold to its alert."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from oddlink.alerting.blame import Blame
from oddlink.alerting.casebook import Casebook
from oddlink.alerting.result import Alert
from oddlink.compiled import Array
from oddlink.series.deviations import Rows
from oddlink.series.episodes import BRIEF
from oddlink.series.judge import Judge
from oddlink.series.localization import STRAY, Localizer, Reading
from oddlink.series.muted_faults import MutedFaults
from oddlink.series.onsets import Onsets
from oddlink.series.remainder import Remainder
from oddlink.series.result import SeriesResult
from oddlink.series.usual import Profiles

_FARTHER = 2.0
"""A missing series is set aside if it has moved so many times as far as the one that would be blamed. Else both may be
of one fault."""


class Suspect(NamedTuple):
    """One row."""

    number: int
    t: float
    arrived: float | None
    score: float
    level: float
    flags: list[str]
    misfits: Array  # (views, series)
    reading: Reading
    window: Array  # (1, lags, series), in standard units
    phases: Array  # (1, series)
    straggling: bool
    silent: tuple[int, ...]
    """Columns that it must not name: those of other senders if its step has alerted before, and then the muted."""


class Raised(NamedTuple):
    flags: list[str]
    score: float
    """The row's. Its alert has that of what was not set aside."""
    alert: tuple[SeriesResult, Alert, Blame] | None


@dataclass(frozen=True)
class Raiser:
    model: str
    columns: dict[str, int]
    judge: Judge
    localizer: Localizer
    casebook: Casebook
    onsets: Onsets
    remainders: list[Remainder]
    """At the front, and among stragglers."""
    muted_faults: MutedFaults
    expect: Callable[[Array, Array], Rows]
    """Takes windows and their phases."""
    profiles: Profiles

    def raised(self, row: Suspect, learn: bool) -> Raised:
        """Series that cannot be named are set aside as if they were missing. What is left may still alert.

        Those are the muted, and those whose fault is in the window though they have no value now: that spoils what is
        expected of their neighbors, and only those could be blamed.
        """
        muted, remainder, reported = self._muted(row, learn), self.remainders[row.straggling], row.score
        row, going_on = row._replace(silent=(*row.silent, *muted)), remainder.goes_on(row.number)
        # A fault that has just ended still spoils the others' smoothing.
        vanished = self._vanished(row, going_on)
        unseen = [*(muted if going_on else ()), *vanished]
        while aside := [*unseen, *self._withheld(row, alert := self._alert(row, result := self._explained(row)))]:
            by_mute = "muted" in row.flags or not set(muted).isdisjoint(aside) or self.casebook.muted(alert)
            flags, unseen = [*dict.fromkeys([*row.flags, *["muted"] * by_mute])], []
            row, alone = self._set_aside(row._replace(flags=flags), aside)
            least = np.array([row.misfits, row.reading.deviations])
            score, (misfits, deviations) = remainder.judged(row.number, alone, least, learn)
            row = row._replace(score=min(score, row.score))
            reported = reported if by_mute else row.score  # a mute leaves the row's score
            if score < row.level:
                return Raised(flags, reported, None)
            row = row._replace(misfits=misfits, reading=row.reading._replace(deviations=deviations))
        result.score = reported
        sizes = self.localizer.sizes(row.reading.deviations)
        faults = self.onsets.note(row.number, sizes, row.reading.moves) if learn else []
        if len(faults) > 1:
            alert = self._in_turn(row, alert, faults)
        source = self.columns[alert.source]
        after_a_gap = learn and self.onsets.note_leader(source, row.t)
        newer = source not in faults[0] if len(faults) > 1 else self.judge.is_newcomer(source)
        if newer and sizes[source] >= STRAY:  # the last alerts of a fault that fades can be led by any series
            alert.flags = result.flags = [*row.flags, "new-fault"]
        beside = not all(self.onsets.together(row.number, source, column) for column in vanished)
        blame = self._blame(row, alert, after_a_gap or len(faults) > 1 or beside)
        return Raised(alert.flags, reported, (result, alert, blame))

    def _muted(self, row: Suspect, learn: bool) -> list[int]:
        """With those whose mute has ended since their fault did, while that still spoils the row."""
        names, moves = self.casebook.muted_nodes(row.t if row.arrived is None else row.arrived), row.reading.moves
        muted = {name: self.columns[name] for name in names if name in self.columns}
        if muted and learn:
            sizes = self.localizer.sizes(row.reading.deviations)
            for name in sorted(name for name, column in muted.items() if sizes[column] >= STRAY):
                self.muted_faults.note(name, row.number, row.t, bool(moves[muted[name]] >= STRAY))
        lately = (self.columns[name] for name in self.muted_faults.in_window(row.number) if name in self.columns)
        return sorted({*muted.values(), *(column for column in lately if moves[column] < STRAY)})

    def _vanished(self, row: Suspect, going_on: bool) -> list[int]:
        """Series without a value whose window strays. While their fault fades, also those whose window is empty."""
        if not (absent := np.isnan(row.misfits[0])).any():
            return []
        moves = self.judge.ordinary_moves(row.window[0] - self.profiles.at(row.phases, row.window[:, 0]))
        farthest, sizes = np.fmax.reduce(moves), np.nan_to_num(self.localizer.sizes(row.reading.deviations))
        strayed = farthest >= np.fmax(STRAY, _FARTHER * row.reading.moves[sizes.argmax()])
        columns: list[int] = np.flatnonzero(absent & (strayed | (np.isnan(farthest) & going_on))).tolist()
        return columns

    def _withheld(self, row: Suspect, alert: Alert) -> list[int]:
        """The series that an alert blames, and must not."""
        blamed = [self.columns[found["name"]] for found in alert.edge["series"]]
        return [column for column in blamed if column in row.silent] or blamed[: self.casebook.muted(alert)]

    def _blame(self, row: Suspect, alert: Alert, apart: bool) -> Blame:
        named, fellows = {}, []
        for found in alert.edge["series"]:
            name, column = found["name"], self.columns[found["name"]]
            named[name] = found["deviation"] if row.reading.moves[column] >= STRAY else 0.0
            if self.onsets.together(row.number, self.columns[alert.source], column):
                fellows.append(name)
        return Blame(named, tuple(fellows), apart, self.onsets.step)

    def _in_turn(self, row: Suspect, worst: Alert, faults: list[Array]) -> Alert:
        """The alert of one fault, which implicates no other. One that is not the worst must call for it by itself.

        Until a fault has had an alert of its own, the worst one's alerts list its series.
        """
        leading = next(at for at, fault in enumerate(faults) if self.columns[worst.source] in fault)
        for at in dict.fromkeys((self.onsets.whose_turn(row.number, faults), leading)):
            others = faults[:at] + faults[at + 1 :]
            aside = [fault for fault in others if at != leading or self.onsets.has_led(fault)]
            rest = self._set_aside(row, np.concatenate(aside))[0] if aside else row
            # A fault that has just begun must not borrow the others' lasting evidence.
            afresh = self.onsets.age(row.number, faults[at]) < BRIEF
            if at == leading or self.judge.score_of(rest.misfits, afresh) >= row.level:
                alert = self._alert(rest, self._explained(rest, np.concatenate(others)))
                if self.columns[alert.source] in faults[at] and not self._withheld(rest, alert):
                    return alert
        return self._alert(row, self._explained(row, np.concatenate(others)))

    def _set_aside(self, row: Suspect, columns: Array | list[int]) -> tuple[Suspect, Array]:
        """The row without these series, and its misfits and deviations if it stood alone, which it cannot exceed."""
        window = row.window.copy()
        window[:, :, columns] = np.nan
        alone = np.array(self.judge.unsmoothed(self.expect(window, row.phases)))
        misfits, deviations = np.minimum((row.misfits, row.reading.deviations), alone)
        return row._replace(window=window, misfits=misfits, reading=row.reading._replace(deviations=deviations)), alone

    def _explained(self, row: Suspect, apart: Array | tuple[()] = ()) -> SeriesResult:
        result = self.localizer.explain(row.score, True, row.reading, [*row.silent, *apart])
        result.flags = row.flags or None
        return result

    def _alert(self, row: Suspect, result: SeriesResult) -> Alert:
        """Of a row's values it keeps those that it names: all of them would be 20 kB for 500 series."""
        assert result.series is not None
        neighbors = result.neighbors or []
        named = [found.name for found in result.series] + [neighbor.node for neighbor in neighbors]
        values = {name: float(row.reading.observed[self.columns[name]]) for name in named}
        return Alert(
            id=row.number,
            t=row.t,
            arrived=row.arrived,
            edge={"t": row.t, "values": values, "series": msgspec.to_builtins(result.series)},
            source=named[0],
            target=neighbors[0].node if neighbors else named[0],
            score=row.score,
            threshold=row.level,
            model=self.model,
            kind="series",
            parts=result.parts or {},
            flags=row.flags,
            neighbors=neighbors,
        )
