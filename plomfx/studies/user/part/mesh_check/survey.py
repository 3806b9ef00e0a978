"""One run on one mesh: its outputs, and the cells that they may be wrong for."""

from dataclasses import dataclass

import numpy as np

from plomfx.fem.error_indicators import StressErrors
from plomfx.fem.refinement import cells_around
from plomfx.studies.user import schema
from plomfx.studies.user.part.outputs import cases_of, output_field, read_quantities
from plomfx.studies.user.part.probes import Probes
from plomfx.studies.user.part.setting import Reading, SolvedPart

#: A stress may be wrong by this many times its jump between cells.
_JUMPS = 1.5
#: A change in an output is judged against this share of the largest of its kind, if that is more.
SMALL = 0.05
#: A cell is hot if it may come this near to a peak, and if its jump is more than round-off.
_HOT, _WARM, _LEAST_JUMP = 0.07, 0.2, 1e-4


@dataclass(frozen=True)
class HotSpots:
    """The cells that may hold a local stress or strain, the likeliest first."""

    cells: np.ndarray
    #: By what share of the output each may pass it.
    threats: np.ndarray
    #: The worst node of the first.
    point: np.ndarray
    #: The further cells in which a random material could put the peak.
    warm: np.ndarray
    #: Of a peak, the value at each node, which is NaN outside its place.
    field: np.ndarray | None = None


@dataclass(frozen=True)
class Survey:
    readings: dict[str, Reading]
    #: For each output, the largest of its kind in its load case, such as the largest displacement.
    scales: dict[str, float]
    #: Each cell's error in energy. Like all cells here, they have the source's numbers.
    energies: np.ndarray
    #: For each output, the same in its own load cases alone.
    own_energies: dict[str, np.ndarray]
    #: For each stress or strain that is a peak or is taken at a point.
    hot_spots: dict[str, HotSpots]
    #: The (nodes, dimension) sizes of the reactions in their worst case, as shares of its forces.
    reactions: np.ndarray

    @classmethod
    def of(cls, solved: SolvedPart) -> "Survey":
        mesh, outputs = solved.body.mesh, solved.setting.content.every_output
        readings = read_quantities(solved, nearest=True)
        materials = [patch.cells for patch in Probes(mesh, solved.setting).region(None)]
        errors = StressErrors.of(solved.body, solved.stress, materials)
        scales = {x: _scale(solved, outputs[x], y, errors) for x, y in readings.items()}
        energies = {x: errors.energies[cases_of(solved, outputs[x])].sum(axis=0) for x in readings}
        hot_spots = {}
        for name, reading in readings.items():
            output = outputs[name]
            if not output.is_field or output.quantity == "displacement" or output.take == "mean":
                continue
            if output.at:
                assert reading.point is not None
                cells = cells_around(mesh.source, reading.point)
                hot_spots[name] = HotSpots(cells, np.zeros(len(cells)), reading.point, cells[:1])
            else:
                hot_spots[name] = _hot_spots(solved, output, errors, scales[name])
        forces, reactions = (_sizes(solved, x) for x in (solved.forces, solved.reactions))
        totals = (forces + reactions).sum(axis=(0, 2))
        shares = (reactions / np.where(totals > 0, totals, 1)[:, None]).max(axis=1)
        return cls(readings, scales, errors.energies.sum(axis=0), energies, hot_spots, shares)

    def size(self, name: str) -> float:
        """Return what a change in an output is compared with."""
        return max(abs(self.readings[name].value), SMALL * self.scales[name]) or 1.0


def _sizes(solved: SolvedPart, forces: np.ndarray) -> np.ndarray:
    """Return the sizes of some forces at the source's nodes, as (nodes, cases, dimension)."""
    mesh = solved.body.mesh
    return np.abs(mesh.gather(mesh.sum_over_ranks(forces.transpose(1, 0, 2))))


def _scale(
    solved: SolvedPart, output: schema.Output, reading: Reading, errors: StressErrors
) -> float:
    """A case in which the output is exactly zero gives no scale, so then all of its cases count."""
    mesh = solved.body.mesh
    if output.quantity == "displacement":
        sizes = np.max(mesh.comm.allgather(np.abs(solved.displacements).max(axis=(1, 2))), axis=0)
    elif output.is_field:
        sizes = (errors.strains if output.quantity == "strain" else errors.stresses).max(axis=1)
    elif output.quantity in ("reaction", "reaction_moment"):
        arm = 1 if output.quantity == "reaction" else np.ptp(mesh.source.points, axis=0).max()
        sizes = arm * solved.setting.thickness * _sizes(solved, solved.reactions).sum(axis=(0, 2))
    else:
        return abs(reading.value)
    cases = [solved.cases.index(reading.case)] if reading.value else cases_of(solved, output)
    return sizes[cases].max() or abs(reading.value)


def _hot_spots(
    solved: SolvedPart, output: schema.Output, errors: StressErrors, scale: float
) -> HotSpots:
    mesh = solved.body.mesh
    probes, field = Probes(mesh, solved.setting), output_field(solved, output)
    assert field is not None
    is_region = output.on is None or probes.is_region(output.on, of_nodes=False)
    patches = probes.region(output.on) if is_region else probes.boundary(output.on)
    own = mesh.source_nodes[np.concatenate([patch.nodes for patch in patches])]
    nodes = np.concatenate(mesh.comm.allgather(own))
    values = np.full(len(mesh.source.points), np.nan)
    values[nodes] = mesh.gather(field)[nodes]
    scores = scored(values, output)
    peak, scores = scores.max(), scores[mesh.source_cell_nodes]
    cases = cases_of(solved, output)
    jumps, stresses = errors.jumps[cases], errors.stresses[cases].max()
    jumps = jumps.max(axis=0) * (
        errors.strains[cases].max() / (stresses or 1) if output.quantity == "strain" else 1
    )
    threats = (scores.max(axis=1) + _JUMPS * jumps - peak) / (max(abs(peak), SMALL * scale) or 1)
    cells = ranked(threats, 1e-3)
    is_hot = (threats[cells] > -_HOT) & (jumps[cells] > _LEAST_JUMP * scale)
    cells = cells[is_hot] if is_hot.any() else cells[:1]
    node = mesh.source_cell_nodes[cells[0], scores[cells[0]].argmax()]
    point = mesh.source.points[node, : mesh.dimension]
    # No single cell decides a smooth mean.
    own_threats, warm = threats[cells] * (not output.smooth), np.flatnonzero(threats > -_WARM)
    return HotSpots(cells, own_threats, point, warm, None if output.smooth else values)


def scored(values: np.ndarray, output: schema.Output) -> np.ndarray:
    """Return numbers of which the largest marks the worst value. NaN is the best."""
    scores = {"max": values, "min": -values}.get(output.rule, np.abs(values))
    return np.where(np.isnan(scores), -np.inf, scores)


def ranked(values: np.ndarray, step: float) -> np.ndarray:
    """Return the places of values, from the largest down. Round-off does not change their order."""
    return np.argsort(-np.round(values / step), kind="stable")
