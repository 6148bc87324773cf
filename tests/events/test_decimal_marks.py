import pytest

from oddlink.errors import InputError
from oddlink.events.files import read_history
from oddlink.events.options import FileOptions
from oddlink.events.reading import pieces
from oddlink.events.tables import read_table


def of_edges(path, decimal=None):
    return read_history([path], FileOptions(decimal=decimal)).frame["bytes"].to_list()


def of_any_table(path, decimal=None):
    return read_table(path, decimal=decimal).frame["bytes"].to_list()


@pytest.mark.parametrize("read", [of_edges, of_any_table])
def test_between_semicolons_a_point_before_three_digits_is_not_guessed(read, tmp_path, monkeypatch):
    def saved(*cells, separator=";"):
        rows = ["u;v;t;bytes", *(f"a;b;{1_700_000_000 + row};{cell}" for row, cell in enumerate(cells))]
        (tmp_path / "edges.csv").write_text("\n".join(rows).replace(";", separator))
        return tmp_path / "edges.csv"

    assert read(saved(591, "1.331"), ",") == [591, 1331]
    assert read(saved("0,5", "1.331")) == [0.5, 1331]
    assert read(saved("0.5", "1.331")) == [0.5, 1.331]
    assert read(saved(591, "1.331", separator=",")) == [591, 1.331]
    monkeypatch.setattr(pieces, "FIRST_BLOCK", 200)
    for before in (1, 50):
        with pytest.raises(InputError, match=r"'1\.331' in column 'bytes' .* give --decimal"):
            read(saved(*[591] * before, "1.331"))
