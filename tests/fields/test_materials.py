import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plomfx.fields import isotropic, transversely_isotropic, von_mises


@given(st.floats(1e-3, 1e12), st.floats(-0.9, 0.49))
def test_both_symmetries_agree_with_lame_constants(young, poisson):
    shear, lame = young / (2 + 2 * poisson), young * poisson / (1 + poisson) / (1 - 2 * poisson)
    expected = 2 * shear * np.eye(6)
    expected[:3, :3] += lame
    transverse = transversely_isotropic(
        young_axial=young,
        young_transverse=young,
        shear_axial=shear,
        poisson_axial=poisson,
        poisson_transverse=poisson,
    )
    for stiffness in (isotropic(young=young, poisson=poisson), transverse):
        np.testing.assert_allclose(stiffness, expected, atol=1e-10 * young)


def test_von_mises_of_tension_shear_and_pressure():
    stresses = np.array([[2, 0, 0, 0, 0, 0], [0, 0, 0, np.sqrt(2), 0, 0], [5, 5, 5, 0, 0, 0]])
    np.testing.assert_allclose(von_mises(stresses), [2, np.sqrt(3), 0], atol=1e-14)


@pytest.mark.parametrize(
    "constants", [{"bulk": 1}, {"bulk": 1, "shear": -1}, {"young": 1, "poisson": 0.5}]
)
def test_incomplete_or_unstable_constants_are_refused(constants):
    with pytest.raises(ValueError, match=r"bulk|poisson"):
        isotropic(**constants)
