"""What a scorer returns for a batch. It holds copies, so it can be read while the next batch is scored."""

from dataclasses import dataclass, field

import numpy as np

from oddlink.alerting.result import Alert, Duplicate, Explain, Result
from oddlink.compiled import Array


@dataclass
class Scores:
    score: Array  # (rows,) float64; a duplicate has its first score
    alert: Array  # (rows,) bool
    duplicate: Array  # (rows,) bool
    explained: dict[int, Result] = field(default_factory=dict)
    """By row."""
    alerts: list[Alert] = field(default_factory=list)
    """Those that were filed, one for each true `alert`."""
    flags: list[str] | None = None
    """Those that every result carries."""
    model: str = ""

    def __len__(self) -> int:
        return len(self.score)

    def results(self, start: int = 0, stop: int | None = None, explain: Explain = "alerts") -> list[Result | Duplicate]:
        """The answers for some rows, explained no further than they were when they were scored."""
        scores, alerts = self.score[start:stop].tolist(), self.alert[start:stop].tolist()
        results: list[Result | Duplicate]
        if self.flags:
            results = [Result(score, alert, flags=self.flags) for score, alert in zip(scores, alerts, strict=True)]
        else:
            results = list(map(Result, scores, alerts))
        if self.explained and explain != "none":
            for row in range(len(results)):
                result = self.explained.get(start + row)
                if result and (explain == "all" or result.alert or "muted" in (result.flags or ())):
                    results[row] = result
        duplicate = self.duplicate[start:stop]
        if np.count_nonzero(duplicate):
            for row in np.flatnonzero(duplicate).tolist():
                results[row] = Duplicate(True, scores[row])
        return results
