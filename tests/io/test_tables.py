import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx.io import read_table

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
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("sag\n", "sag\nkN,mm\n"),
        CLEAN.replace("sag\n", "sag\n1,mm\n"),
        "# " + CLEAN.replace("sag\n", "sag\nkN,mm\n"),
        "# " + CLEAN.replace("sag\n", "sag\n# kN,mm\n"),
        CLEAN.replace("sag\n", "sag\n-,-\n"),
        CLEAN.replace(",", " ").replace("sag\n", "sag\n----- ---\n"),
        "% Model: beam\n% Version: six\n% " + CLEAN.replace(",", " "),
        CLEAN.replace("2.25", "Part,two,at,12.5\n2.25").replace("load", "Part,one,at,2.5\nload"),
        CLEAN.replace("2.25", "２．２５"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Operator,Ann\nHumidity,45\n" + CLEAN,
        "Beam tests of March, in the small rig, by day\n" + CLEAN,
        CLEAN + "\nSag was measured at midspan\nChecked by,Ann\nHumidity:,45\n",
        CLEAN.replace("2.25", "Second series\nload,sag\n2.25"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1\u202f000"),
        CLEAN.replace("1000", "1 000"),
        CLEAN.replace("1000", "1'000"),
        'load,sag\n$1.50,-2 mm\n$2.25,3e-3mm\n"$1,000.50",4 mm\n',
        "load;sag\n1,5 €;-200 %\n2,25 €;0,3 %\n1 000,5 €;400 %\n",
        "load,sag,,\n1.5,-2,,check\n2.25,3e-3,,\n1000.5,4,,\n",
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
        ("id,a,b\nA,1.5,500\nB,1.7\nC,480\nD,1.6,510\n", "row 4 has 2 cells.*n/a"),
        ("id,a,b\nA,1.5,500\nB,1.7\nC,1.6\nD,1.6,\nE,1.4,490\n", "row 3 has 2 cells"),
        ("id,load, kN,sag\nA,1.5,2\nB,2.5,3\n", "4 names for 3 columns"),
        (CLEAN + "\nmean,sd\n1,2\n", "row 6 begins a second table"),
        ("T,y\nRT,1\n100,2\n200,4\n", "'RT'.*put ' before"),
        (CLEAN + "1,2x\n", "row 5, column 'sag' holds '2x'"),
        (CLEAN.replace("1.5", "(1.5)"), "row 2, column 'load' holds '.1.5.'"),
        ("a,a\n1,2\n", "more than one column is named 'a'"),
        ("a;b\n1,234;2\n5,678;3\n", "--decimal"),
        ("a;b\n1.234;2\n950;3\n", "row 2.*1.234.*--decimal"),
        ("load,sag\n", "no rows of numbers"),
        (CLEAN.replace("3e-3", "<0.01"), "row 3, column 'sag' holds '<0.01', which is a limit"),
        ("a,b\n1,<1\n2,<1\n3,<1\n4,2\n", "a limit"),
        ("a,b\n1,5%\n2,6%\n3,7\n", "row 4.*are in %"),
        ("a,b\n1,5.5 mm\n2,6 mm\n3,0.7 cm\n", "row 4.*are in mm"),
        ("a;b\n1.5;2,5\n2.5;3,5\n", "another decimal mark"),
        ("a,b\n" + "".join(f"{i},{i}.5\n{i},runout\n" for i in range(9)), "row 3.*runout"),
        ("a,b,c\n1,bad,bad\n" + "4,5.5,6\n" * 3, "row 2, column 'b'"),
        ('a,b,note\n1,2,"\n3,4,"\n5,6,\n7,8,\n', "row 2 opens a quote"),
        ('a,b,note\n1,2,"two\nlines"\n\n3,x,\n5,6,\n7,8,\n', "row 4, column 'b'"),
    ],
)
def test_an_unclear_table_gets_its_cause(text, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@settings(max_examples=15)
@given(unit=st.text("µ°²±éüß€Å‰", min_size=1, max_size=6))
def test_the_encodings_that_excel_writes_are_read(encoding, unit, tmp_path_factory):
    path, name = tmp_path_factory.getbasetemp() / "encoded.csv", f"°x{unit}"
    path.write_text(CLEAN.replace("load", name).replace("sag", "é"), encoding=encoding)
    assert list(read_table(path).numbers) == [name, "é"]


BODY = "A,1.5,20,0.31\nB,2.5,25,0.12\nA,2.0,22,0.25\nB,3.5,28,0.44\nA,1.0,21,0.38\n"


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("mix,a,b,c\nTYPE,DATA,DATA,DATA", "mix,a,b,c"),
        ("mix,a,b,c\n,Rockwell,stones,fathoms", "mix,a,b,c"),
        ("mix,a,b,c\n,kg/m3,-,MPa\n,input,input,output", "mix,a,b,c"),
        ("mix,a,b,c\n,,,MPa", "mix,a,b,c"),
        (",Inputs,,Outputs\nmix,m,s,N", "mix,m,s,N"),
        ("mix,age,sag,\n,,left,right", "mix,age,left,right"),
        (",load,,sag\nmix,mean,sd,mean", "mix,load mean,sd,sag mean"),
        ("Rig:,7,,\nDate:,2024-01-05,,\nmix,a,b,c", "mix,a,b,c"),
        ("mix,a,b,c\nFirst series,,,", "mix,a,b,c"),
        ("mix,400,410,420", "mix,400,410,420"),
        ("Spectra\n,absorbance,,\nmix,420.5,400,410", "mix,420.5,400,410"),
        ("mix,Brix,400,410", "mix,Brix,400,410"),
        ("mix,7 d,28 d,90 d", "mix,7 d,28 d,90 d"),
        ("mix,Abs,Abs,Abs\n,400,410,420", "mix,400,410,420"),
        ("mix,a,b,c\nnm,400,410,420", "mix,a,b,c"),
        ("mix,a,b,c\nunit,-,-,-", "mix,a,b,c"),
        (",0,1,2", "x1,0,1,2"),
        ("a,b,c", "x1,a,b,c"),
    ],
)
def test_names_are_found_among_units_groups_and_numbers(header, names, tmp_path):
    table = read(tmp_path, f"{header}\n{BODY}")
    assert list(table.frame) == names.split(",")
    assert table.frame.index[0] == header.count("\n") + 2 and len(table.frame) == 5


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), rows=st.integers(8, 40), width=st.integers(1, 8))
def test_no_row_of_a_plain_table_is_taken_for_a_header_or_a_summary(
    seed, rows, width, tmp_path_factory
):
    rng = np.random.default_rng(seed)
    values = (rng.lognormal(size=(rows, width)) * 10.0 ** rng.integers(0, 3, width)).round(2)
    text = pd.DataFrame(values).to_csv(index=False, header=False)
    np.testing.assert_array_equal(read(tmp_path_factory.getbasetemp(), text).numbers, values)


