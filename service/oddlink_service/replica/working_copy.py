"""A graph's state in this process, and how an entry of its log changes it."""

import time
from collections.abc import Callable
from typing import NamedTuple

from oddlink.alerting.result import Explain
from oddlink.commands import Erase
from oddlink.errors import OddlinkError
from oddlink.events.batch import Batch
from oddlink.scores import Scores
from oddlink_service.replica.alert_ids import AlertIds
from oddlink_service.replica.entries import Change, Switch
from oddlink_service.replica.kinds import Rows, Scorer
from oddlink_service.store.contract import Mark

BeforeFiling = Callable[[Scores], None]
"""Is given a batch's scores, on the thread of the pass, before its alerts are filed."""


class Tally(NamedTuple):
    """How far a working copy has come, and what the way from where it was loaded would take to replay."""

    mark: Mark
    log_bytes: int = 0
    seconds: float = 0.0


class WorkingCopy:
    """One caller at a time, on any thread."""

    def __init__(self, scorer: Scorer, mark: Mark) -> None:
        self.scorer = scorer
        self.loaded = mark
        self.tally = Tally(mark)
        self.rebuilt_at = -1
        """The position of the last erasure or roll-out. Only a snapshot drops what those removed."""
        self.erased: Mark | None = None
        """Of the last erasure."""
        self.seconds_a_row = float("inf")
        """In the last batch."""
        self.state_bytes: int = scorer.state.nbytes
        self._measured_at = 0.0
        self.news = 0
        """Counts the entries that a reader of alerts should hear of."""
        self.alert_ids = AlertIds()

    @property
    def mark(self) -> Mark:
        return self.tally.mark

    def measure(self) -> None:
        """Bring `state_bytes`, which may be read during a pass, up to date: at most ten times a second."""
        if (now := time.monotonic()) - self._measured_at > 0.1:
            self.state_bytes, self._measured_at = self.scorer.state.nbytes, now

    def apply(
        self, mark: Mark, change: Change | None, size: int, explain: Explain, before_filing: BeforeFiling | None
    ) -> object:
        """Return the scores, or the answer to a command, or its refusal. If this raises, the copy is spoilt."""
        started = time.perf_counter()
        self.scorer.state.position = mark.position
        outcome: object = None
        if isinstance(change, Rows):
            options = {"before_filing": before_filing} if isinstance(change, Batch) else {}
            outcome = self.scorer.score(change, explain=explain, **options)
            self.seconds_a_row = (time.perf_counter() - started) / max(1, len(change))
        elif change is not None:
            try:
                outcome = self._obey(mark, change)
            except OddlinkError as refusal:  # every replica refuses it alike, before changing anything
                outcome = refusal
        if isinstance(outcome, Scores) and outcome.alerts:
            self.news += 1
            self.alert_ids.extend([alert.id for alert in outcome.alerts])
        self.tally = Tally(mark, self.tally.log_bytes + size, self.tally.seconds + time.perf_counter() - started)
        return outcome

    def _obey(self, mark: Mark, change: Change) -> object:
        if isinstance(change, Switch):
            answer = self.scorer.roll_out(*change)
            self.rebuilt_at = mark.position
        else:
            answer = self.scorer.apply(change)
            if isinstance(change, Erase):
                self.rebuilt_at, self.erased = mark.position, mark
        self.news += 1
        return answer
