"""One run's fields, on a mesh in which each material has its own copy of an interface's nodes."""

from collections.abc import Sequence

import numpy as np

from plomfx.io.mesh import CELL_TYPES
from plomfx.runs.tallies.offers import Offer
from plomfx.studies.user import schema
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.maps.fields import IN_PLACE, Field, reach_name
from plomfx.studies.user.part.outputs import output_field, worst_on_share
from plomfx.studies.user.part.probes import Probes
from plomfx.studies.user.part.setting import SolvedPart


def check_maps(solved: SolvedPart) -> None:
    """Name any mistake in [maps]. The inputs that its levels refer to count as used."""
    setting, content = solved.setting, solved.setting.content
    for key, mapped in content.maps.stated.items() if content.maps else ():
        if setting.model is content.model:
            with at_key(key):
                output_field(solved, mapped)
        with at_key(f"{key}.level"):
            setting.evaluator.number(mapped.level, {**content.model.parameters, **setting.inputs})


def fields_of(solved: SolvedPart, fields: Sequence[Field]) -> Offer:
    """All ranks that share the body call this, and each gets the whole."""
    mesh = solved.body.mesh
    probes = Probes(mesh, solved.setting)
    frame, places = probes.keep("maps", lambda: _layout(probes))
    values = np.zeros((len(fields), len(frame["points"])), np.float32)
    for share, own in zip(probes.region(None), places, strict=True):
        for row, field in zip(values, fields, strict=True):
            row[own] = worst_on_share(solved, field.output, share)
    # No two ranks have the same node in a share.
    values = mesh.comm.allreduce(values) if mesh.comm.size > 1 else values
    return Offer(frame, {field.title: row for field, row in zip(fields, values, strict=True)})


def _layout(probes: Probes) -> tuple[dict[str, np.ndarray], list[np.ndarray]]:
    """Return the mesh's arrays, and where in its points each material's share has its nodes."""
    mesh, (names, numbers) = probes.mesh, probes.materials
    (kind, cell_nodes), size = mesh.source.blocks[0], len(mesh.source.points)
    keys, cells = np.unique(size * numbers[:, None] + cell_nodes, return_inverse=True)
    materials, nodes = np.divmod(keys, size)
    frame = {
        "points": mesh.source.points[nodes],
        "cells": cells.astype(np.int32),
        "type": np.array(CELL_TYPES[kind].vtk_number),
        "material": numbers.astype(np.int32),
    }
    for output in probes.setting.content.outputs.values():
        if output.is_field and output.on is not None:
            frame[reach_name(output)] = _reach(probes, output, materials, nodes)
    return frame, [
        np.searchsorted(keys, size * names.index(x.material) + mesh.source_nodes[x.nodes])
        for x in probes.region(None)
    ]


def _reach(
    probes: Probes, output: schema.Output, materials: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    """A limit on a stress holds in its region, or in the materials below its surface."""
    assert output.on is not None
    is_displacement, (names, _) = output.quantity == "displacement", probes.materials
    is_region = probes.is_region(output.on, of_nodes=is_displacement)
    shares = probes.region(output.on) if is_region else probes.boundary(output.on)
    is_own = np.isin(materials, [names.index(x.material) for x in shares])
    is_in_place = np.isin(nodes, probes.source_nodes(output.on)) & (is_own | is_displacement)
    is_meant = is_displacement or is_own & (not is_region)
    return np.where(is_in_place, IN_PLACE, is_meant).astype(np.int8)
