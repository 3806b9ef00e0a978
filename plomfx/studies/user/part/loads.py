"""The loads of a part, as nodal forces."""

import numpy as np

from plomfx import fem
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.materials import masses
from plomfx.studies.user.part.places import cells_of
from plomfx.studies.user.part.setting import Setting


def nodal_forces(body: fem.Elasticity, setting: Setting) -> np.ndarray:
    mesh, forces = body.mesh, np.zeros((len(setting.content.cases), *body.fixed.shape))
    for number, load in enumerate(setting.content.loads, 1):
        with at_key(f"loads[{number}]"):
            cases = [load.acts_in(case) for case in setting.content.cases]
            vector = (setting.vector if load.pressure is None else setting.numbers)(load.values)
            if load.body_force or load.acceleration:
                cells = cells_of(body.mesh, load.on)
                amounts = body.volumes * np.isin(np.arange(len(body.volumes)), cells)[:, None]
                amounts = masses(body, setting, cells) if load.acceleration else amounts
                forces[cases] += np.outer(fem.nodal_integrals(mesh, amounts), vector)
                continue
            if load.pressure is not None and not mesh.is_outer(str(load.on)):
                raise ValueError(
                    f"{load.on!r} has faces inside the body, where a pressure has no "
                    "direction; give a traction or a force"
                )
            areas, normals = fem.nodal_areas(mesh, mesh.facets(str(load.on)))
            if load.force:
                vector /= body.mesh.comm.allreduce(areas.sum()) * setting.thickness
            forces[cases] += (
                -vector * normals if load.pressure is not None else np.outer(areas, vector)
            )
    return forces