@pytest.mark.parametrize(
    "gap", ["", "n/a", "NA", "-", "—", "#DIV/0!", "#WERT!", "#ДЕЛ/0!", "#Н/Д", "NaN", "n.d."]
)
def test_a_gap_keeps_its_row_and_its_column_of_numbers(gap, tmp_path):
    table = read(tmp_path, f"Title\n\na,b,c\n{gap},1,2\n3,{gap},{gap}\n4,5,{gap}\n")
    assert table.numbers.isna().sum().tolist() == [1, 1, 2]
    assert table.frame.index.tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    "labels",
    [
        ["none", "Na", "K"],
        ["+", "-"],
        ["6061", "7075", "Ti64"],
        ["316L", "304L"],
        ["1_1", "1_2"],
        ["1D1", "2D3"],
        ["NA", "EU"],
        ["null", "wt"],
        ["#1", "#2"],
        ["1:10", "1:20"],
        ["1 day", "7 days", "3 weeks"],
        ["good", "poor", "average"],
        ["min", "mean", "max"],
        ["Mix 1", "Mix 2"],
    ],
)
@pytest.mark.parametrize("alone", [False, True])
def test_labels_stay_labels(labels, alone, tmp_path):
    frame = pd.DataFrame({"kind": labels * 6, "y": np.arange(6 * len(labels)) ** 1.5})
    frame = frame[["kind"]] if alone else frame
    assert read(tmp_path, frame.to_csv(index=False)).text["kind"].tolist() == labels * 6


