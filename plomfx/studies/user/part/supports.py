"""The supports of a part."""

from plomfx import fem
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.setting import Setting


def supported_body(mesh: fem.TaggedMesh, setting: Setting) -> fem.Elasticity:
    if mesh.dimension < setting.dimension:
        raise ValueError(
            f"{setting.model.geometry} has only {mesh.element.kind} cells. For a plane body, give "
            'plane = "stress" or plane = "strain" beside geometry; for a solid, extrude it, or '
            "name a physical volume"
        )
    if mesh.dimension > setting.dimension:
        raise ValueError(
            f"plane is for a mesh in two dimensions, but {setting.model.geometry} is a solid"
        )
    held: dict[str, list[int]] = {}
    for number, support in enumerate(setting.content.supports, 1):
        with at_key(f"supports[{number}].on"):
            mesh.boundary_nodes(str(support.on))
        held.setdefault(str(support.on), []).extend(
            x for x in range(mesh.dimension) if x + 1 in support.hold
        )
    return fem.Elasticity(
        mesh, held, plane=setting.model.plane, solver=setting.model.solver, tolerance=1e-6
    )
