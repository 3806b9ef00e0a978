"""Tables in xlsx workbooks and MATLAB's files."""

import datetime
import io
import struct
import zipfile

import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from plomfx.io import read_table


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def read(folder, book, result=None, **options):
    """``result`` is what a spreadsheet program would have stored for each formula."""
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(folder / "t.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name).decode()
            for empty in ("<v />", "<v/>", "<v></v>") if result else ():
                content = content.replace(empty, f"<v>{result}</v>")
            new.writestr(name, content)
    return read_table(folder / "t.xlsx", **options)


def test_a_decimal_mark_applies_only_to_numbers_stored_as_text(tmp_path):
    book = book_of(["x", "y"], [1.001, "2,5"], [2.125, 3.125], ["1.001", 4])
    numbers = read(tmp_path, book, decimal=",").numbers
    assert numbers.to_numpy().tolist() == [[1.001, 2.5], [2.125, 3.125], [1001, 4]]


def test_a_formula_gives_its_stored_result_or_is_named(tmp_path):
    book = book_of(["x", "y"], [1, "=A2*2"], [1, "=A3*2"])
    assert read(tmp_path, book, result="2").numbers["y"].tolist() == [2, 2]
    for result in (None, "0"):
        with pytest.raises(ValueError, match=r"row 2, column 'y' holds '=A2\*2', a formula"):
            read(tmp_path, book, result=result)


def test_a_summary_needs_no_stored_result(tmp_path):
    book = book_of(["id", "y"], *([f"S{i}", i * i] for i in range(6)), ["Mean", "=AVERAGE(B2:B7)"])
    assert read(tmp_path, book).numbers["y"].tolist() == [0, 1, 4, 9, 16, 25]


def test_dates_and_durations_are_numbers(tmp_path):
    book = book_of(
        ["day", "took", "y"],
        [datetime.date(2024, 1, 1), datetime.timedelta(minutes=1.5), 1],
        [datetime.datetime(2024, 1, 2, 6), datetime.timedelta(hours=25), 2],
    )
    numbers = read(tmp_path, book).numbers
    assert numbers.to_numpy().tolist() == [[45292, 90, 1], [45293.25, 90000, 2]]


def test_merged_cells_count_for_their_rows_and_columns(tmp_path):
    book = book_of(
        ["Beam tests"],
        ["mix", "load", None, "sag"],
        [None, "mean", "sd", "mean", "sd"],
        *(["A", 1, 2, 3, 4], [None, 5, 6, 7, 8], ["B", 1, 1, 1, 1]),
    )
    for cells in ("A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A5"):
        book.active.merge_cells(cells)
    frame = read(tmp_path, book).frame
    assert list(frame) == ["mix", "load mean", "load sd", "sag mean", "sag sd"]
    assert frame["mix"].to_dict() == {4: "A", 5: "A", 6: "B"}


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    book = book_of(["x", "y"], [1, 2])
    hidden = book.create_sheet("solver")
    hidden.append([7, 9])
    hidden.sheet_state = "veryHidden"
    assert read(tmp_path, book).numbers.to_numpy().tolist() == [[1, 2]]
    assert read(tmp_path, book, sheet="Solver").numbers.to_numpy().tolist() == [[7, 9]]


def test_vectors_of_a_mat_file_are_columns(tmp_path):
    alloys = np.array(["a", "", "b"], dtype=object)
    savemat(tmp_path / "t.mat", {"alloy": alloys, "y": [1.0, 2.0, 3.0], "rate": 5.0})
    table = read_table(tmp_path / "t.mat")
    assert table.frame.to_dict("list") == {"alloy": ["a", None, "b"], "y": [1, 2, 3]}
    assert "rate" in table.notes[0]


def element(kind, content):
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def array(kind, *parts):
    return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(parts))


def test_matlabs_objects_are_named_and_never_read_as_data(tmp_path):
    """An object is a reference to bytes in a last variable, which has no name."""
    path = tmp_path / "t.mat"
    savemat(path, {"y": [1.0, 2.0, 3.0]})
    eight = array(9, element(5, struct.pack("<ii", 1, 8)), element(1, b""), element(2, bytes(8)))
    table = array(17, *(element(1, word) for word in (b"T", b"MCOS", b"table")), eight)
    path.write_bytes(path.read_bytes() + table + eight)
    with pytest.raises(ValueError, match=r"use writetable.*one of \['y'\]"):
        read_table(path)
    assert read_table(path, sheet="y").numbers.to_numpy().tolist() == [[1], [2], [3]]
