"""The outputs that are sums over a part, by load case. Each is the same on all of its ranks."""

import numpy as np

from plomfx import fem
from plomfx.fem.patches import source_nodes_of
from plomfx.studies.user import schema
from plomfx.studies.user.part.materials import masses
from plomfx.studies.user.part.measures import measure, within_cells
from plomfx.studies.user.part.places import cells_of, is_whole
from plomfx.studies.user.part.probes import Probes
from plomfx.studies.user.part.setting import SolvedPart


def total(solved: SolvedPart, output: schema.Output) -> np.ndarray:
    """Return a value for each load case, or one value if the loads have no part in it."""
    body, setting = solved.body, solved.setting
    if output.quantity in ("reaction", "reaction_moment"):
        return _reaction(solved, output) * setting.thickness
    cells = cells_of(body.mesh, output.on)
    if output.quantity == "volume":
        own = body.volumes[cells].sum()
    elif output.quantity == "mass":
        own = masses(body, setting, cells).sum()
    elif output.on is None:
        is_moved = any(support.displacement for support in setting.content.supports)
        forces = solved.forces + solved.reactions if is_moved else solved.forces
        own = np.einsum("cni,cni->c", forces, solved.displacements)
    else:
        stress, strain = (within_cells(solved, x, cells) for x in ("stress", "strain"))
        own = ((stress * strain).sum(axis=3) * body.volumes[cells]).sum(axis=(1, 2))
    return body.mesh.comm.allreduce(own) * setting.thickness


def _reaction(solved: SolvedPart, output: schema.Output) -> np.ndarray:
    mesh, setting = solved.body.mesh, solved.setting
    probes = Probes(mesh, setting)
    place = None if is_whole(output.on, mesh.source, "nodes", "surface") else str(output.on)
    supports, nodes = probes.keep(("held", place), lambda: _supports_of(solved, place))
    forces, points = solved.reactions_of(supports)[:, nodes], mesh.nodes()[nodes]
    if output.quantity == "reaction_moment":
        if mesh.dimension == 2 and output.component in ("1", "2"):
            raise ValueError("the moment on a plane body has only the component 3")
        centre = setting.vector(output.about) if output.about else _centroid(probes, place)
        in_space = np.eye(3)[: mesh.dimension]
        forces = np.cross((points - centre) @ in_space, forces @ in_space)
    if output.component:
        return mesh.comm.allreduce(measure(setting, output, forces, points, "").sum(axis=1))
    return np.linalg.norm(mesh.comm.allreduce(forces.sum(axis=1)), axis=1)


def _supports_of(solved: SolvedPart, place: str | None) -> tuple[list[int], np.ndarray]:
    """Return the supports that a place means, and this rank's nodes of it.

    It may be a support's own place, a part of one, or several together. None is all of them.
    """
    mesh, supports = solved.body.mesh, solved.setting.content.supports
    held = [source_nodes_of(mesh, str(support.on)) for support in supports]
    nodes = np.concatenate(held) if place is None else source_nodes_of(mesh, place)
    around = [k for k, x in enumerate(held) if np.isin(nodes, x).all()]
    inside = [k for k, x in enumerate(held) if np.isin(x, nodes).all()]
    if not (around or inside):
        places = ", ".join(dict.fromkeys(repr(str(support.on)) for support in supports))
        raise ValueError(f"{place!r} has no reaction, since the supports are on {places}")
    if place is not None and around:
        meant = [k for k in around if k in inside] or around
    elif np.isin(nodes, np.concatenate([held[k] for k in inside])).all():
        meant = inside
    else:
        meant = list(range(len(held)))
    return meant, np.flatnonzero(np.isin(mesh.source_nodes, nodes))


def _centroid(probes: Probes, place: str | None) -> np.ndarray:
    if place is None:
        raise ValueError("give the support as on, or the point that the moment is about")
    return probes.keep(
        ("centre", place), lambda: fem.Patch.of_boundary(probes.mesh, place).centroid
    )
