import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, special, stats
from scipy.spatial.transform import Rotation

from plomfx.fields import (
    SYMMETRIES,
    ElasticityField,
    MatrixField,
    Rotated,
    Spherical,
    isotropic,
    kelvin,
    project,
    rotate,
)
from plomfx.priors import PolynomialChaos, PositiveDefinite
from tests.helpers import assert_mean, random_stiffness


def marginal(field, rng, count=16_000, point=(0.3, 0.1, 0.9)):
    """Independent values at one point, from independent germs."""
    packed = np.empty((count, field.size * (field.size + 1) // 2))
    germs = rng.standard_normal((field.germs.count, count))
    field.write(germs, np.tile(point, (count, 1)), packed, np.arange(count))
    return kelvin.unpack(packed)


def square_dispersions(samples, mean, lower=0):
    inverse = linalg.inv(linalg.sqrtm(mean - lower))
    return ((inverse @ (samples - mean) @ inverse) ** 2).sum(axis=(1, 2)) / len(mean)


def test_the_kernel_follows_equation_5_2(rng):
    mean, dispersion, germs = random_stiffness(rng), 0.6, 1.5 * rng.standard_normal((21, 48))
    packed, field = np.empty((48, 21)), ElasticityField(mean, dispersion, 1, epsilon=0.1)
    field.write(germs, np.zeros((48, 3)), packed, np.arange(48))
    root, shapes = linalg.sqrtm(mean / 1.1), 7 / (2 * dispersion**2) - np.arange(6) / 2
    for germ, stiffness in zip(germs.T, kelvin.unpack(packed), strict=True):
        factor = np.triu(kelvin.unpack(germ))
        gammas = stats.gamma.ppf(special.ndtr(np.diag(factor)), shapes)
        np.fill_diagonal(factor, np.sqrt(2 * gammas))
        expected = mean / 11 + root @ factor.T @ factor @ root * dispersion**2 / 7
        np.testing.assert_allclose(stiffness, expected, atol=1e-6 * mean.max())


def test_whole_realizations_have_the_mean_and_the_dispersion(rng):
    field = ElasticityField(np.eye(6), 0.4, 1.0)
    samples = np.array([field.sample(50 * np.eye(3), rng) for _ in range(300)]).reshape(-1, 6, 6)
    assert_mean(samples, np.eye(6))
    assert_mean(square_dispersions(samples, np.eye(6)), 0.4**2)


@pytest.mark.parametrize("size", [1, 2, 3, 9])
def test_a_field_of_any_size_has_the_law_of_its_ensemble(size, rng):
    mean = np.eye(size) + 0.4
    ours, theirs = (
        marginal(MatrixField(mean, 0.5, 1), rng),
        PositiveDefinite(mean, 0.5).sample(9000, rng),
    )
    assert_mean(ours, mean)
    assert stats.ks_2samp(np.linalg.det(ours), np.linalg.det(theirs)).pvalue > 1e-3


@pytest.mark.parametrize("size", [3, 6])
@pytest.mark.parametrize("symmetry", SYMMETRIES)
def test_fluctuations_in_a_class_stay_in_it_with_their_dispersion(symmetry, size, rng):
    mean = project(random_stiffness(rng)[:size, :size], symmetry)
    samples = marginal(MatrixField(mean, 0, 1, symmetry=symmetry, class_dispersion=0.4), rng)
    np.testing.assert_allclose(project(samples, symmetry), samples, atol=1e-11)
    assert_mean(samples, mean)
    assert_mean(square_dispersions(samples, mean), 0.4**2)
    assert np.linalg.eigvalsh(samples).min() > 0


def test_isotropic_moduli_are_the_independent_gammas_of_maximum_entropy(rng):
    field = ElasticityField(
        isotropic(bulk=1, shear=1), 0, 1, symmetry="isotropic", class_dispersion=0.3
    )
    samples = marginal(field, rng)
    bulk, shear = samples[:, :3, :3].mean(axis=(1, 2)), samples[:, 3, 3] / 2
    shapes = [stats.gamma.fit(x, floc=0)[0] for x in (bulk, shear)]
    assert (shapes[1] - 1) / (shapes[0] - 1) == pytest.approx(5, rel=0.08)
    assert_mean((bulk - 1) * (shear - 1), 0)


def test_the_two_dispersions_act_apart(rng):
    """With G0 of SG0+, E‖N^½ (G0 − I) N^½‖² = δ² ((tr N)² + tr N²) / 7."""
    options = {"symmetry": "cubic", "class_dispersion": 0.3}
    inside = marginal(ElasticityField(np.eye(6), 0, 1, **options), rng, 160_000)
    added = np.mean(np.trace(inside, axis1=1, axis2=2) ** 2 + (inside**2).sum(axis=(1, 2))) / 42
    both = marginal(ElasticityField(np.eye(6), 0.2, 1, **options), rng)
    assert_mean(both, np.eye(6))
    assert_mean(square_dispersions(both, np.eye(6)), 0.3**2 + 0.2**2 * added)


@pytest.mark.parametrize(
    "options",
    [{"dispersion": 0.3}, {"dispersion": 0, "symmetry": "trigonal", "class_dispersion": 0.2}],
)
def test_both_bounds_hold_and_leave_the_mean_and_the_dispersion(options, rng):
    mean, lower, room = (project(random_stiffness(rng), "trigonal") for _ in range(3))
    lower, upper = 0.1 * lower, 1.3 * mean + room
    samples = marginal(
        ElasticityField(mean, correlation_lengths=1, lower=lower, upper=upper, **options), rng
    )
    assert np.linalg.eigvalsh([samples - lower, upper - samples]).min() > 0
    assert_mean(samples, mean)
    assert_mean(
        square_dispersions(samples, mean, lower),
        max(options.get("class_dispersion", 0), options["dispersion"]) ** 2,
    )
    assert np.allclose(project(samples, "trigonal"), samples) == ("symmetry" in options)


def test_a_mean_that_varies_carries_its_bounds_along(rng):
    def mean(points):
        return (1 + points[:, :1, None]) * np.diag([1.0, 2, 3]) + 0.2

    field = MatrixField(mean, 0.25, 1, lower=0.5, upper=1.6)
    for x in (0, 4):
        samples, expected = marginal(field, rng, point=(x, 0, 0)), mean(np.array([[x, 0, 0]]))[0]
        assert_mean(samples, expected)
        assert np.linalg.eigvalsh([samples - 0.5 * expected, 1.6 * expected - samples]).min() > 0


@pytest.mark.parametrize("frame", [Rotated([1, 2, 2]), Spherical(1)])
def test_a_class_turns_with_its_frame(frame, rng):
    name, axis = "transversely_isotropic", np.array([1, 2, 2]) / 3
    mean = project(random_stiffness(rng), name)
    field = ElasticityField(mean, 0, 1, symmetry=name, class_dispersion=0.3, frame=frame)
    samples, turn = marginal(field, rng, point=axis), Rotation.from_rotvec(0.7 * axis).as_matrix()
    np.testing.assert_allclose(rotate(samples, turn), samples, atol=1e-10)
    assert_mean(samples, rotate(mean, Rotation.align_vectors([axis], [[1, 0, 0]])[0].as_matrix()))


def test_the_correlation_follows_from_the_germs_by_a_hermite_expansion(rng):
    """Equation 6.5, with G_jk = Σ_i L_ij L_ik and D_j = L_jj / σ, which is chi-distributed."""
    lags, dispersion = np.array([0, 0.4, 0.8, 1.2, 2]), 0.7
    rho = np.sinc(lags / 2) ** 2

    def moment(distribution):
        return np.polynomial.polynomial.polyval(
            rho, PolynomialChaos.of_distribution(distribution, 8).coefficients ** 2
        )

    expected = 0
    for j in range(6):
        freedom = 7 / dispersion**2 - j
        diagonal = moment(stats.chi2(freedom)) - freedom**2 + 2 * j * rho**2
        expected += diagonal + 2 * (5 - j) * (moment(stats.chi(freedom)) * rho + j * rho**2)
    field, products = ElasticityField(np.eye(6), dispersion, 1, epsilon=0), []
    points = (lags[:, None, None] * [1, 0, 0] + rng.uniform(0, 30, (40, 3))).reshape(-1, 3)
    for _ in range(200):
        values = field.sample(points, rng).reshape(len(lags), 40, 6, 6) - np.eye(6)
        products.append((values * values[0]).sum(axis=(2, 3)).mean(axis=1))
    assert_mean(products, expected * (dispersion**2 / 7) ** 2)


@given(st.integers(0, 1000), st.integers(1, 40))
def test_a_realization_is_the_same_at_any_points_in_any_order(seed, count):
    rng = np.random.default_rng(seed)
    field, points = ElasticityField(np.eye(6), 0.3, 0.1), 100 * rng.random((40, 3))
    first, second = (field.realization(np.random.default_rng(seed)) for _ in range(2))
    some = rng.permutation(40)[:count]
    np.testing.assert_array_equal(first(points)[some], second(points[some]))


def test_a_realization_is_the_same_on_a_grid(rng):
    stiffness = ElasticityField(random_stiffness(rng), 0.3, (0.3, 0.2, 0.5), extent=1).realization(
        rng
    )
    axes, on_grid = [np.sort(rng.random(count)) for count in (3, 4, 5)], np.empty((60, 21))
    stiffness.fill_grid(axes, on_grid, np.arange(60).reshape(3, 4, 5))
    np.testing.assert_allclose(
        stiffness(list(itertools.product(*axes))), kelvin.unpack(on_grid), atol=1e-10
    )


def test_working_memory_is_bounded(rng):
    stiffness, points = (
        ElasticityField(np.eye(6), 0.3, 0.1).realization(rng),
        rng.random((200_000, 3)),
    )
    stiffness(points[:1])
    tracemalloc.start()
    values = stiffness(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes + 15e6


def test_zero_dispersion_gives_the_mean_exactly(rng):
    mean = isotropic(bulk=109, shear=68.5)
    assert (ElasticityField(mean, 0, 0.2).sample(rng.random((4, 3)), rng) == mean).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dispersion": 0.8}, "at least 0 and below 0.7977"),
        ({"mean": -np.eye(6)}, "every eigenvalue above 0"),
        ({"lower": 1.2}, "at least 0 and below 1"),
        ({"lower": np.diag([0.5] * 5 + [2])}, "below 1 times the mean.*0.5 to 2"),
        ({"upper": 0.9}, "above 1 times the mean"),
        ({"upper": 1.1}, r"dispersion from 0 to about 0\.\d"),
        ({"symmetry": "isotropic", "class_dispersion": 0.5}, "below 0.4714"),
        ({"symmetry": "hexagonal"}, "transversely_isotropic"),
        ({"correlation_lengths": [1, 2, 3, 4]}, "21 germs"),
        ({"extent": 1}, "extent="),
        ({"extent": 1e4}, "limit"),
    ],
)
def test_an_inadmissible_field_gets_its_range(options, cause, rng):
    settings = {"mean": np.eye(6), "dispersion": 0.4, "correlation_lengths": 0.1} | options
    with pytest.raises(ValueError, match=cause):
        ElasticityField(**settings).sample([[0, 0, 0], [2, 0, 0]], rng)


@pytest.mark.parametrize("second", [None, [4, -3]])
def test_a_plane_tensor_turns_with_its_frame(second, rng):
    mean, axes = np.array([[5.0, 1], [1, 2]]), np.array([[3, 4], second or [-4, 3]]) / 5
    field = MatrixField(mean, 0, (1, 1), frame=Rotated([3, 4], second))
    np.testing.assert_allclose(axes @ field.sample([[0, 0]], rng)[0] @ axes.T, mean)
    with pytest.raises(ValueError, match="must lie in the x1 x2 plane"):
        MatrixField(mean, 0.1, 1, frame=Rotated([1, 0, 1])).sample([[0, 0]], rng)
