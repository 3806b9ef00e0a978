"""Measured apparent stiffnesses, from a file or drawn from the model."""

from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.io.columns import read_columns
from plomfx.runs import Campaign, run_campaign
from plomfx.studies.interphase.model import THICKNESS, Nanocomposite
from plomfx.studies.specimens import ENTRIES, kelvin_matrices

#: The overview's estimates, which the synthetic measurements are drawn with.
PLANTED = {"dispersion": 0.2, "radial_length": THICKNESS / 4, "angular_length": 3.5}
SYNTHETIC = (
    "The measurements are synthetic: they were drawn from this model, with "
    + ", ".join(f"{name} {value:g}" for name, value in PLANTED.items())
    + "."
)
#: Synthetic measurements use realizations from here on, which no identification reaches.
_FIRST_SYNTHETIC = 10**9


def read_measurements(path: str | Path) -> pd.DataFrame:
    """Read a row for each specimen, with its Voigt stiffness in the columns C11, C12, … C66."""
    measured = read_columns(path, ENTRIES)
    if (bad := np.linalg.eigvalsh(kelvin_matrices(measured))[:, 0] <= 0).any():
        raise ValueError(
            f"{path}: the matrix of row {measured.index[bad][0]} is not positive definite"
        )
    return measured


def synthetic_measurements(
    simulate: Nanocomposite,
    count: int = 100,
    *,
    seed: int = 0,
    folder: str | Path | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """Return apparent stiffnesses drawn with the ``PLANTED`` parameters."""

    def draw(campaign: Campaign) -> pd.DataFrame:
        return campaign.run("synthetic", [PLANTED] * count, _FIRST_SYNTHETIC + np.arange(count))

    return run_campaign(simulate, draw, folder=folder, seed=seed, workers=workers)[ENTRIES]
