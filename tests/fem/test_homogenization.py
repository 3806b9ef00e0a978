import numpy as np
import pytest

from benchmarks import plain_dolfinx
from plomfx.fem import Specimen, box_mesh, homogenize
from plomfx.fields import ElasticityField, isotropic, kelvin
from tests.fem.shapes import ALL_KINDS, block, sphere_in_cube
from tests.helpers import random_stiffness

CONDITIONS = ["traction", "periodic", "affine"]


@pytest.mark.parametrize("boundary", CONDITIONS)
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_a_uniform_material_is_its_own_apparent_stiffness(kind, boundary, rng):
    mesh, stiffness = block(kind, (1, 2, 1.5), (3, 4, 3)), random_stiffness(rng)
    if boundary == "periodic" and kind.startswith("tet"):
        with pytest.raises(ValueError, match="matching nodes"):
            homogenize(mesh, stiffness, boundary=boundary)
        return
    np.testing.assert_allclose(homogenize(mesh, stiffness, boundary=boundary), stiffness, atol=1e-4)


@pytest.mark.parametrize(("length", "modulus"), [(1e-9, 1e11), (1e3, 1e-3)])
@pytest.mark.parametrize("boundary", CONDITIONS)
def test_units_do_not_matter(length, modulus, boundary):
    def apparent(length, modulus):
        field = ElasticityField(modulus * np.eye(6), 0.3, 0.3 * length)
        mesh = box_mesh([length] * 3, (9, 9, 9))
        return homogenize(mesh, field, np.random.default_rng(0), boundary=boundary) / modulus

    np.testing.assert_allclose(apparent(length, modulus), apparent(1, 1), atol=1e-4)


def test_a_periodic_laminate_matches_its_closed_form(rng):
    layers, shares = np.array([random_stiffness(rng), 5 * random_stiffness(rng)]), [0.7, 0.3]
    regions = {"a": ((0, 0, 0), (1, 1, 1)), "b": ((0, 0, 0), (1, 1, 0.3))}
    mesh = box_mesh((1, 1, 1), (5, 6, 10), regions=regions)
    # The strains in the plane and the stresses across it are the same in both layers.
    across = np.ix_([2, 3, 4], [2, 3, 4])
    flexibility = np.zeros_like(layers)
    flexibility[:, *across] = np.linalg.inv(layers[:, *across])
    mean = np.zeros((6, 6))
    mean[across] = np.linalg.inv(np.tensordot(shares, flexibility, 1)[across])
    coupling = np.tensordot(shares, flexibility @ layers, 1)
    exact = np.tensordot(shares, layers - layers @ flexibility @ layers, 1)
    exact += coupling.T @ mean @ coupling
    computed = homogenize(mesh, dict(zip("ab", layers, strict=True)), boundary="periodic")
    np.testing.assert_allclose(computed, exact, atol=1e-4)


def test_the_conditions_are_ordered_between_reuss_and_voigt(rng):
    mesh = box_mesh((1, 1, 1), (9, 10, 8))
    specimen = Specimen(mesh)
    realization = ElasticityField(isotropic(bulk=109, shear=68.5), 0.6, 0.2).realization(rng)
    specimen.assign(realization)
    values = kelvin.unpack(specimen.body.stiffness.values)
    apparent = [homogenize(mesh, realization, boundary=each) for each in CONDITIONS]
    ordered = [np.linalg.inv(np.linalg.inv(values).mean(axis=0)), *apparent, values.mean(axis=0)]
    assert np.linalg.eigvalsh(np.diff(ordered, axis=0)).min() > 0
    np.testing.assert_allclose(
        apparent[2], plain_dolfinx.homogenize(specimen.body.stiffness), atol=2e-3
    )


@pytest.mark.parametrize(("bulk", "shear"), [(6.0, 5.0), (0.0, 0.0)])
def test_a_dilute_sphere_or_pore_approaches_eshelby(bulk, shear):
    bulk0, shear0, radius = 2.0, 1.0, 0.1
    materials = {"matrix": isotropic(bulk=bulk0, shear=shear0)}
    materials |= {"sphere": isotropic(bulk=bulk, shear=shear)} if bulk else {}
    mesh = sphere_in_cube(radius, radius / 3, pore=not bulk)
    restraints = np.array(
        [4 * shear0 / 3, shear0 * (9 * bulk0 + 8 * shear0) / (6 * bulk0 + 12 * shear0)]
    )
    inner, outer = np.array([[bulk, shear], [bulk0, shear0]])
    exact = (inner - outer) * (outer + restraints) / (inner + restraints)
    for boundary in ("affine", "traction"):
        gain = homogenize(mesh, materials, boundary=boundary) - materials["matrix"]
        gain_bulk = gain[:3, :3].sum() / 9
        computed = np.array([gain_bulk, (np.trace(gain) - 3 * gain_bulk) / 10])
        np.testing.assert_allclose(computed / (4 / 3 * np.pi * radius**3), exact, rtol=0.03)


def test_mistakes_are_named():
    mesh = box_mesh((1, 1, 1), (2, 2, 2))
    with pytest.raises(ValueError, match="did you mean 'periodic'"):
        homogenize(mesh, np.eye(6), boundary="periodc")
    with pytest.raises(ValueError, match="needs rng"):
        homogenize(mesh, ElasticityField(np.eye(6), 0.2, 0.5))
    with pytest.raises(ValueError, match="no region 'steel'"):
        homogenize(mesh, {"steel": np.eye(6)})
