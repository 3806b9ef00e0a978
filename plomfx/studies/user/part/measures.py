"""The fields of a solved part: displacements, stresses and strains, and the numbers in them."""

import numpy as np

from plomfx.fields import kelvin
from plomfx.studies.user import schema
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.materials import frame_of
from plomfx.studies.user.part.probes import Share
from plomfx.studies.user.part.setting import Setting, SolvedPart


def within_cells(solved: SolvedPart, quantity: str | None, cells: np.ndarray) -> np.ndarray:
    """Return the (cases, cells, points, n) vector or Kelvin tensor that a quantity comes from."""
    mesh, stiffness = solved.body.mesh, solved.body.stiffness
    if quantity == "displacement":
        shapes = mesh.element.shapes(mesh.element.points)
        return shapes @ solved.displacements[:, mesh.cell_nodes[cells]]
    stress = solved.stress if len(cells) == len(mesh.cell_nodes) else solved.stress[:, cells]
    if quantity != "strain":
        return stress
    packed = stiffness.values[stiffness.cell_rows[cells]]
    if len(cells) and (packed == packed[0, 0]).all():
        return stress @ np.linalg.inv(kelvin.unpack(packed[0, 0]))
    strain = np.linalg.solve(kelvin.unpack(packed), stress.transpose(1, 2, 3, 0))
    return strain.transpose(3, 0, 1, 2)


def at_nodes(solved: SolvedPart, quantity: str | None, share: Share) -> np.ndarray:
    """Return the same at a share's nodes, with shape (cases, nodes, n)."""
    if quantity == "displacement":
        return solved.displacements[:, share.nodes]
    if (key := (share, quantity == "strain")) not in solved.recovered:
        values = within_cells(solved, quantity, share.cells)
        solved.recovered[key] = solved.body.at_nodes(values, share.cells)[:, share.nodes]
    return solved.recovered[key]


def measure(
    setting: Setting, output: schema.Output, values: np.ndarray, points: np.ndarray, material: str
) -> np.ndarray:
    """Return an output's signed (cases, n) numbers, from vectors or tensors at n points."""
    if output.quantity == "von_mises":
        return kelvin.von_mises(values)
    if output.quantity == "tresca":
        return np.ptp(kelvin.principal_values(values), axis=-1)
    if output.quantity == "principal_stress":
        return kelvin.principal_values(values)[..., int(output.component or 1) - 1]
    if not output.component:
        return np.linalg.norm(values, axis=-1)
    orientation = output.orientation
    if isinstance(orientation, str):
        orientation = setting.content.materials[material].orientation
    axes, size = np.eye(3), values.shape[-1]
    if orientation:
        with at_key("orientation"):
            axes = frame_of(orientation, setting).axes(points @ np.eye(3)[: points.shape[1]])
    a, *other = (axes[..., int(axis) - 1, :] for axis in output.component)
    if other:
        # a · σ b is the product of σ with the symmetric part of a ⊗ b.
        (b,), i, j = other, kelvin.FIRST, kelvin.SECOND
        return np.vecdot(
            values, (a[..., i] * b[..., j] + a[..., j] * b[..., i]) * kelvin.WEIGHTS / 2
        )
    if int(output.component) > size:
        raise ValueError(f"a plane body has no {output.noun}")
    return np.vecdot(values, a[..., :size])
