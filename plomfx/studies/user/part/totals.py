"""The outputs that are sums over a part, by load case. Each is the same on all of its ranks."""

import numpy as np

from plomfx import fem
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
    forces, points = _held_forces(solved, place)
    if output.quantity == "reaction_moment":
        if mesh.dimension == 2 and output.component in ("1", "2"):
            raise ValueError("the moment on a plane body has only the component 3")
        centre = setting.vector(output.about) if output.about else _centroid(probes, place)
        in_space = np.eye(3)[: mesh.dimension]
        forces = np.cross((points - centre) @ in_space, forces @ in_space)
    if output.component:
        return measure(setting, output, forces, points, "").sum(axis=1)
    return np.linalg.norm(forces.sum(axis=1), axis=1)


def _held_forces(solved: SolvedPart, place: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the (cases, nodes, dimension) forces of the supports on a place, and their points."""
    body, mesh = solved.body, solved.body.mesh
    points = mesh.source.points[:, : mesh.dimension]
    if place is None:
        nodes = np.unique(np.concatenate([case.supports.held.nodes for case in body.cases]))
        forces = mesh.gather(mesh.sum_over_ranks(solved.reactions.transpose(1, 0, 2)))
        return forces[nodes].transpose(1, 0, 2), points[nodes]
    probes = Probes(mesh, solved.setting)
    reactions = probes.keep(("reactions", place), lambda: _reactions(solved, place))
    nodes = np.unique(np.concatenate([reaction.nodes for reaction in reactions]))
    forces = np.zeros((len(reactions), len(nodes), mesh.dimension))
    for k, reaction in enumerate(reactions):
        forces[k, np.searchsorted(nodes, reaction.nodes)] = reaction.forces(
            body, solved.displacements[k], solved.unbalanced[k]
        )
    return forces, points[nodes]


def _reactions(solved: SolvedPart, place: str) -> list[fem.Reaction]:
    """Return that of each load case."""
    distinct = {id(case): case.supports for case in solved.body.cases}
    found = {key: fem.Reaction(x, place) for key, x in distinct.items()}
    if not any(len(reaction.nodes) for reaction in found.values()):
        places = dict.fromkeys(repr(str(support.on)) for support in solved.setting.content.supports)
        raise ValueError(
            f"{place!r} has no reaction, since the supports are on {', '.join(places)}; a part of "
            "a supported surface must be a surface too"
        )
    return [found[id(case)] for case in solved.body.cases]


def _centroid(probes: Probes, place: str | None) -> np.ndarray:
    if place is None:
        raise ValueError("give the support as on, or the point that the moment is about")
    return probes.keep(
        ("centre", place), lambda: fem.Patch.of_boundary(probes.mesh, place).centroid
    )
