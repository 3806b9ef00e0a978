"""Data for the learning benchmarks and tests: real sets from a folder, and synthetic ones."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.io import read_table

#: The real tables are public, and are not part of this project. docs/validation.md lists them.
FOLDER = Path(os.environ.get("PLOMFX_DATA", Path(__file__).parents[2] / "shared" / "data"))
#: The tables of numbers alone that other PLoM libraries come with.
FILES = ["two_circles.txt", "example20d.csv", "frame12_ida.csv", "loss_summary.csv"]
FRAME_INPUTS = ["lnSa", "lnSaRatio", "lnDs"]


@dataclass(frozen=True)
class RealTable:
    inputs: list[str]
    outputs: list[str]
    #: Rows that agree in these columns are one design, specimen or ground motion.
    grouped_by: list[str] | None = None
    #: Whether an output has several branches at one input.
    has_branches: bool = False

    def groups(self, frame):
        """Number the groups of a table's rows. Without any, only repeated rows share a number."""
        return frame.groupby(self.grouped_by or list(frame), dropna=False).ngroup().to_numpy()


_BARREL, _SHARES = ["n", "theta", "r", "t"], ["CsPbI", "FAPbI", "MAPbI"]
_MIX = ["cement", "slag", "ash", "water", "superplastic", "coarseagg", "fineagg"]
_CAR = ["cylinders", "displacement", "horsepower", "weight", "acceleration", "model_year", "origin"]
_DAMAGE = ["highest_damage_state/S", "highest_damage_state/NSD", "event_time/hour"]
TABLES = {
    "frame12_ida.csv": RealTable(FRAME_INPUTS, ["lnSDR1", "lnSDR6", "lnPFA12"], FRAME_INPUTS[1:]),
    "frame12_msa.csv": RealTable(["Sa", "SaRatio", "Ds"], ["SDR1", "SDR6", "PFA12"], ["SaRatio"]),
    "loss_summary.csv": RealTable(_DAMAGE, ["reconstruction/cost"]),
    "example20d.csv": RealTable(["Var1", "Var2", "Var3"], ["Var4", "Var12", "Var20"]),
    "two_circles.txt": RealTable(["x1"], ["x2"], has_branches=True),
    "spiral.txt": RealTable(["x1"], ["x2"], has_branches=True),
    "crossed_barrel.csv": RealTable(_BARREL, ["toughness"], _BARREL),
    "perovskite.csv": RealTable(_SHARES, ["Instability index"], _SHARES),
    "suzuki.csv": RealTable(["catalyst", "t_res", "temperature", "catalyst_loading"], ["yld"]),
    "peach_spectra.csv": RealTable([f"wl{k}" for k in range(1, 601)], ["Brix"]),
    "concrete.csv": RealTable([*_MIX, "age"], ["strength"], _MIX),
    "buildings.xlsx": RealTable([f"X{k}" for k in range(1, 9)], ["Y1", "Y2"], ["X1"]),
    "mpg.csv": RealTable(_CAR, ["mpg"]),
}


def real(name):
    """Return a table with its factors and gaps, and without its row counter or its rows' names."""
    return read_table(FOLDER / name).frame.drop(columns=["Num", "NAME", "name"], errors="ignore")


def ground_motions(frame):
    """The rows of one ground motion share its two shape inputs."""
    return frame.groupby(FRAME_INPUTS[1:]).ngroup().to_numpy()


def helix(count, rng, noise=0.03):
    angle = rng.uniform(0, 4 * np.pi, count)
    curve = np.column_stack([np.cos(angle), np.sin(angle), angle / 6])
    return curve + noise * rng.standard_normal((count, 3))


def ishigami(count, rng):
    """Return rows, and the exact first-order and total Sobol indices."""
    x = rng.uniform(-np.pi, np.pi, (count, 3))
    y = np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2
    v1, v2, v13 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
    exact = np.array([[v1, v2, 0], [v1 + v13, v2, v13]]) / (v1 + v2 + v13)
    return pd.DataFrame(np.column_stack([x, y]), columns=["x1", "x2", "x3", "y"]), exact


def planted_groups(count, rng, sizes=(10, 20, 30)):
    """Shuffled columns in independent groups, each nonlinear in a few hidden variables."""
    blocks = []
    for size in sizes:
        hidden = rng.uniform(-1, 1, (count, 3)) @ rng.standard_normal((3, size))
        shapes = np.where(np.arange(size) % 2, hidden**2, np.tanh(hidden))
        blocks.append(shapes + 0.1 * rng.standard_normal((count, size)))
    order = rng.permutation(sum(sizes))
    return np.hstack(blocks)[:, order], np.repeat(np.arange(len(sizes)), sizes)[order]


def smooth_response(count, rng, uneven_noise=False):
    x = rng.uniform(-1, 1, (count, 3))
    mean = np.sin(3 * x[:, 0]) + x[:, 0] * x[:, 1] + np.exp(x[:, 2]) / 2
    noise = 0.03 + 0.25 * (1 + x[:, 1]) if uneven_noise else 0.15
    table = pd.DataFrame(x, columns=["u", "v", "w"])
    return table.assign(y=mean + noise * rng.standard_normal(count)), mean


def lab_table(rng, rows=80, decimals=2):
    """Shares that sum to 1, an ordering, a grade that fixes a density, and a rate over decades."""
    table = pd.DataFrame(rng.dirichlet([1, 1, 1], rows), columns=list("abc")).round(decimals)
    table.loc[: rows // 5, "a"] = 0
    table["c"] = (1 - table.a - table.b).clip(0).round(decimals)
    table["b"] = (1 - table.a - table.c).round(decimals)
    grade = rng.permutation(rows) % 4
    table["grade"] = np.array(["steel", "brass", "tin", "zinc"])[grade]
    table["density"] = np.array([7.85, 8.5, 7.3, 7.1])[grade]
    table["rate"] = 10 ** rng.uniform(-9, -3, rows)
    table["proof"] = (rng.normal(400, 80, rows) + 50 * grade).round(1)
    table["ultimate"] = (table.proof + rng.exponential(20, rows)).round(1)
    return table
