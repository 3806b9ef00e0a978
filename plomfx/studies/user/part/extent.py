"""How large a part is, and whether its unit of length could be a surprise."""

import numpy as np

from plomfx.fem.geometry import Meshed
from plomfx.fem.places.faces import tidied
from plomfx.io.lengths import unit_named
from plomfx.io.mesh import CELL_TYPES
from plomfx.studies.user.part.setting import Setting


def extent(meshed: Meshed) -> str:
    """Return the same as "65 × 60 × 30 mm"."""
    mesh = meshed.mesh
    sides = np.ptp(mesh.points[mesh.nodes(mesh.cells())], axis=0)
    sides = tidied(sides, sides.max())[: CELL_TYPES[mesh.blocks[0][0]].dimension]
    return f"{' × '.join(f'{x:.4g}' for x in sides)} {meshed.unit}".strip()


def unit_notices(name: str, meshed: Meshed, setting: Setting) -> list[str]:
    """Some programs write metres or inches whatever they show, so only mm goes without saying."""
    if not meshed.unit:
        return []
    label = unit_named(setting.content.unit_of("length"))
    if label not in (None, meshed.unit):
        raise ValueError(
            f"{name} measures {extent(meshed)}, but the units of the study have length = "
            f'"{label}"; to convert it, give length_unit = "{label}" beside geometry'
        )
    if label or setting.model.length_unit or meshed.unit == "mm":
        return []
    return [
        f"{name} measures {extent(meshed)}, and all lengths are taken in that unit, which is the "
        'file\'s own. To choose one, give length_unit = "mm", "m" or "in" beside geometry'
    ]
