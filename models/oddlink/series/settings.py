"""What a user chooses for a set of series, and what training adds to it."""

from typing import Literal

import msgspec

from oddlink.errors import InputError
from oddlink.series.catalog import detector_named

GRAPHS = ("correlation", "dtw", "learned", "topology")
FEWEST_ROWS = 100
_LASTING_SHARE = 0.125

View = Literal["forecast", "relation", "season", "step"]
"""What an expected value rests on: the window, the other series of the same row, the season, or the last few rows."""


class SeriesOptions(msgspec.Struct, frozen=True, kw_only=True):
    """None leaves a choice to training. A refit uses the same options again."""

    detector: str = "graph"
    graph: str | None = None
    topology: list[tuple[str, str]] | None = None
    neighbors: int = 8
    window: int = 16
    """Earlier rows that a forecast sees, and the longest lag between two series."""
    period: float | None = None
    """Of the season, in rows. 0 for none."""
    error_window: int | None = None
    """Rows over which error statistics and calibration roll."""
    keep_rows: int | None = None
    """Rows of raw values that stay in the state, for a refit."""
    seed: int = 0
    queries: list[str] = []
    """The PromQL that the history was read with, which a service can go on polling."""

    def __post_init__(self) -> None:
        detector_named(self.detector)
        if self.graph not in (None, *GRAPHS):
            raise InputError(f"there is no graph {self.graph!r}: choose {', '.join(GRAPHS)}")
        if (self.graph_kind == "topology") != (self.topology is not None):
            raise InputError("a topology and the graph `topology` go together: give --topology FILE and no other graph")
        bounds = {
            "neighbors": (1, 64),
            "window": (3, 256),
            "error_window": (FEWEST_ROWS, 100_000_000),
            "keep_rows": (512, 10_000_000),
            "seed": (0, 2**32 - 1),
        }
        for name, (least, most) in bounds.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise InputError(f"{name.replace('_', '-')} must be from {least:,} to {most:,}")
        if self.period and not 2 <= self.period <= 1e9:
            raise InputError("period must be 2 rows or more, or 0 for no season")

    @property
    def graph_kind(self) -> str:
        if self.graph is None and self.topology is not None:
            return "topology"
        return self.graph or ("learned" if detector_named(self.detector).learns_graph else "correlation")


class Grid(msgspec.Struct, frozen=True):
    """Rows lie on whole ticks: tick n is at `origin + n * step`. Without times, a row's number is its tick and time."""

    timed: bool = False
    origin: float = 0.0
    step: float = 1.0


class SeriesSettings(msgspec.Struct, kw_only=True):
    """The readable part of a model."""

    names: list[str]
    options: SeriesOptions
    grid: Grid
    period: float
    """In rows. 0 for no season."""
    error_window: int
    keep_rows: int
    weekly: bool = False
    """Whether the model knows of anything that comes back each week."""

    @property
    def days(self) -> int:
        """Of the season. 0 unless rows have times and it is one of whole days."""
        days = self.period * self.grid.step / 86_400
        return round(days) if self.grid.timed and abs(days - round(days)) < 1e-6 else 0

    @property
    def lasting_rows(self) -> int:
        """A change that has held for so many rows is the new normal."""
        return int(_LASTING_SHARE * self.error_window)
