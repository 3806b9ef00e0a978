"""The arrays that a command prints or writes."""

import meshio
import numpy as np
import pytest

import plomfx
from plomfx.runs import ArraySource, Command, SimulationError
from plomfx.runs.commands.arrays import read_arrays
from plomfx.runs.commands.readings import every_match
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
