import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from plomfx.io import read_table, write_table

LABELS = [
    *("=1+1", "+", "-", "@a", "'a", "'a'", "'=a'", "001", "1e3", "5%", "12 mm", "n/a", "NA", "nan"),
    *("a\tb", "null", "%C", "1D1"),
    *("none", "#3", "2024-01-02", "1:02:03", "Mean", "Total", "true", 'a "b", c', "a\nb", "é", "a"),
]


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
    np.testing.assert_array_equal(numbers, values)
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


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ".xlsx"])
@settings(max_examples=30)
@given(
    labels=st.lists(st.sampled_from([*LABELS, None]), min_size=1, max_size=8),
    name=st.sampled_from(["kind", "% fines", "-x", "'q", "400"]),
)
def test_labels_read_back_as_they_were(suffix, labels, name, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / f"labels{suffix}"
    y = np.arange(len(labels)) ** 1.5 - 0.1
    table = pd.DataFrame({name: pd.Series(labels, dtype=object), "y": y})
    write_table(path, [table], len(table))
    frame = read_table(path).frame
    assert list(frame) == [name, "y"]
    assert [None if pd.isna(cell) else cell for cell in frame[name]] == labels


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_text_that_no_file_can_hold_is_replaced(suffix, tmp_path):
    table = pd.DataFrame({"note": ["a\udce9\x1b", -1.5], 7: [1.0, 2.0]}, dtype=object)
    table.columns = pd.Index(["n\udce9", "y"], dtype=object)
    write_table(tmp_path / f"t{suffix}", [table], 2)
    assert read_table(tmp_path / f"t{suffix}").text["n\ufffd"].tolist() == ["a\ufffd\ufffd", "-1.5"]


@pytest.mark.parametrize("suffix", [".npy", ".mat"])
def test_an_array_refuses_text_by_name(suffix, tmp_path):
    with pytest.raises(ValueError, match=r"not the text in 'alloy'; use \.csv"):
        write_table(tmp_path / f"t{suffix}", [pd.DataFrame({"alloy": ["6061"], "y": [1.0]})], 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ".xlsx"])
def test_pending_experiments_read_back(suffix, tmp_path):
    table = pd.DataFrame({"mix": ["A", "B", "C", "D", "E7"], "y": [np.nan, 1.5, np.nan, 2, np.nan]})
    write_table(tmp_path / f"t{suffix}", [table], 5)
    frame = read_table(tmp_path / f"t{suffix}").frame
    assert frame["mix"].tolist() == table["mix"].tolist()
    np.testing.assert_array_equal(frame["y"], table["y"])


def test_labels_like_numbers_reach_other_programs_without_a_mark(tmp_path):
    table = pd.DataFrame({"grade": ["007", "304", "NA", "1.4301"], "y": [1.5, 2, 3, 4]})
    write_table(tmp_path / "t.csv", [table], 4)
    theirs = pd.read_csv(tmp_path / "t.csv", dtype={"grade": str}, keep_default_na=False)
    ours = read_table(tmp_path / "t.csv")
    assert list(theirs["grade"]) == list(ours.text["grade"]) == list(table["grade"])
    assert '"007", were read as labels' in ours.notes[0]


@pytest.mark.parametrize(
    "text", ['"a","b"\n"1",2\n"3",4\n', 'a,b\n"1","2"\n"3","4"\n', 'a,b\n"1,0",2\n"3,0",4\n']
)
def test_quotes_from_habit_or_need_leave_numbers_numbers(text, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    assert read_table(tmp_path / "t.csv").numbers.to_numpy().tolist() == [[1, 2], [3, 4]]
