"""What the commands for series share: the options of a file and of a model, and reading by them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oddlink_service.cli.display import note
from oddlink_service.cli.option_groups import Option, option_group

if TYPE_CHECKING:
    from oddlink.series.files import SeriesFile
    from oddlink.series.history import History
    from oddlink.series.settings import SeriesOptions

WIDE = "CSV, TSV, JSON Lines or Parquet, with a column for each series or with --by, and perhaps a column of times."
BY = Option(
    "by", list[str] | None, "COLUMNS", "Of a long file of series: those that say whose a row is, as 'metric,host'."
)
_READING = [
    Option("t", str | None, "COLUMN", "The column of times."),
    BY,
    Option("time_format", str | None, "FORMAT", "s, ms, us, ns, excel, dmy, mdy, ymd, or a pattern such as %d/%m/%Y."),
    Option("decimal", str | None, "MARK", "The decimal mark: a point or a comma."),
    Option("header", list[str] | None, "NAMES", "Names for the columns of a file that has none."),
]
_MODEL = [
    Option("graph", str | None, "KIND", "correlation, dtw or learned. Left out: correlation; for gdn, learned."),
    Option("topology", Path | None, "FILE", "The graph itself: two columns, with the series at the ends of each edge."),
    Option("neighbors", int, "K", "For each series.", 8),
    Option("window", int, "ROWS", "Earlier rows that a forecast sees, and the longest lag.", 16),
    Option("period", float | None, "ROWS", "Of the season, or 0 for none. Left out, it is looked for."),
    Option("error_window", int | None, "ROWS", "Over which error statistics roll. Left out: the history's length."),
    Option("keep_rows", int | None, "ROWS", "That a service keeps for a refit: up to 20,160, or two weeks."),
    Option("seed", int, "N", "For gdn and the learned graph.", 0),
]
with_reading = option_group("reading", "The file", _READING, dict)
with_model = option_group("model", "The model", _MODEL, dict)


def options_of(given: dict[str, Any], **more: Any) -> "SeriesOptions":
    from oddlink.series.files import read_topology
    from oddlink.series.settings import SeriesOptions

    more["topology"] = read_topology(given["topology"]) if "topology" in given else None
    return SeriesOptions(**given | more)


def read_file(path: Path, reading: dict[str, Any], known: Sequence[str] = ()) -> "SeriesFile":
    from oddlink.series.files import read_series

    found = read_series(path, known=known, **reading)
    for remark in found.notes:
        note(f"{path}: {remark}")
    return found


def history_of(file: "SeriesFile") -> "History":
    return file.history[file.in_order()]
