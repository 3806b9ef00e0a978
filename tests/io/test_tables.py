import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from plomfx.io import read_table, write_table

CLEAN = "load,sag\n1.5,-2\n2.25,3e-3\n1000.5,4\n"
VALUES = [[1.5, -2], [2.25, 3e-3], [1000.5, 4]]


def read(folder, text, **options):
    (folder / "table.csv").write_bytes(text.encode())
    return read_table(folder / "table.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n\n,,\n"),
        CLEAN.replace("1000.5", '"1,000.5"'),
        CLEAN.replace("3e-3", "3D-03").replace("-2", "−2"),
        CLEAN.replace("sag\n", "sag\n[kN],[mm]\n"),
        "#" + CLEAN,
        "% " + CLEAN.replace(",", " "),
        "Beam tests,\n\n" + CLEAN + "# end\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(text, tmp_path):
    numbers = read(tmp_path, text).numbers
    assert list(numbers) == ["load", "sag"] and numbers.to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows of numbers"),
        (CLEAN + "1\n1,2\n", "row 5 has 1 cells"),
        (CLEAN + "1,2x\n", "row 5, column 'sag' holds '2x'"),
        (CLEAN.replace("1.5", "(1.5)"), "row 2 holds '.1.5.'"),
        ("a,a\n1,2\n", "more than one column is named 'a'"),
        ("a;b\n1,234;2\n5,678;3\n", "--decimal"),
        ("id,a\nx,1\ny,2\nTotal,3\n", "row 4 is a summary"),
    ],
)
def test_an_unclear_table_gets_its_cause(text, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ".xlsx", ".npy", ".mat"])
@given(
    values=arrays(
        float, st.tuples(st.integers(3, 6), st.integers(2, 4)), elements=st.floats(-1e30, 1e30)
    )
)
def test_what_is_written_in_blocks_reads_back(suffix, values, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / f"table{suffix}"
    table = pd.DataFrame(values, columns=["=a", "b c", 'd"', "é"][: values.shape[1]])
    write_table(path, [table[:2], table[2:]], len(table))
    numbers = read_table(path).numbers
    np.testing.assert_allclose(numbers, values, rtol=1e-15)
    assert suffix == ".npy" or list(numbers) == list(table)


def test_names_never_become_formulas(tmp_path):
    table = pd.DataFrame({"=1+1": [1.0], "note": ["@cmd"]})
    for name in ("t.csv", "t.xlsx"):
        write_table(tmp_path / name, [table], 1)
    assert (tmp_path / "t.csv").read_text() == "'=1+1,note\n1.0,'@cmd\n"
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active["A1"].data_type == "s"


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def blocks():
        yield pd.DataFrame({"a": [1.0]})
        raise OSError("disk full")

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_table(tmp_path / "t.csv", blocks(), 2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_pickled_array_is_never_loaded(tmp_path):
    np.save(tmp_path / "t.npy", np.array([{}, {}]))
    with pytest.raises(ValueError, match=r"t\.npy"):
        read_table(tmp_path / "t.npy")
