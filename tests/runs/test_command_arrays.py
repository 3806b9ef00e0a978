"""The arrays that a command prints or writes."""

import meshio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plomfx
from plomfx.io import read_table
from plomfx.runs import ArraySource, Command, SimulationError
from plomfx.runs.commands.arrays import read_arrays
from plomfx.runs.commands.readings import every_match
from plomfx.runs.commands.tables import SolverTable
from plomfx.studies.user import Study

HISTORY = "time;Force;state\n0;0;ok\n0,5;1,5;ok\n1;nan;ok\n1,5;2,5;ok\n"


def read(folder, file, **keys):
    return read_arrays({"y": ArraySource(file, **keys)}, folder.joinpath)["y"]


def square(path, width=1.0):
    points = [[0, 0, 0], [width, 0, 0], [0, 1, 0], [1, 1, 0]]
    arrays = {"T": [1.0, 2, 3, 4]}, {"flux": [np.arange(6.0).reshape(2, 3)]}
    meshio.Mesh(points, {"triangle": [[0, 1, 2], [1, 3, 2]]}, *arrays).write(path)


def test_an_array_is_a_column_a_table_or_that_of_a_file(tmp_path):
    (tmp_path / "h.csv").write_text(HISTORY)
    (tmp_path / "plain.dat").write_text("0 1.0D+00\n1 2.5D+00\n2 4.0D+00\n")
    (tmp_path / "decay.dat").write_text("0 1\n0.5 0.6\n1 0.37\n")
    assert read(tmp_path, "decay.dat", column=2).tolist() == [1, 0.6, 0.37]
    np.save(tmp_path / "u.npy", np.full((2, 2, 2), 1j))
    square(tmp_path / "f.vtu")
    np.testing.assert_equal(read(tmp_path, "h.csv", column="force"), [0, 1.5, np.nan, 2.5])
    assert read(tmp_path, "h.csv", column=[2, "time"])[1].tolist() == [1.5, 0.5]
    assert read(tmp_path, "plain.dat").tolist() == [[0, 1], [1, 2.5], [2, 4]]
    assert read(tmp_path, "u.npy").sum() == 8j
    assert read(tmp_path, "f.vtu", array="t").tolist() == [1, 2, 3, 4]
    assert read(tmp_path, "f.vtu", array="flux").tolist() == [[0, 1, 2], [3, 4, 5]]
    np.save(tmp_path / "t.npy", [[0, 0.1], [1, np.nan]])
    np.testing.assert_equal(read(tmp_path, "t.npy", column=2), [0.1, np.nan])
    np.save(tmp_path / "code.npy", np.array([{}]))
    for file, keys, words in [
        ("h.csv", {"column": "forse"}, "no column 'forse'; did you mean 'Force'"),
        ("h.csv", {"column": 4}, "no column 4, only 3"),
        ("h.csv", {}, "'state' holds text"),
        ("f.vtu", {"array": "p"}, "there are flux, T"),
        ("code.npy", {}, "cannot be read from code.npy"),
    ]:
        with pytest.raises(ValueError, match=words):
            read(tmp_path, file, **keys)


@given(
    st.sampled_from(["%12.5E", "%11.5E", "%14.5e", " %.6g", "%.6g,", "%.6g\t", "(%.6g) "]),
    st.sampled_from(["", "# x\n", "Results of 2 jobs\n\n", "2020-01-01 12:00\nx\n"]),
    st.integers(0, 999),
)
def test_no_row_of_a_solvers_table_is_lost(layout, title, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.integers(1, 6, 2)) * 10.0 ** rng.integers(-9, 9)
    rows = ((layout * len(row) % tuple(row)).rstrip(",\t") for row in values)
    found = SolverTable(title + "\n".join(rows)).columns(None)
    np.testing.assert_allclose(np.transpose(found), values, rtol=1e-5)


BLOCKS = "".join(
    f"\n {kind} (x,y) for set TIP and time 0.{k}E+00\n\n  21 {sign}{k}.0E+00 0.\n"
    for k in (1, 2)
    for kind, sign in (("displacements", ""), ("forces", "-"))
)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ('"drag-rfile"\n"Step" "drag etc.."\n("Step" "F" "flow time")\n0 1 0\n1 2 5', {}),
        ("# Forces\n# Time \t(E F G)\n0.1\t(0 1 3)\n0.2\t(0 2 3)\n", {}),
        ("F history\nt F\ns N\n---- ----\n1.0-100 1\n *WARNING 3\nt F\n2.0D+00 2\nTotal 3", {}),
        ("t\tE\tF\n0,5\t\t1,0\n1,5\t\t2\n", {}),
        ("| t | F |\n|---|---|\n| 0 | 1 |\n| 1 | 2 |\n", {}),
        ("node F u\nN1 1 ****\nN2 2 0.5\n", {}),
        (",0,1\n0,5,1\n1,6,2\n", {"column": 3}),
        ("t;F\n0;1,0;\n1;2,0;\n", {}),
        ("2\n0 1\n5 2\n", {"column": 2}),
        (BLOCKS, {"column": 2, "under": "displacements"}),
    ],
)
def test_the_tables_of_common_solvers_are_read(tmp_path, text, keys):
    (tmp_path / "t.dat").write_text(text)
    assert read(tmp_path, "t.dat", **{"column": "F"} | keys).tolist() == [1, 2]


