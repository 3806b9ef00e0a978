import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plomfx.surrogates import Smoother, grid_means


@given(st.integers(1, 3), st.integers(0, 1), st.floats(0.1, 1), st.floats(0.5, 6))
def test_the_lattice_gives_the_direct_estimates_even_beyond_the_data(size, degree, width, reach):
    rng = np.random.default_rng(size)
    inputs = rng.standard_normal((3000, size))
    outputs = np.column_stack([1e6 + np.sin(2 * inputs).sum(axis=1), rng.standard_normal(3000)])
    axes = [np.linspace(-reach, reach, 5 + i) for i in range(size)]
    queries = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, size)
    expected = Smoother(degree, (1,) * size).weights(inputs / width, queries / width) @ outputs
    computed = grid_means(inputs, outputs, axes, [width] * size, degree)
    np.testing.assert_allclose(computed.reshape(-1, 2), expected, rtol=0, atol=2e-3)
