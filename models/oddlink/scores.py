"""What a scorer returns for a batch. It holds copies, so it can be read while the next batch is scored."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from oddlink.alerting.filed import Filed
from oddlink.alerting.result import Alert, Duplicate, Explain, Result
from oddlink.compiled import Array

_result_of = msgspec.json.Decoder(Result).decode


@dataclass
class Scores:
    score: Array  # (rows,) float64; a duplicate has its first score
    alert: Array  # (rows,) bool
    duplicate: Array  # (rows,) bool
    explained: dict[int, Result] = field(default_factory=dict)
    """By row."""
    alerts: list[Alert] = field(default_factory=list)
    """Those that were filed, one for each true `alert`; more where a row of series has ended several steps."""
    flags: list[str] | None = None
    """Those that every result carries."""
    model: str = ""

    def __len__(self) -> int:
        return len(self.score)

    def results(self, start: int = 0, stop: int | None = None, explain: Explain = "alerts") -> list[Result | Duplicate]:
        """The answers for some rows, explained no further than they were when they were scored."""
        explained = {
            row: result
            for row in range(len(self))[start:stop]
            if (result := self.explained.get(row))
            and (explain == "all" or (explain == "alerts" and (result.alert or "muted" in (result.flags or ()))))
        }
        return self._answers(start, stop, explained)

    def alerts_at(self, start: int, stop: int) -> Sequence[Any]:
        """Those that these rows have raised."""
        return self.alerts[int(np.count_nonzero(self.alert[:start])) : int(np.count_nonzero(self.alert[:stop]))]

    def not_judged(self, start: int, stop: int) -> Array:
        """Which of these rows have a score that was given before, or that a later row will replace."""
        return self.duplicate[start:stop]

    def for_json(self, start: int, stop: int, explain: Explain) -> list[Any]:
        """What msgspec encodes as it would `results`."""
        return self.results(start, stop, explain)

    def _answers(self, start: int, stop: int | None, explained: Mapping[int, Any]) -> list[Any]:
        scores, alerts = self.score[start:stop].tolist(), self.alert[start:stop].tolist()
        answers: list[Any]
        if self.flags:
            answers = [Result(score, alert, flags=self.flags) for score, alert in zip(scores, alerts, strict=True)]
        else:
            answers = list(map(Result, scores, alerts))
        for row, answer in explained.items():
            answers[row - start] = answer
        duplicate = self.duplicate[start:stop]
        if np.count_nonzero(duplicate):
            for row in np.flatnonzero(duplicate).tolist():
                answers[row] = Duplicate(True, scores[row])
        return answers


@dataclass(kw_only=True)
class EdgeScores(Scores):
    """Explanations come as JSON, and become objects only for a caller that asks for `results`."""

    alerts: Sequence[Filed] = ()  # type: ignore[assignment]
    passed: Array
    """(rows,) bool: the score passed the threshold, whether or not the alert was muted."""
    rows: Sequence[int] = ()
    """Those that are explained, ascending."""
    written: Sequence[bytes] = ()
    """Their results."""

    def results(self, start: int = 0, stop: int | None = None, explain: Explain = "alerts") -> list[Result | Duplicate]:
        answers = self.for_json(start, len(self) if stop is None else stop, explain)
        return [_result_of(answer) if isinstance(answer, msgspec.Raw) else answer for answer in answers]

    def for_json(self, start: int, stop: int, explain: Explain) -> list[Any]:
        if explain == "none" or not self.rows:
            return self._answers(start, stop, {})
        first, last = bisect_left(self.rows, start), bisect_left(self.rows, stop)
        written = map(msgspec.Raw, self.written[first:last])
        if explain == "all" and last - first == stop - start:
            return list(written)
        explained = dict(zip(self.rows[first:last], written, strict=True))
        if explain == "alerts" and last - first > np.count_nonzero(self.passed[start:stop]):
            explained = {row: result for row, result in explained.items() if self.passed[row]}
        return self._answers(start, stop, explained)
