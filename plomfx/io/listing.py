"""A mesh's nodes and cells in its file's order, which a ``Mesh`` gives up to group its cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plomfx.io.cells import Block, UnusableMesh, distinct_cells
from plomfx.io.field_mesh import FieldMesh

ORDERS = ("file", "numbers")


class Listing(NamedTuple):
    mesh: FieldMesh
    #: The numbers that the file gives them.
    node_numbers: np.ndarray
    cell_numbers: np.ndarray

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        node_numbers: np.ndarray,
        blocks: Sequence[Block],
        cell_numbers: np.ndarray,
    ) -> "Listing":
        """Keep the cells of the highest dimension. One listed for several groups counts once."""
        dimension = max(block.dimension for block in blocks if len(block.nodes))
        is_kept = [block.dimension == dimension for block in blocks]
        numbers = cell_numbers[np.repeat(is_kept, [len(block.nodes) for block in blocks])]
        body = [(x.kind, x.nodes) for x in blocks if x.dimension == dimension and len(x.nodes)]
        width = max(cells.shape[1] for _, cells in body)
        rows = [np.pad(cells + 1, [(0, 0), (0, width - cells.shape[1])]) for _, cells in body]
        _, firsts = np.unique(distinct_cells(np.vstack(rows))[1], return_index=True)
        return cls(FieldMesh.of((points, body)).with_cells(firsts), node_numbers, numbers[firsts])

    def in_order(self, order: str | None) -> FieldMesh:
        """Return it in one of the ``ORDERS``. None is for a file in which both are the same."""
        if order == "numbers":
            nodes, cells = np.argsort(self.node_numbers), np.argsort(self.cell_numbers)
            return self.mesh.with_nodes(nodes).with_cells(cells)
        for kind, numbers in {"nodes": self.node_numbers, "cells": self.cell_numbers}.items():
            if order is None and (np.diff(numbers) < 0).any():
                raise UnusableMesh(
                    f"it does not list its {kind} by rising number, so a field's rows could follow "
                    'either order. Give order = "numbers" or "file" beside mesh or, in Python, to '
                    "plomfx.io.read_field_mesh"
                )
        return self.mesh
