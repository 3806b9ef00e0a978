import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import plomfx
from plomfx.io.vtu import read_vtu_field
from tests.helpers import ROOT

TIMES = np.linspace(0, 2, 40)
POINTS = np.array([[i, j] for i in range(8) for j in range(5)], float)
QUADS = np.array([[k, k + 5, k + 6, k + 1] for k in range(35) if k % 5 < 4])


def simulate(design, rng):
    rate = design["rate"] * {"wet": 2, "dry": 1}[design["air"]] * rng.lognormal(0, 0.03)
    heat = np.exp(-rate * TIMES)
    return {"last": heat[-1], "heat": heat, "flux": rate * POINTS}


simulate.lies_on = {"heat": {"time": TIMES}, "flux": (POINTS, {"quad": QUADS})}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("study")
    rates = np.linspace(0.5, 1, 40)
    designs = [{"rate": x, "air": ("wet", "dry")[k % 2]} for k, x in enumerate(rates)]
    plomfx.propagate(simulate, designs, 1, folder=path, workers=1, random_state=0, progress=False)
    return path


def test_learn_writes_curves_in_a_table_and_fields_beside_it(command, folder):
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    status, printed = command("learn", folder, "-n", 30, "-o", "new.csv", "--save", "m.npz")
    assert status == 0 and "heat (40,), flux (40, 2)" in printed
    table, arrays = pd.read_csv("new.csv"), np.load("new-arrays.npz")
    assert table.shape == (30, 43) and (table["heat[0] at 0"] == 1).all()
    np.testing.assert_allclose(table["heat[39] at 2"], arrays["heat"][:, -1])
    assert table["air"].tolist() == arrays["air"].tolist()
    np.testing.assert_array_equal(arrays["heat_time"], TIMES)
    mesh, last = read_vtu_field(Path("new-fields.vtu"), "flux_20")
    np.testing.assert_array_equal(mesh.connectivity, QUADS.ravel())
    np.testing.assert_array_equal(last, arrays["flux"][19])
    assert before == {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}

    assert command("learn", "m.npz", "-n", 30, "-o", "again.mat")[0] == 0
    np.testing.assert_array_equal(loadmat("again.mat")["flux"], arrays["flux"])
    assert command("learn", "m.npz", "-n", 30, "-o", "all.vtu")[0] == 0
    assert Path("all.vtu").read_text().count("flux_") == 30 == len(pd.read_csv("all-numbers.csv"))
    assert command("learn", folder, "-n", 3, "-o", "new.csv", "--ignore", "FLUX")[0] == 0
    assert not [*Path().glob("new-*")]


def test_predict_gives_a_row_for_each_point_and_entry(command, folder):
    Path("at.csv").write_text("label,Rate,air\n007,0.7,wet\n008,9,dry\n")
    status, printed = command("predict", folder, "--at", "at.csv", "-o", "p.csv", "--samples", 2)
    assert status == 0 and "1 of 2 points are extrapolation" in printed
    table, arrays = pd.read_csv("p.csv", dtype={"label": str}), np.load("p-arrays.npz")
    first = table[(table["output"] == "heat") & ~table["extrapolation"]]
    assert len(table) == 2 * 41 and first["label"].str.contains("007").all()
    np.testing.assert_allclose(first["mean"], np.exp(-1.4 * first["time"]), rtol=0.1)
    np.testing.assert_allclose(first["sample_2"], arrays["heat_samples"][0, 1])
    mean, high = (
        read_vtu_field(Path("p-fields.vtu"), f"flux_point_{x}")[1] for x in ("1_mean", "2_q95")
    )
    np.testing.assert_allclose(mean, 1.4 * POINTS, rtol=0.05)
    np.testing.assert_array_equal(high, arrays["flux_q95"][1])


def test_a_typed_point_gets_a_report_with_pictures_of_its_curve(command, folder):
    options = "--at", "RATE=0.7", "--outputs", "heat", "-o", "p.npz", "--report"
    status, printed = command("predict", folder, *options)
    assert status == 0 and "as in the runs: air" in printed
    page = Path("p.html").read_text()
    assert "The thin lines are new curves" in page and page.count("Is heat") == 1


def test_a_folder_of_the_first_release_is_read_as_its_table_and_left_alone(command):
    old = ROOT / "tests" / "fixtures" / "search-finished-format-1.sqlite"
    Path("results/study").mkdir(parents=True)
    Path("study.toml").touch()
    store = Path(shutil.copy(old, "results/study/runs.sqlite"))
    status, printed = command("learn", "study.toml", "-n", 7, "-o", "new.csv")
    assert status == 0 and "Infinite values are taken as gaps in gap" in printed
    study = plomfx.runs.read_study(store.parent)
    assert {*pd.read_csv("new.csv"), "gap"} == {*study.variables, *study.outputs}
    assert store.read_bytes() == old.read_bytes() and [*store.parent.iterdir()] == [store]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("predict --at rat=1 -o p.csv", "did you mean 'rate'"),
        ("predict --at rate=1 --at rate=2 -o p.csv", "give a table"),
        ("predict --at none.csv -o p.csv", "no file none.csv"),
        ("predict --at rate=1 --at air=hot -o p.csv", "no level 'hot'"),
        ("predict --at rate=1 --outputs heat -o p.vtu", "needs a field on a mesh"),
        ("learn -n 9000000 -o p.vtu", "ask for fewer"),
        ("learn -o mine.csv", "mine-fields.vtu exists"),
        ("sensitivity --outputs heat", "name entries of heat"),
        ("impute -o p.csv", "runs.csv"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(command, folder, words, message):
    Path("mine-fields.vtu").write_text("mine")
    name, *options = words.split()
    status, printed = command(name, folder, *options)
    assert status == 1 and message in printed
    assert [path.name for path in Path().iterdir()] == ["mine-fields.vtu"]
