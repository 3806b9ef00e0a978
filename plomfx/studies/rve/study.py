"""How the apparent stiffness of a cube scatters, and how large the cube must be."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import plomfx
from plomfx.estimate import Estimate, estimate_share
from plomfx.io import writing_into
from plomfx.runs import Campaign, is_coordinator, run_campaign, write_records
from plomfx.runs.folders import check_folder
from plomfx.studies.rve.model import MOST_CELLS, RandomCube, cells_for
from plomfx.studies.rve.result import TOLERANCES, VolumeElement
from plomfx.studies.specimens import kelvin_matrices

#: The correlation lengths that are studied, in sides of the cube.
LENGTHS, QUICK_LENGTHS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7), (0.1, 0.2, 0.4, 0.7)


def run_study(
    folder: str | Path,
    simulate: RandomCube,
    *,
    tolerance: float = 0.02,
    probability: float = 0.95,
    lengths: Sequence[float] = LENGTHS,
    realizations: int = 900,
    seed: int = 0,
    workers: int | None = None,
) -> VolumeElement:
    """Find the side for ``tolerance`` β and ``probability`` p, and write the folder."""
    if not (0 < tolerance < 1 and 0 < probability < 1):
        raise ValueError("the tolerance and the probability must each lie between 0 and 1")
    least = math.ceil(math.log(0.025) / math.log(max(probability, 1 - probability))) + 1
    if realizations < (least := max(least, 20)):
        raise ValueError(f"a probability of {probability} needs at least {least:,} realizations")
    check_folder(folder, "cube.vtu")

    def study(campaign: Campaign) -> VolumeElement:
        designs = [{"length": length} for length in lengths for _ in range(realizations)]
        runs = campaign.run("scatter", designs, [*range(realizations)] * len(lengths))
        samples = {length: _normalized(runs[runs["length"] == length]) for length in lengths}
        side, check = required_side(samples, tolerance, probability), None
        if cells_for(1 / side.value) <= MOST_CELLS:
            fresh = range(realizations, realizations + max(realizations // 3, 20))
            checked = campaign.run("check", [{"length": 1 / side.value}] * len(fresh), fresh)
            check = estimate_share(np.abs(_normalized(checked) - 1) <= tolerance)
            runs = pd.concat([runs, checked], ignore_index=True)
        return VolumeElement(
            tolerance, probability, side, check, samples, runs, seed, campaign.store.checks()
        )

    result = run_campaign(simulate, study, folder=folder, seed=seed, workers=workers)
    if is_coordinator():
        from plomfx.studies.rve.report import write_report

        content = {
            name: getattr(result, name)
            for name in ("side", "tolerance", "probability", "check", "checks", "seed")
        }
        content["within"] = {x: {y: result.within(x, y) for y in TOLERANCES} for x in lengths}
        write_records(
            folder,
            result.runs,
            content | {"solves": len(result.runs), "model": simulate.__getstate__()},
        )
        with writing_into(folder) as new:
            write_report(result, simulate, new)
    return result


def required_side(
    samples: Mapping[float, np.ndarray], tolerance: float, probability: float
) -> Estimate:
    """Solve q(L) = β for the quantile q of \\|Z − 1\\|, and for the ends of its interval.

    To first order q follows the scatter of the field's average over the cube. So its ratio to
    that is interpolated between the studied lengths, and held beyond them.
    """
    lengths = np.array(sorted(samples))
    statistic = plomfx.quantile("", probability)
    quantiles = [list(vars(statistic.estimate(np.abs(samples[x] - 1))).values()) for x in lengths]
    grid, sides = np.geomspace(1e-4, 10, 2000), []
    for ratios in np.transpose(quantiles) / _scatter_of_average(lengths):
        curve = np.interp(np.log(grid), np.log(lengths), ratios) * _scatter_of_average(grid)
        sides.append(1 / np.interp(tolerance, np.maximum.accumulate(curve), grid))
    return Estimate(*sides)


def _scatter_of_average(lengths: np.ndarray) -> np.ndarray:
    """Return the standard deviation of a sinc² germ's average over the unit cube."""
    x = np.pi / lengths
    sine, cosine = special.sici(x)
    variance = 4 * (x * sine - 1 + np.cos(x) - np.euler_gamma - np.log(x) + cosine) / x**2
    return variance**1.5


def _normalized(runs: pd.DataFrame) -> np.ndarray:
    norms = np.linalg.eigvalsh(kelvin_matrices(runs))[:, -1]
    return norms / norms.mean()
