import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from plomfx import fields
from plomfx.fields import isotropic, transversely_isotropic, von_mises
from tests.helpers import random_stiffness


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


def turn(degrees, axis=(1, 0, 0)):
    return Rotation.from_rotvec(degrees * np.array(axis), degrees=True).as_matrix()


HALF_TURN, MIRROR = turn(180, (0, 1, 0)), np.diag([1, 1, -1])
AXIAL = {"young_axial": 9, "young_transverse": 5, "shear_axial": 2}
AXIAL |= {"poisson_axial": 0.3, "poisson_transverse": 0.2}
THREE_AXES = {"young": (9, 5, 4), "poisson": (0.1, 0.2, 0.3), "shear": (1, 2, 3)}
#: Each class's dimension, the generators of its group, and a material.
CLASSES = {
    "isotropic": (2, [turn(37), turn(23, (0, 1, 0))], isotropic(young=2, poisson=0.3)),
    "cubic": (3, [turn(90), turn(90, (0, 1, 0))], fields.cubic(young=3, poisson=0.3, shear=2)),
    "transversely_isotropic": (5, [turn(37)], transversely_isotropic(**AXIAL)),
    "trigonal": (6, [turn(120), MIRROR], fields.trigonal(**AXIAL, coupling=0.2)),
    "trigonal_7": (7, [turn(120)], fields.trigonal(**AXIAL, coupling=0.2, second_coupling=0.3)),
    "tetragonal": (6, [turn(90), HALF_TURN], fields.tetragonal(**AXIAL, shear_transverse=1)),
    "tetragonal_7": (7, [turn(90)], fields.tetragonal(**AXIAL, shear_transverse=1, coupling=0.2)),
    "orthotropic": (9, [turn(180), HALF_TURN], fields.orthotropic(**THREE_AXES)),
    "monoclinic": (
        13,
        [turn(180)],
        fields.monoclinic(**THREE_AXES, coupling=(0.1, 0.2, 0.3), shear_coupling=0.1),
    ),
}


@pytest.mark.parametrize("name", fields.SYMMETRIES)
def test_a_class_is_all_that_its_group_leaves_unchanged(name, rng):
    dimension, generators, material = CLASSES[name]
    members = fields.project([random_stiffness(rng) for _ in range(30)], name)
    assert np.linalg.matrix_rank(members.reshape(30, -1), tol=1e-9) == dimension
    for generator in generators:
        np.testing.assert_allclose(fields.rotate(members, generator), members, atol=1e-12)
    np.testing.assert_allclose(fields.project(material, name), material, atol=1e-12)


def test_engineering_constants_are_what_a_tensile_test_measures():
    material = fields.monoclinic(**THREE_AXES, coupling=(0.1, 0.2, 0.3))
    strains = np.linalg.inv(fields.to_voigt(material))
    np.testing.assert_allclose(9 * strains[0], [1, -0.3, -0.2, 0.1, 0, 0], atol=1e-14)
    np.testing.assert_allclose(1 / np.diag(strains), [9, 5, 4, 1, 2, 3])
    with pytest.raises(ValueError, match=r"less than 0\.8333 times"):
        fields.cubic(young=1, poisson=0.6, shear=1)


def test_rotation_agrees_with_the_fourth_order_tensor(rng):
    places = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])
    stiffness, q = random_stiffness(rng), Rotation.random(rng=rng).as_matrix()
    before, after = (
        fields.to_voigt(x)[places][:, :, places] for x in (stiffness, fields.rotate(stiffness, q))
    )
    np.testing.assert_allclose(np.einsum("ai,bj,ck,dl,ijkl", q, q, q, q, before), after, atol=1e-12)
