"""Tension tests of coupons of a random material, against the mean and the scatter it was given."""

import numpy as np

from plomfx import fem
from plomfx.fields import ElasticityField, isotropic, kelvin

GAUGE, YOUNG, SCATTER, TESTS = (24, 6, 3), 70e3, 0.05, 100


def tension_tests(field: ElasticityField) -> np.ndarray:
    """Return each coupon's modulus between flat grips, and the average of its points' moduli."""
    mesh, rng = fem.box_mesh(GAUGE, (24, 6, 3)), np.random.default_rng(0)
    nodes = mesh.nodes()
    held = np.zeros(nodes.shape, dtype=bool)
    held[:, 0] = np.isclose(nodes[:, 0], 0) | np.isclose(nodes[:, 0], GAUGE[0])
    held[np.isclose(nodes, 0).all(axis=1)] = True
    held[np.isclose(nodes, [0, GAUGE[1], 0]).all(axis=1), 2] = True
    body, stretch, found = fem.Elasticity(mesh, held), nodes * [1, 0, 0], []
    for _ in range(TESTS):
        body.stiffness.assign(field.realization(rng))
        moved = body.solve([0 * nodes], stretch).displacements
        moduli = 1 / np.linalg.inv(kelvin.unpack(body.stiffness.values))[:, 0, 0]
        found.append([(body.internal_forces(moved) * moved).sum() / np.prod(GAUGE), moduli.mean()])
    return np.transpose(found) / YOUNG


if __name__ == "__main__":
    mean = isotropic(young=YOUNG, poisson=0.33)
    for symmetry in (None, "isotropic"):
        for length in (10, 4, 2.2):
            field = ElasticityField(
                mean, 0, length, young_dispersion=SCATTER, coupon=GAUGE, symmetry=symmetry
            )
            # The average has a known mean and scatter, so it serves as a control variate.
            tested, averages = tension_tests(field)
            gaps = tested - averages
            print(
                f"symmetry {symmetry}, length {length}, {field.scatter.dispersion:.3f} at a point: "
                f"mean {field.scatter.mean + gaps.mean():.4f} ± {gaps.std() / TESTS**0.5:.4f}, "
                f"scatter {SCATTER * field.scatter.mean * tested.std() / averages.std():.4f}"
            )
