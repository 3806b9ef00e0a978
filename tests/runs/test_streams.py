import numpy as np
import pytest

import plomfx
from plomfx.runs import realization_rng


def test_a_mirrored_realization_reflects_normal_and_uniform_draws():
    def draws(rng):
        return [rng.standard_normal(), rng.normal(3, 2), rng.uniform(1, 5), *rng.standard_normal(2)]

    total = np.add(draws(realization_rng(1, 6)), draws(realization_rng(1, 7, mirrored=True)))
    np.testing.assert_allclose(total, [0, 6, 6, 0, 0])


@pytest.mark.parametrize(("power", "ratio"), [(1, 0), (2, np.sqrt(2))])
def test_a_mirrored_pair_counts_once_whether_it_helps_or_not(power, ratio):
    def simulate(design, rng):
        return {"y": design["x"] + rng.standard_normal() ** power}

    simulate.antithetic = True
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y"))
    result = plomfx.optimize(problem, simulate, budget=401, random_state=0, workers=1)
    fresh = result.runs["y"].iloc[-result.verification_runs :]
    independent = 2 * 1.96 * fresh.std() / np.sqrt(len(fresh))
    assert (result.objective.high - result.objective.low) / independent == pytest.approx(
        ratio, abs=0.25
    )
