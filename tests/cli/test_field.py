from pathlib import Path

import meshio
import numpy as np
import pandas as pd

from plomfx.fields import ElasticityField, isotropic
from plomfx.runs import realization_rng
from tests.helpers import ROOT

CUBES = ROOT / "tests" / "fixtures" / "cubes.inp"
STEEL = ["--young", 200, "--poisson", 0.25, "--dispersion", 0.2]


def test_the_tables_hold_the_tensor_components_of_the_python_field(command):
    assert command("field", CUBES, *STEEL, "--length", 2, "-n", 2, "--seed", 4, "-o", "out")[0] == 0
    table, field = (
        pd.read_csv("out/realization-2.csv"),
        ElasticityField(isotropic(young=200, poisson=0.25), 0.2, 2),
    )
    kelvin = field.sample(table[["x", "y", "z"]], realization_rng(4, 1))
    assert table["element"].tolist() == [10, 20] and list(table)[4:8] == [
        "C1111",
        "C1122",
        "C2222",
        "C1133",
    ]
    np.testing.assert_allclose(
        table[["C1212", "C1123"]].T, [kelvin[:, 5, 5] / 2, kelvin[:, 0, 3] / 2**0.5]
    )
    np.testing.assert_allclose(
        meshio.read("out/realization-2.vtu").cell_data["C1212"][0], table["C1212"]
    )
    assert Path("out/report.html").read_text().count("<img") == 2
    assert command("field", CUBES, *STEEL, "--length", 2, "-o", "out")[0] == 0
    assert [path.name for path in Path("out").glob("*.csv")] == ["realization-1.csv"]


def test_the_scatter_may_be_that_of_coupons(command):
    scatter = ["--young-dispersion", 0.05, "--coupon", "3,1,1", "--length", 2]
    assert command("field", CUBES, *STEEL[:4], *scatter, "-o", "out")[0] == 0
    table, mean = pd.read_csv("out/realization-1.csv"), isotropic(young=200, poisson=0.25)
    field = ElasticityField(mean, 0, 2, young_dispersion=0.05, coupon=(3, 1, 1))
    kelvin = field.sample(table[["x", "y", "z"]], realization_rng(0, 0))
    np.testing.assert_allclose(table["C1111"], kelvin[:, 0, 0])


def test_a_conductivity_goes_on_the_nodes_of_a_region(command):
    Path("k.csv").write_text("2,0,0\n0,1,0\n0,0,1\n")
    options = [
        "--symmetry",
        "orthotropic",
        "--class-dispersion",
        0.2,
        "--region",
        "soft",
        "--nodes",
    ]
    status, printed = command("field", CUBES, "--mean", "k.csv", "--length", 0.1, *options)
    table = pd.read_csv("results/field/realization-1.csv")
    assert status == 0 and "does not resolve" in printed
    assert table["node"].tolist() == list(range(5, 13)) and np.allclose(table["K1_2"], 0)
