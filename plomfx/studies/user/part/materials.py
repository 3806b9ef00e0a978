"""The materials of a part."""

import numpy as np

from plomfx import fem
from plomfx.fields import ElasticityField, from_voigt, isotropic
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.places import cells_of
from plomfx.studies.user.part.setting import Setting


def assign_materials(
    body: fem.Elasticity, setting: Setting, rng: np.random.Generator | None
) -> None:
    """Give each region its material, or without ``rng`` its mean. A later one overrides."""
    covered = np.zeros(len(body.volumes), dtype=bool)
    # A study knows that a model is deterministic by its drawing nothing.
    if rng and not any(
        setting.numbers([given.dispersion, given.class_dispersion]).any()
        for given in setting.content.materials.values()
    ):
        rng = None
    for region, given in setting.content.materials.items():
        with at_key(f"materials.{region}"):
            cells = cells_of(body.mesh, region)
            young, poisson, _, *dispersions = setting.numbers(
                [
                    given.young,
                    given.poisson,
                    given.density,
                    given.dispersion,
                    given.class_dispersion,
                ]
            )
            lengths = setting.numbers(given.correlation_length or [1])
            field = ElasticityField(
                from_voigt(given.stiffness)
                if given.stiffness
                else isotropic(young=young, poisson=poisson),
                dispersions[0],
                lengths.squeeze(),
                symmetry=given.symmetry,
                class_dispersion=dispersions[1],
                correlation=given.correlation,
            )
            body.stiffness.assign_cells(field.realization(rng) if rng else field.mean, cells)
        covered[cells] = True
    if body.mesh.comm.allreduce(int((~covered).sum())):
        bare = [name for name, cells in body.mesh.regions.items() if not covered[cells].all()]
        raise ValueError(f"materials: there is none for {', '.join(bare) or 'some cells'}")


def correlation_lengths(setting: Setting) -> dict[str, np.ndarray]:
    """Return the one to three correlation lengths of each region that is a random field."""
    return {
        region: setting.numbers(given.correlation_length)
        for region, given in setting.content.materials.items()
        if setting.numbers(given.dispersions).any()
    }


def masses(body: fem.Elasticity, setting: Setting, cells: np.ndarray) -> np.ndarray:
    """Return the (cells, points) mass at the quadrature points, and zero outside ``cells``."""
    densities = np.zeros(len(body.volumes))
    for region, given in setting.content.materials.items():
        density = np.nan if given.density is None else setting.number(given.density)
        densities[cells_of(body.mesh, region)] = density
    if not (densities[cells] >= 0).all():
        raise ValueError("this needs a density, not below zero, for each of its materials")
    return np.where(np.isin(np.arange(len(densities)), cells), densities, 0)[:, None] * body.volumes