@pytest.mark.parametrize(
    "row", ["**** ****", "*********", "2.0****", "2.0001300.000", "2", "2 fail", "> 2 3", "12-345"]
)
@pytest.mark.parametrize("place", range(3))
def test_a_row_that_cannot_be_read_is_an_error_wherever_it_is(row, place):
    rows = ["0.0 1.0\n0.5 1.5", "1.0 2.0"]
    rows.insert(place, row)
    with pytest.raises(ValueError, match=r"in line \d"):
        SolverTable("\n".join(["t F", *rows])).columns([1, 2])


def test_two_tables_are_not_joined():
    with pytest.raises(ValueError, match=r"another table.*under.*forces"):
        SolverTable(BLOCKS)


def test_a_table_to_learn_from_loses_no_row_whose_numbers_touch(tmp_path):
    values = np.array([[0, -1], [1, 2], [2, -300], [3, 4], [4, 5]])
    np.savetxt(tmp_path / "e.dat", values, "%12.5E", "")
    assert read_table(tmp_path / "e.dat").numbers.to_numpy().tolist() == values.tolist()
    np.savetxt(tmp_path / "f.dat", values, "%8.3f", "")
    with pytest.raises(ValueError, match="row 3 touch"):
        read_table(tmp_path / "f.dat")


def test_every_match_is_read_and_none_is_skipped():
    text = "r = 1.5D-01\r\nother = 7\r\nr = NaN\r\nr = -3\r\n"
    np.testing.assert_equal(every_match("r", r"^r = (\S+)", text), [0.15, np.nan, -3])
    with pytest.raises(ValueError, match=r"does not match one of its values.*NaN"):
        every_match("r", r"^r = ([-\d.D]+)", text)


def test_an_old_file_is_no_result_and_meshes_that_differ_are_not_compared(tmp_path):
    for k in range(2):
        square(tmp_path / f"{k}.vtu", 1 + k)

    def run(arguments, file, realizations):
        arrays, files = {"T": ArraySource(file, array="T")}, ["0.vtu", "1.vtu"]
        command = Command(arguments, tmp_path, tmp_path / "runs", files=files, arrays=arrays)
        designs = [{"k": 0}, {"k": 1}]
        return plomfx.propagate(command, designs, realizations, workers=1, progress=False)

    with pytest.raises(SimulationError, match=r"it wrote no 0\.vtu"):
        run(["true"], "0.vtu", 1)
    copying = ["cp", "{{ k }}.vtu", "out.vtu"]
    assert "2 different meshes" in str(family := run(copying, "out.vtu", 1))
    assert list(family.arrays) == ["T"] and "mesh of" not in repr(family.arrays)
    assert run(copying, "out.vtu", 2).bands_of(1)["T"].mesh.points[1, 0] == 2


def test_a_study_file_names_a_printed_curve_and_its_abscissa(tmp_path):
    (tmp_path / "study.toml").write_text(
        """variables.k = [1, 2]
        model.command = ["printf", 't,F\\n0,0\\n1e-05,1\\n%s,8\\n', "{{ k }}"]
        outputs.force = { column = "F", over = "t" }"""
    )
    study = Study(tmp_path / "study.toml")
    result = study.run(tmp_path / "out", [{"k": 1}, {"k": 2}], 1, workers=1)
    band = result.bands["force"]
    assert band.abscissa.tolist() == [0, 1e-5, 1, 2] and not result.outputs
    assert band.mean.value == pytest.approx([0, 1, (8 + 4.5) / 2, 8], rel=1e-4)
    assert "bands-force.csv" in (tmp_path / "out" / "report.html").read_text()
    with pytest.raises(ValueError, match="'force' is an array"):
        study.run(tmp_path / "out", [{}], statistics=["mean(force)"])


@pytest.mark.parametrize(
    ("model", "output", "words"),
    [
        ('python = "m.py"', 'file = "h.csv"', "only for a command"),
        ('command = ["a"]', 'file = "f.vtu"', "outputs.y: a .vtu file goes with"),
        ('command = ["a"]', 'column = 1, every = "(.)"', "only one of column"),
        ('command = ["a"]', 'colum = 1, file = "h.csv"', "did you mean 'column'"),
        ('command = ["a"]', 'over = ["t"]', "outputs.y.over: should be the name"),
        ('command = ["a"]', 'over = "t" }\nz = { expression = "2 * y"', "'y' is an array"),
    ],
)
def test_mistakes_in_the_study_file_are_named(tmp_path, model, output, words):
    (tmp_path / "study.toml").write_text(f"model.{model}\n[outputs]\ny = {{ {output} }}")
    with pytest.raises(ValueError, match=words):
        Study(tmp_path / "study.toml")
