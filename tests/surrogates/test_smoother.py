import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plomfx.surrogates import Smoother


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_weights_are_those_of_weighted_least_squares(degree, rng):
    inputs, query, groups = (
        rng.standard_normal((203, 2)),
        np.array([0.3, -0.2]),
        np.arange(203) // 3,
    )
    smoother = Smoother(degree, (0.7, 1.3))
    computed = smoother.weights(inputs, query[None], groups, np.array([5]))[0]
    u, v = (inputs - query).T
    terms = np.column_stack([u**0, u, v, u * u, u * v, v * v])[:, : (1, 3, 6)[degree]]
    kernel = np.exp(-((u / 0.7) ** 2 + (v / 1.3) ** 2) / 2) * (groups != 5)
    expected = np.linalg.solve(terms.T * kernel @ terms, terms.T * kernel)[0]
    np.testing.assert_allclose(computed, expected, atol=1e-7)


@given(st.integers(1, 5), st.floats(0.01, 10), st.floats(0, 3))
def test_a_linear_function_is_reproduced_inside_and_beyond_the_edge(dimension, bandwidth, reach):
    rng = np.random.default_rng(dimension)
    inputs, slopes = rng.uniform(-1, 1, (80, dimension)), rng.standard_normal(dimension)
    queries = reach * rng.uniform(-1, 1, (9, dimension))
    weights = Smoother(1, (bandwidth,) * dimension).weights(inputs, queries)
    np.testing.assert_allclose(weights @ (2 + inputs @ slopes), 2 + queries @ slopes, atol=1e-3)
