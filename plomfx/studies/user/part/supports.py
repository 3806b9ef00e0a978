"""The supports of a part."""

from plomfx import fem
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.setting import Setting


def supported_body(mesh: fem.TaggedMesh, setting: Setting) -> fem.Elasticity:
    if mesh.dimension != 3:
        raise ValueError(
            f"{setting.model.geometry} has only {mesh.element.kind} cells, but a study file needs "
            "a mesh of solids; extrude it, or name a physical volume"
        )
    held: dict[str, list[int]] = {}
    for number, support in enumerate(setting.content.supports, 1):
        with at_key(f"supports[{number}].on"):
            mesh.boundary_nodes(str(support.on))
        held.setdefault(str(support.on), []).extend(axis - 1 for axis in support.hold)
    return fem.Elasticity(mesh, held, solver=setting.model.solver, tolerance=1e-6)
