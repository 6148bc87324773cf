import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import oddlink
from oddlink.events.frames import batch_of
from oddlink.events.writing import write_frame
from oddlink.scorer import GraphScorer


def test_the_package_exports_these_names_and_no_others():
    functions = {"explain", "incidents", "inspect", "read", "score", "train"}
    errors = {"BundleError", "InputError", "InputWarning", "OddlinkError", "TrainingError"}
    assert set(oddlink.__all__) == {"Bundle", "Threshold"} | functions | errors
    assert all(getattr(oddlink, name).__name__ == name for name in oddlink.__all__)
    assert not hasattr(oddlink, "fit")


def test_importing_the_package_loads_nothing_heavy():
    check = "import sys, oddlink.errors; print(sorted({'numpy', 'polars', 'numba', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "[]\n"


def test_pandas_and_polars_get_the_same_scores_each_in_its_own_form(edge_stream, edge_bundle):
    expected = GraphScorer(oddlink.Bundle.load(edge_bundle).state()).score(batch_of(edge_stream)).score.tolist()
    assert oddlink.score(edge_stream, edge_bundle)["score"].to_list() == expected
    frame = pd.DataFrame(edge_stream.to_dict(as_series=False), index=np.arange(len(edge_stream)) * 10)
    frame["t"] = pd.to_datetime(frame["t"], unit="s", utc=True).dt.tz_convert("Asia/Kolkata")
    frame["auth"] = frame["auth"].astype("category")
    scores = oddlink.score(frame, edge_bundle)
    assert scores["score"].tolist() == expected
    assert scores.index.equals(frame.index)


def test_a_pandas_frame_is_read_as_a_file_would_be():
    frame = pd.DataFrame(
        {
            "src": [7, "7", None, "b"],
            "dst": [1.0, 2.0, 3.0, np.nan],
            "bytes": [np.nan, 2.0, 3.0, 4.0],
            "hops": pd.array([1, None, 3, 4], dtype="Int64"),
        },
        index=pd.to_datetime([2, 1, 3, 4], unit="s").rename("timestamp"),
    )
    with pytest.warns(oddlink.InputWarning, match="2 of 4 rows cannot be used:\n  row 2: u: is missing"):
        assert oddlink.read(frame).rows() == [("7", "2", 1, 2, None), ("7", "1", 2, None, 1)]


def test_explain_gives_the_alerts_or_the_rows_asked_for(edge_stream, edge_bundle):
    scores = oddlink.score(edge_stream, edge_bundle).with_row_index("row")
    alerts = oddlink.explain(edge_stream, edge_bundle)
    assert alerts.select("row", "score").rows() == scores.filter("alert").select("row", "score").rows()
    assert alerts.filter(pl.col("u") == "stranger")["neighbors"].list.len().max() > 0

    asked = oddlink.explain(edge_stream, edge_bundle, rows=[1500, 3, 4])
    assert asked["score"].to_list() == scores["score"].gather([1500, 3, 4]).to_list()
    assert asked["part:structure"].null_count() == 0
    assert oddlink.explain(edge_stream.head(3), edge_bundle, rows=[]).is_empty()
    with pytest.raises(oddlink.InputError, match="no row 2000"):
        oddlink.explain(edge_stream, edge_bundle, rows=[2000])


def test_explain_takes_a_mask_or_one_row(edge_stream, edge_bundle):
    polars = edge_stream.head(4)
    pandas = pd.DataFrame(polars.to_dict(as_series=False), index=[1, 0, 7, 9])
    mask = [False, False, True, True]
    assert oddlink.explain(polars, edge_bundle, rows=pl.Series(mask))["row"].to_list() == [2, 3]
    assert oddlink.explain(pandas, edge_bundle, rows=pd.Series(mask, pandas.index)).index.tolist() == [7, 9]
    assert oddlink.explain(pandas, edge_bundle, rows=7).index.tolist() == [7]
    with pytest.raises(oddlink.InputError, match="2 values for 4 rows"):
        oddlink.explain(polars, edge_bundle, rows=np.array(mask[2:]))
    with pytest.raises(oddlink.InputError, match="index is not the frame's"):
        oddlink.explain(pandas, edge_bundle, rows=pd.Series(mask))


def test_arguments_of_the_wrong_kind_are_named(edge_stream, edge_bundle):
    with pytest.raises(oddlink.InputError, match="a Bundle or its folder, not DataFrame"):
        oddlink.score(edge_bundle, edge_stream)
    with pytest.raises(oddlink.InputError, match="the threshold needs its rule"):
        oddlink.train(edge_stream, threshold=4.5)


def test_what_is_not_a_frame_is_refused():
    with pytest.raises(oddlink.InputError, match="not dict"):
        oddlink.read({"u": ["a"]})


def test_the_examples_of_the_manual_run(edge_history, edge_stream, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text()
    monkeypatch.chdir(tmp_path)
    write_frame(edge_history.tail(3000), "history.csv")
    write_frame(edge_stream, "today.csv")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert "stranger" in names["why"]["u"].tolist()
    assert "stranger" in names["incidents"]["origin"].tolist()
    assert names["top"].index.equals(names["scores"].nlargest(3, "score").index)
