import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx import fields
from plomfx.fields import Cylindrical, ElasticityField, Rotated, isotropic

COUNT = 8192
STEEL, RUBBER = isotropic(young=2.1e11, poisson=0.3), isotropic(young=5, poisson=0.4999)
WOOD = fields.orthotropic(young=[12, 0.9, 0.5], poisson=[0.5, 0.45, 0.4], shear=[0.04, 0.7, 0.8])


def constants(stiffness):
    """E1, E2, E3, G23, G13, G12 and ν12."""
    compliance = np.linalg.inv(fields.to_voigt(stiffness))
    moduli = 1 / np.einsum("...ii->...i", compliance)
    return np.concatenate([moduli, -compliance[..., 1, :1] * moduli[..., :1]], axis=-1)


def independent_values(field, rng):
    germs, values = rng.standard_normal((field.germs.count, COUNT)), np.empty((COUNT, 36))
    field.write(germs, np.zeros((1, 3)), values, np.arange(COUNT))
    return values.reshape(-1, 6, 6)


@settings(max_examples=3, deadline=None, derandomize=True)
@given(scatter=st.floats(0.01, 0.1))
@pytest.mark.parametrize(
    ("mean", "options"),
    [
        (RUBBER, {}),
        (WOOD, {}),
        (WOOD, {"symmetry": "orthotropic"}),
        (STEEL, {"symmetry": "isotropic"}),
        (RUBBER, {"symmetry": "isotropic", "upper": 2}),
        (STEEL, {"lower": 0.5, "upper": 1.5}),
    ],
)
def test_the_values_have_the_mean_constants_and_the_scatter_given(mean, options, scatter):
    field = ElasticityField(mean, correlation_lengths=1, young_dispersion=scatter, **options)
    values = independent_values(field, np.random.default_rng(0))
    found, wanted = constants(values), constants(mean)
    assert (abs(found.mean(axis=0) - wanted) < 4 * found.std(axis=0) / np.sqrt(COUNT)).all()
    assert found[:, 0].std() / wanted[0] == pytest.approx(scatter, rel=4 / np.sqrt(2 * COUNT))
    assert options.get("lower", 0) < found[:, 0].min() / wanted[0]
    assert found[:, 0].max() / wanted[0] < options.get("upper", np.inf)
    np.testing.assert_allclose(field.mean_at([[0, 0, 0]])[0], mean)
    if symmetry := options.get("symmetry"):
        np.testing.assert_allclose(fields.project(values, symmetry), values, atol=1e-9 * mean.max())


def test_a_wide_scatter_keeps_its_mean(rng):
    field = ElasticityField(STEEL, correlation_lengths=1, young_dispersion=0.3)
    young = constants(independent_values(field, rng))[:, 0] / 2.1e11
    assert (young.mean(), young.std()) == pytest.approx((1, 0.3), abs=4 * 0.3 / np.sqrt(COUNT))


def test_a_coupon_averages_as_vanmarckes_variance_function_says():
    field = ElasticityField(
        STEEL,
        0,
        [2, 1, 1],
        young_dispersion=0.03,
        coupon=[20, 1e-9, 1e-9],
        correlation="exponential",
    )
    reduction = 2 * (10 - 1 + np.exp(-10)) / 10**2
    assert field.scatter.dispersion == pytest.approx(0.03 / np.sqrt(reduction))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dispersion": 0.1}, "leave them out"),
        ({"young_dispersion": 5}, "below 0.577"),
        ({"lower": 0.8, "upper": 1.2}, "at most about 0.04"),
        ({"upper": 2 * WOOD}, "as multiples"),
        ({"symmetry": "isotropic"}, "mean of that class"),
        ({"coupon": [50, 10, 5]}, "must be longer"),
    ],
)
def test_a_scatter_that_cannot_be_had_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        ElasticityField(WOOD, correlation_lengths=1, **{"young_dispersion": 0.1} | options)


def test_a_winding_follows_its_helix_and_needs_a_radius_only_for_unequal_lengths():
    frame = Cylindrical(origin=[5, 0, 0], material=Rotated([0, 0, 1], [0, 1, 0], degrees=30))
    fibre = frame.axes(np.array([[5.0, 2, 7]]))[0, 0]
    np.testing.assert_allclose(fibre, [-0.5, 0, np.sqrt(0.75)], atol=1e-15)
    with pytest.raises(ValueError, match="radius"):
        ElasticityField(WOOD, 0.1, [1, 2, 2], frame=frame)
