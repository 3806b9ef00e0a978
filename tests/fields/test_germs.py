import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

from plomfx.fields import Cylindrical, GaussianField, Matern, Rotated, Spherical
from plomfx.fields.correlations import CORRELATIONS
from plomfx.fields.modes import Modes
from tests.helpers import assert_mean

LAGS = np.vstack([np.zeros(3), 0.4 * np.eye(3), [0.3, 0.2, 0.1], [3, 0, 0]])


def products(field, points, rng, count=120):
    """U(x) U(points[0]), averaged over the germs of each of ``count`` realizations."""
    samples = np.array([field.sample(points, rng) for _ in range(count)])
    return (samples * samples[:, :1]).mean(axis=2)


@pytest.mark.parametrize("correlation", [*CORRELATIONS.values(), Matern(0.3), Matern(12)])
def test_every_correlation_has_the_length_of_equation_5_6(correlation):
    x = np.linspace(0, 50, 40_001) ** 2
    values = correlation(x[:, None] * np.array([0, 1, 0]))
    assert values[0] == pytest.approx(1) and integrate.simpson(values, x=x) == pytest.approx(
        1, abs=1e-3
    )


@pytest.mark.parametrize(
    "options",
    [{"correlation": name} for name in CORRELATIONS]
    + [{"extent": (3, 0.4, 0.4), "spectrum_uncertainty": x} for x in (0, 0.3)]
    + [{"spectrum_uncertainty": 0.3}],
)
def test_germs_have_their_correlation_along_each_axis(options, rng):
    lengths = np.array([1.0, 0.5, 0.25])
    field = GaussianField(lengths, 63, **options)
    assert_mean(products(field, LAGS + 1e4, rng), field.correlation(LAGS / lengths))


@given(st.floats(0.01, 10), st.floats(0.1, 40))
def test_modes_have_unit_variance_and_the_sinc_squared_correlation(length, lengths_spanned):
    lengths, extent = np.full(3, length), np.array([lengths_spanned, 1, 1]) * length
    x = np.linspace(0, extent[0], 200)
    modes = Modes.draw(1, lengths, extent, 0, np.random.default_rng(0)).along(0, x + 3.7)
    np.testing.assert_allclose((modes**2).sum(axis=1), 1)
    np.testing.assert_allclose(modes @ modes[0], np.sinc(x / (2 * length)) ** 2, atol=0.006)


def test_the_kernel_sums_the_waves_as_numpy_does(rng):
    germs = GaussianField(0.1, 9, correlation="exponential").realization(rng)
    points, (waves,) = 100 * rng.random((37, 3)), germs.sums
    phases = 2 * np.pi * points @ waves.frequencies.T
    terms = np.stack([np.cos(phases), np.sin(phases)], axis=2).reshape(37, -1)
    np.testing.assert_allclose(germs(points), np.hstack(terms @ waves.amplitudes)[:, :9], atol=2e-5)


def test_each_germ_can_have_its_own_lengths(rng):
    lengths = np.array([[2, 1, 1], [0.2, 1, 1], [2, 1, 1], [0.6, 1, 1]])
    field = GaussianField(np.tile(lengths, (20, 1)), 80, correlation="exponential")
    samples = np.array([field.sample(LAGS[:2], rng) for _ in range(100)])
    assert_mean(samples.prod(axis=1).reshape(100, 20, 4).mean(axis=1), np.exp(-0.4 / lengths[:, 0]))


def test_an_uncertain_spectrum_makes_the_correlation_vary(rng):
    def spread(uncertainty):
        field = GaussianField(1, 2000, extent=1, spectrum_uncertainty=uncertainty)
        sums = [field.realization(rng).sums[0].coefficients[0, 0, 0] for _ in range(12)]
        return np.std(np.var(sums, axis=1))

    assert spread(0) < 0.06 and spread(0.3) > 0.15


def test_the_average_over_a_large_body_has_its_variance(rng):
    """With ∫ρ = 2 L along each axis, a plane of side D averages to a variance (2 L / D)²."""
    axis = np.arange(40.0)
    points = np.stack(np.meshgrid(axis, axis, 0), axis=-1).reshape(-1, 3)
    squares = [
        (GaussianField(1, 7).sample(points, rng).mean(axis=0) ** 2).mean() for _ in range(60)
    ]
    assert_mean(squares, (np.sinc((axis[:, None] - axis) / 2) ** 2).mean() ** 2)


@pytest.mark.parametrize(
    ("frame", "points", "lags"),
    [
        (Rotated([0, 1, 0], [0, 0, 1]), [[0, 0, 0], [0, 0.3, 0], [0.3, 0, 0]], [0.3 / 0.2, 0.3]),
        (Cylindrical(2, axis=[1, 0, 0]), [[0, 0, -2], [0, 0, -2.3], [0, 2, 0]], [1.5, 8**0.5]),
        (Spherical(1, [5, 0, 0]), [[5, 0, 2], [5, 0, 2.3], [5, 2, 0]], [0.3 / 0.2, 2**0.5]),
    ],
)
def test_lengths_follow_the_frame(frame, points, lags, rng):
    field = GaussianField([0.2, 1, 1], 63, correlation="exponential", frame=frame)
    assert_mean(products(field, points, rng)[:, 1:], np.exp(-np.array(lags)))


@pytest.mark.parametrize("frame", [Cylindrical(1, axis=[1, 2, 3]), Spherical(1)])
def test_curved_frames_are_orthonormal_even_on_their_axis(frame, rng):
    axes = frame.axes(np.vstack([rng.standard_normal((9, 3)), [0, 0, 0], [0, 0, 1], [1, 2, 3]]))
    np.testing.assert_allclose(axes @ axes.mT, np.tile(np.eye(3), (12, 1, 1)), atol=1e-9)
    np.testing.assert_allclose(np.linalg.det(axes), 1)


@pytest.mark.parametrize(
    ("options", "turn"),
    [
        ({"correlation": "exponential"}, np.eye(2)),
        ({"extent": (1, 1)}, np.eye(2)),
        ({"frame": Rotated([3, 4])}, np.array([[0.6, 0.8], [-0.8, 0.6]])),
        ({"frame": Rotated([3, 4, 0])}, np.array([[0.6, 0.8], [-0.8, 0.6]])),
    ],
)
def test_two_lengths_make_a_field_in_the_plane(options, turn, rng):
    field, lags = GaussianField((1.0, 0.25), 63, **options), LAGS[:5, :2]
    assert_mean(products(field, lags, rng, 60), field.correlation(lags @ turn.T / [1.0, 0.25]))
    with pytest.raises(ValueError, match="two correlation lengths"):
        field.sample(LAGS, rng)
