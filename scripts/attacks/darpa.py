"""DARPA 1998: floods and scans among connections between addresses."""

from pathlib import Path

import polars as pl

from scripts.attacks.trial import Trial

TRAINING_DAYS = 14


def read(data: Path) -> pl.DataFrame:
    """Ten rows are dated 07/32, and are left out."""
    rows = pl.read_csv(data / "darpa_original.csv.gz", has_header=False, new_columns=["u", "v", "t", "label_name"])
    t = pl.col("t").str.to_datetime("%m/%d/%Y-%H:%M", strict=False).dt.epoch("s").cast(pl.Float64)
    rows = rows.with_columns(t=t, label=(pl.col("label_name") != "-").cast(pl.Int8))
    return rows.drop_nulls("t").sort("t", maintain_order=True)


def report(data: Path) -> None:
    frame = read(data)
    Trial.run(frame, frame["t"][0] + TRAINING_DAYS * 86_400).print_ranking()
