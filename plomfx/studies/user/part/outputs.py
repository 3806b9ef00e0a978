"""The outputs of a solved part. Each is the same on all ranks that share the body."""

import dataclasses

import numpy as np
from mpi4py import MPI

from plomfx.io.names import find_name, unknown_name
from plomfx.studies.user import schema
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.measures import at_nodes, measure, within_cells
from plomfx.studies.user.part.probes import Probes, Share
from plomfx.studies.user.part.setting import Reading, SolvedPart
from plomfx.studies.user.part.totals import total

#: Of two values this near in size, the positive one is the further from zero. So round-off
#: does not choose the sign under a load and its reverse.
_TIE = 1e-4


def read_outputs(solved: SolvedPart) -> dict[str, Reading]:
    """Return all outputs, in the file's order."""
    readings = read_every_output(solved)
    return {name: readings[name] for name in solved.setting.content.outputs}


def read_every_output(solved: SolvedPart) -> dict[str, Reading]:
    """Return those of ``content.every_output``, among which is each one's ``source``."""
    setting, readings = solved.setting, read_quantities(solved)
    formulas = setting.content.formulas(setting.model)
    values = {**setting.inputs, **{name: x.value for name, x in readings.items()}}
    values |= formulas(values)
    for name, expression in formulas.expressions.items():
        # The output that governs is the one with the most influence, if possible of a hot spot.
        ranks = {}
        for x in (x for x in readings if x in expression.names):
            influence = formulas.influence(name, x, values)
            ranks[x] = influence > 0, readings[x].point is not None, influence
        governing = readings[max(ranks, key=ranks.__getitem__)] if ranks else Reading(0.0)
        readings[name] = dataclasses.replace(governing, value=values[name])
    return readings


def read_quantities(solved: SolvedPart, nearest: bool = False) -> dict[str, Reading]:
    """Return the outputs that are no expressions.

    Args:
        nearest: Read a point outside the mesh at the nearest place in it, however far that is.
    """
    readings = {}
    for name, output in solved.setting.content.every_output.items():
        if output.quantity:
            with at_key(f"outputs.{name}"):
                readings[name] = dataclasses.replace(_read(solved, output, nearest), source=name)
    return readings


def output_field(solved: SolvedPart, output: schema.Output) -> np.ndarray | None:
    """Return the (nodes,) field that an output is taken from, all over the body, if it has one.

    Each node has the worst of its load cases and its materials, by the output's ``rule``.
    """
    if not output.is_field:
        return None
    mesh = solved.body.mesh
    probes, field = Probes(mesh, solved.setting), np.zeros(len(mesh.source_nodes))
    has_region = output.on is not None and spans_region(probes, output)
    for place in [None, *[output.on] * has_region]:
        scores = np.full(len(field), -np.inf)
        for share in probes.region(place):
            worst = worst_on_share(solved, output, share)
            is_worse = _score(worst, output) > scores[share.nodes]
            field[share.nodes[is_worse]] = worst[is_worse]
            scores[share.nodes[is_worse]] = _score(worst[is_worse], output)
    return mesh.sum_over_ranks(field)


def worst_on_share(solved: SolvedPart, output: schema.Output, share: Share) -> np.ndarray:
    """Return an output's field at the nodes of one material, each in its worst load case."""
    values = _on_share(solved, output, share)[cases_of(solved, output)]
    worst = values[_score(values, output).argmax(axis=0), np.arange(len(share.nodes))]
    return np.abs(worst) if output.rule == "size" else worst


def spans_materials(solved: SolvedPart) -> bool:
    """Tell whether the peak of some stress is sought in more than one material."""
    peaks = (x for x in solved.setting.content.outputs.values() if x.is_peak)
    return any(len(peak_shares(solved, x)) > 1 for x in peaks if x.quantity != "displacement")


def _read(solved: SolvedPart, output: schema.Output, nearest: bool) -> Reading:
    if output.is_peak:
        return _peak(solved, output)
    if output.at:
        with at_key("at"):
            point = solved.setting.vector(output.at)
        return reading_at(solved, output, point, nearest)
    values = _mean(solved, output) if output.is_field else total(solved, output)
    return _worst(solved, output, values, None)


def reading_at(
    solved: SolvedPart, output: schema.Output, point: np.ndarray, nearest: bool = False
) -> Reading:
    """Return an output's field at a point, in the worst of its load cases and materials."""
    return _worst(solved, output, _at_point(solved, output, point, nearest), point)


def _worst(
    solved: SolvedPart, output: schema.Output, values: np.ndarray, point: np.ndarray | None
) -> Reading:
    if not np.ndim(values):
        return Reading(float(values))
    cases = cases_of(solved, output)
    values = values.reshape(len(values), -1)[cases]
    case, side = np.unravel_index(_score(values, output).argmax(), values.shape)
    return Reading(float(values[case, side]), point, solved.cases[cases[case]])