def test_an_experiment_that_has_no_numbers_yet_is_a_row(tmp_path):
    frame = read(tmp_path, f"mix,a,b,c\n{BODY}B,,,\n\nC7,2,,\n,1,,\n").frame
    assert frame["mix"].tolist()[5:] == ["B", "C7", None]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["2024-01-02", "2024-01-13 12:00"], [45293, 45304.5]),
        (["02.01.2024", "03.01.24"], [45293, 45294]),
        (["02/01/2024", "13/01/2024"], [45293, 45304]),
        (["1/2/2024", "1/13/2024 6:00 PM"], [45293, 45304.75]),
        (["2 Jan 2024", "13-Jan-24"], [45293, 45304]),
        (["0:01:30", "25:00:00.5"], [90, 90000.5]),
        (["01:30.5", "00:02.0"], [90.5, 2]),
        (["15/01/24", "16/01/24"], [45306, 45307]),
    ],
)
def test_dates_are_day_numbers_and_times_are_seconds(cells, numbers, tmp_path):
    table = read(tmp_path, f"when,y\n{cells[0]},1\nn/a,3\n{cells[1]},2\n")
    assert table.numbers["when"].dropna().tolist() == numbers and "'when'" in table.notes[-1]


@pytest.mark.parametrize("cells", [("01/02/2024", "03/02/2024"), ("24.01.15", "24.01.16")])
def test_dates_that_read_both_ways_are_not_guessed(cells, tmp_path):
    table = read(tmp_path, "when,y\n{},1\n{},2\n".format(*cells))
    assert list(table.text) == ["when"] and "may begin with" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,y\nS1,1\nS2,\nS3,2\nControl,\n\nS4\n", {"id": ["S1", "S2", "S3", "Control", "S4"]}),
        ("id,y\nS1,1\nSecond series,\nS2,2\n\nNotes,\n", {"id": ["S1", "S2"]}),
        ("id,y\nS1,1\n# S2,9\n#3,2\nS4,3\n", {"id": ["S1", "#3", "S4"]}),
        ("id,y\nA,1\nNA,2\nB,NA\n", {"id": ["A", None, "B"]}),
        ("id,y\n6061,1\n7075,2\nTi64,4\n", {"id": ["6061", "7075", "Ti64"]}),
        ("id,y\n'RT,1\n100,2\n200,4\n", {"id": ["RT", "100", "200"]}),
        ("id;y\nA;WAHR\nB;FALSCH\n", {"y": [1, 0]}),
        ("%C,%Mn\n1,2\n3,5\n", {"%C": [1, 3]}),
        ("% Version: six\n% time (s)  end load\n1 2\n3 5\n", {"end load": [2, 5]}),
        ("t [s] F [N]\n1 2\n3 5\n", {"F [N]": [2, 5]}),
        ("# Tensile tests\n1 2\n3 5\n", {"x2": [2, 5]}),
        ('"t" "f"\n"1" 0.5 2\n"2" 0.7 5\n', {"t": [0.5, 0.7], "f": [2, 5]}),
    ],
)
def test_what_could_be_read_in_two_ways_is_told_by_its_neighbours(text, columns, tmp_path):
    assert read(tmp_path, text).frame[list(columns)].to_dict("list") == columns


@settings(max_examples=40)
@given(
    widths=st.lists(st.integers(2, 4), min_size=2, max_size=12), separator=st.sampled_from(",;\t")
)
def test_rows_may_leave_out_their_empty_last_cells(widths, separator, tmp_path_factory):
    rows = [[f"S{i}", "1.5", f"{i}.25", "slip"][:n] for i, n in enumerate([2, 2, *widths, 4])]
    text = "\n".join(map(separator.join, [["id", "y", "z", "note"], *rows]))
    frame = read(tmp_path_factory.getbasetemp(), text).frame
    assert list(frame) == ["id", "y", "z", "note"]
    assert frame.notna().sum(axis=1).tolist() == list(map(len, rows))


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("flaw", ["", "\n", "# remark\n"])
def test_a_long_table_keeps_its_digits_and_row_numbers(separator, flaw, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["a", "b", "c"])
    frame.loc[400] = frame.sum()
    lines = frame.to_csv(sep=separator, index=False).splitlines(keepends=True)
    table = read(tmp_path, "".join(["Title\n\n", *lines[:300], flaw, *lines[300:], "\n"]))
    assert table.numbers.reset_index(drop=True).equals(frame[:400])
    assert table.numbers.index[[0, -1]].tolist() == [4, 403 + bool(flaw)]
    assert "Title" in table.notes[0] and "summarise" in table.notes[1]


def test_a_pickled_array_is_never_loaded(tmp_path):
    np.save(tmp_path / "t.npy", np.array([{}, {}]))
    with pytest.raises(ValueError, match=r"t\.npy"):
        read_table(tmp_path / "t.npy")
