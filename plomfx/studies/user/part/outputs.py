"""The outputs of a solved part."""

import numpy as np

from plomfx.studies.user import schema
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part import measures
from plomfx.studies.user.part.materials import masses
from plomfx.studies.user.part.places import cells_of, nodes_of
from plomfx.studies.user.part.setting import Reading, SolvedPart


def read_outputs(solved: SolvedPart) -> dict[str, Reading]:
    body, setting, displacements, forces = (
        solved.body,
        solved.setting,
        solved.displacements,
        solved.forces,
    )

    def measure(output: schema.Output) -> float:
        if output.quantity == "displacement":
            nodes = nodes_of(body.mesh, output.on)
            return measures.largest_displacement(body, displacements, nodes, output.component)
        cells = cells_of(body.mesh, output.on)
        if output.quantity == "mass":
            return body.mesh.comm.allreduce(masses(body, setting, cells).sum())
        if output.quantity == "compliance" and output.on:
            return measures.work_within(body, displacements, cells)
        if output.quantity == "compliance":
            return body.mesh.comm.allreduce(np.vdot(forces, displacements))
        kind = output.component or "von_mises"
        return measures.largest_stress(body, displacements, cells, kind, output.smooth)

    values = {}
    for name, output in setting.content.outputs.items():
        with at_key(f"outputs.{name}"):
            values[name] = Reading(measure(output))
    return values