def _peak(solved: SolvedPart, output: schema.Output) -> Reading:
    mesh, cases = solved.body.mesh, cases_of(solved, output)
    found = []
    for share in peak_shares(solved, output):
        values = _on_share(solved, output, share)[cases]
        if values.size:
            case, node = np.unravel_index(_score(values, output).argmax(), values.shape)
            value = abs(values[case, node]) if output.rule == "size" else values[case, node]
            point = mesh.dolfinx.geometry.x[share.nodes[node], : mesh.dimension].copy()
            found.append(Reading(float(value), point, solved.cases[cases[case]]))
    found = mesh.comm.allreduce(found)
    return found[_score(np.array([x.value for x in found]), output).argmax()]


def peak_shares(solved: SolvedPart, output: schema.Output) -> list[Share]:
    probes = Probes(solved.body.mesh, solved.setting)
    if output.on is None or spans_region(probes, output):
        return probes.region(output.on)
    return probes.nodes(output.on, by_facets=output.quantity != "displacement")


def _at_point(
    solved: SolvedPart, output: schema.Output, point: np.ndarray, nearest: bool
) -> np.ndarray:
    """Return the (cases, materials) values. The tensor is interpolated, and then measured."""
    mesh, sides = solved.body.mesh, []
    probes = Probes(mesh, solved.setting)
    if not probes.is_region(output.on, of_nodes=False):
        raise ValueError(
            f"with at, on names the region whose side is meant, and {str(output.on)!r} is none"
        )
    for share in probes.point(point, output.on, nearest):
        values = mesh.comm.allreduce(share.weights @ at_nodes(solved, output.quantity, share))
        sides.append(measure(solved.setting, output, values[:, None], point[None], share.material))
    return np.hstack(sides)


def _mean(solved: SolvedPart, output: schema.Output) -> np.ndarray:
    """Return each case's mean over the place, or with ``smooth`` (∫ |σ|^p dx / V)^(1/p)."""
    body, mesh, comm = solved.body, solved.body.mesh, solved.body.mesh.comm
    probes = Probes(mesh, solved.setting)
    if output.on is not None and not spans_region(probes, output):
        if output.smooth:
            raise ValueError(f"smooth needs a region, and {str(output.on)!r} is none")
        shares = probes.boundary(output.on)
        return comm.allreduce(sum(_on_share(solved, output, x) @ x.weights for x in shares))
    parts, shares = [], probes.region(output.on)
    for share in shares:
        within = within_cells(solved, output.quantity, share.cells)
        points = (
            mesh.element.shapes(mesh.element.points) @ mesh.nodes()[mesh.cell_nodes[share.cells]]
        )
        within = within.reshape(len(within), -1, within.shape[3])
        points = points.reshape(-1, mesh.dimension)
        parts.append(measure(solved.setting, output, within, points, share.material))
    values, volumes = np.hstack(parts), np.vstack([body.volumes[x.cells] for x in shares]).ravel()
    weights = volumes / comm.allreduce(volumes.sum())
    if not output.smooth:
        return comm.allreduce(values @ weights)
    sizes = np.abs(values)
    largest = np.array([comm.allreduce(x.max(initial=0), MPI.MAX) or 1.0 for x in sizes])
    powers = comm.allreduce((sizes / largest[:, None]) ** output.smooth @ weights)
    return largest * powers ** (1 / output.smooth)


def _on_share(solved: SolvedPart, output: schema.Output, share: Share) -> np.ndarray:
    values, points = at_nodes(solved, output.quantity, share), solved.body.mesh.nodes()
    return measure(solved.setting, output, values, points[share.nodes], share.material)


def spans_region(probes: Probes, output: schema.Output) -> bool:
    """Tell whether the place that an output is on is a region, and no boundary."""
    return probes.is_region(output.on, output.quantity == "displacement")


def cases_of(solved: SolvedPart, output: schema.Output) -> list[int]:
    """Return the positions of the load cases that an output is taken from."""
    if output.case is None:
        return list(range(len(solved.cases)))
    if (case := find_name(output.case, solved.cases)) is None:
        raise ValueError(unknown_name("load case", output.case, filter(None, solved.cases)))
    return [solved.cases.index(case)]


def _score(values: np.ndarray, output: schema.Output) -> np.ndarray:
    """Return numbers of which the largest marks the worst value."""
    if output.rule in ("max", "min"):
        return values if output.rule == "max" else -values
    return np.abs(values) + _TIE * values * (output.rule == "furthest")
