"""Files and histories that a newcomer gives by mistake, and places that must not be written over."""

import gzip
import zipfile
from pathlib import Path

import polars as pl
import pytest

import oddlink as library
from oddlink.bundle import Bundle
from oddlink.errors import BundleError, InputError
from tests.command import oddlink

pytestmark = pytest.mark.usefixtures("in_a_folder")


@pytest.mark.parametrize("command", [["inspect"], ["convert"], ["series", "train", "--out", "model"]])
@pytest.mark.parametrize("name", ["book.xlsx", "book.gz"])
def test_a_workbook_is_called_one(command, name):
    with zipfile.ZipFile("book.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    Path("book.gz").write_bytes(gzip.compress(Path("book.xlsx").read_bytes()))
    with pytest.raises(InputError, match=f"^{name}: this is a workbook .*save the sheet as CSV"):
        oddlink(*command, name)


def test_a_history_of_one_pair_is_remarked_on():
    pl.DataFrame({"u": "a", "v": "b", "t": range(0, 30_000, 60)}).write_csv("one.csv")
    said = oddlink("train", "one.csv", "--out", "model", "--max-edges", 1000).stderr
    assert "only one pair" in said
    assert "spans only" not in said


def test_ids_among_the_ends_or_the_message_and_times_in_the_wrong_unit_are_remarked_on():
    ids = [f"request-{n}" for n in range(500)]
    with pytest.warns(library.InputWarning) as caught:
        library.train(pl.DataFrame({"u": ids, "v": "web", "t": range(500), "trace": ids}), max_edges=1000)
    for warning, words in zip(caught, ("occurs twice", "only 499 s", "'trace' is not used"), strict=True):
        assert words in str(warning.message)


def test_a_usual_history_gets_no_remark(edge_bundle):
    assert Bundle.load(edge_bundle).training["notes"] == []


def test_another_programs_weights_are_not_written_over(edge_bundle):
    Path("theirs").mkdir()
    Path("theirs/weights.safetensors").write_text("months of work")
    with pytest.raises(BundleError, match="is not a bundle"):
        Bundle.load(edge_bundle).save("theirs")


def test_a_file_in_a_folder_that_is_read_is_not_written_over(edge_history):
    Path("edges").mkdir()
    edge_history.write_csv("edges/a.csv")
    with pytest.raises(InputError, match="one of the files to read"):
        oddlink("inject", "edges", "--type", "t", "--out", "edges/a.csv")
