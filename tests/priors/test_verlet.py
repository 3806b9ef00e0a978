import itertools

import numpy as np

from plomfx.priors.verlet import stormer_verlet
from tests.helpers import assert_mean


def test_chains_reach_the_density_whose_score_is_the_drift(rng):
    steps = stormer_verlet(lambda x: -np.tanh(x / 2), np.zeros(20_000), 0.3, 1.5, rng)
    logistic = next(itertools.islice(steps, 200, None))
    assert_mean(np.column_stack([logistic, logistic**2]), [0, np.pi**2 / 3])


def test_the_undamped_scheme_is_of_second_order():
    def error(count):
        steps = stormer_verlet(lambda x: -x, np.ones(1), 1 / count, 0, np.random.default_rng(0))
        exact = np.cos(1) + np.random.default_rng(0).standard_normal() * np.sin(1)
        return abs(next(itertools.islice(steps, count - 1, None))[0] - exact)

    assert 3.9 < error(20) / error(40) < 4.1
