"""A mesh as plain arrays, in VTK's order of nodes."""

import dataclasses
from collections.abc import Iterable
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plomfx.io.set_names import Kind, sets_named


class CellType(NamedTuple):
    dimension: int
    corners: int
    nodes: int
    vtk_number: int


CELL_TYPES = {
    "triangle": CellType(2, 3, 3, 5),
    "triangle6": CellType(2, 3, 6, 22),
    "quad": CellType(2, 4, 4, 9),
    "quad8": CellType(2, 4, 8, 23),
    "quad9": CellType(2, 4, 9, 28),
    "tetra": CellType(3, 4, 4, 10),
    "tetra10": CellType(3, 4, 10, 24),
    "pyramid": CellType(3, 5, 5, 14),
    "pyramid13": CellType(3, 5, 13, 27),
    "pyramid14": CellType(3, 5, 14, 74),
    "wedge": CellType(3, 6, 6, 13),
    "wedge15": CellType(3, 6, 15, 26),
    "wedge18": CellType(3, 6, 18, 32),
    "hexahedron": CellType(3, 8, 8, 12),
    "hexahedron20": CellType(3, 8, 20, 25),
    "hexahedron27": CellType(3, 8, 27, 29),
}
#: A notice with these words holds only while the cells are linear.
LOCKING = "These lock in bending"


def linear_kind(kind: str) -> str:
    """Return the one of ``CELL_TYPES`` that has only the corners of another."""
    return kind.rstrip("0123456789")


@dataclasses.dataclass(frozen=True)
class Mesh:
    """The cells of the highest dimension, counted through the blocks in order."""

    #: Shape (nodes, 3).
    points: np.ndarray
    #: Each block's cell type, and its (cells, nodes of a cell) rows of ``points``.
    blocks: list[tuple[str, np.ndarray]]
    #: The numbers that an Abaqus file gives them. For other formats they count from 1.
    node_labels: np.ndarray
    cell_labels: np.ndarray
    #: The cells of each region, the ``facet_keys`` of each surface, and the nodes of each set.
    regions: dict[str, np.ndarray]
    surfaces: dict[str, np.ndarray]
    node_sets: dict[str, np.ndarray]
    _: dataclasses.KW_ONLY
    #: What the file's structure has beside these cells, such as ties or beams. It bars a solve.
    omitted: tuple[str, ...] = ()
    #: Sentences on how else a solve on these cells differs from the one that the file asks for.
    notices: tuple[str, ...] = ()
    #: Phrases on how its cells were made from those that it was given with.
    changes: tuple[str, ...] = ()
    #: The sets of nodes that its file gives as separate points, with nothing between them.
    point_sets: frozenset[str] = frozenset()
    #: Why a set cannot be used, by its kind ("region", "surface" or "nodes") and its name.
    faulty_sets: dict[tuple[Kind, str], str] = dataclasses.field(default_factory=dict)
    #: The instance that each node and cell belongs to, where the labels of several may repeat.
    node_instances: np.ndarray | None = None
    cell_instances: np.ndarray | None = None

    #: No stored study compares these. What they bear on is in the cells and the sets.
    outside_model: ClassVar = ("changes", "point_sets")

    def __post_init__(self) -> None:
        if not np.isfinite(self.points).all():
            raise ValueError("some nodes have no finite coordinates")
        if any(not 0 <= x.min() <= x.max() < len(self.points) for _, x in self.blocks):
            raise ValueError("some cells refer to nodes that it does not have")

    @staticmethod
    def facet_keys(corners: np.ndarray) -> np.ndarray:
        """Return each facet's corners in rising order, after as many −1 as make four."""
        filled = np.pad(
            corners.astype(np.int64), [(0, 0), (4 - corners.shape[1], 0)], constant_values=-1
        )
        return np.sort(filled, axis=1)

    def merged(self) -> "Mesh":
        """Join the blocks of each type, and cells that the file lists once for each group."""
        kinds = np.concatenate([[kind] * len(cells) for kind, cells in self.blocks])
        numbers, blocks, kept = np.empty(len(kinds), dtype=int), [], np.empty(0, dtype=int)
        for kind in dict.fromkeys(kind for kind, _ in self.blocks):
            cells = np.vstack([cells for each, cells in self.blocks if each == kind])
            cells = np.ascontiguousarray(cells, dtype=np.int64)
            rows = cells.view([("", cells.dtype)] * cells.shape[1]).ravel()
            _, firsts, copies = np.unique(rows, return_index=True, return_inverse=True)
            order, own = np.argsort(firsts), np.flatnonzero(kinds == kind)
            numbers[own] = len(kept) + np.argsort(order)[copies]
            blocks.append((kind, cells[firsts[order]]))
            kept = np.append(kept, own[firsts[order]])
        regions = {name: np.unique(numbers[cells]) for name, cells in self.regions.items()}
        return dataclasses.replace(
            self,
            blocks=blocks,
            cell_labels=self.cell_labels[kept],
            cell_instances=None if self.cell_instances is None else self.cell_instances[kept],
            regions=regions,
        )

    def sets_named(
        self, name: str, *kinds: Kind, regions: Iterable[str] | None = None
    ) -> dict[Kind, str]:
        """Return the full name of the set that a user means, for each of ``kinds`` that has one.

        Args:
            regions: The names of the regions, if they are no longer this mesh's own.
        """
        names: dict[Kind, Iterable[str]] = {
            "nodes": self.node_sets,
            "surface": self.surfaces,
            "region": self.regions if regions is None else regions,
        }
        found = sets_named(name, kinds, names)
        for each in found.items():
            if each in self.faulty_sets:
                raise ValueError(f"the set {each[1]!r} {self.faulty_sets[each]}")
        return found

    def cells(self, *regions: str) -> np.ndarray:
        """Return the cells of the named regions, or all cells if none is named."""
        members = [self.regions[self.sets_named(name, "region")["region"]] for name in regions]
        return np.unique(np.concatenate(members)) if members else np.arange(len(self.cell_labels))

    def nodes(self, cells: np.ndarray) -> np.ndarray:
        """Return the nodes of some cells."""
        return np.unique(np.concatenate([x.ravel() for _, x in self.take(cells)]))

    def take(self, cells: np.ndarray) -> list[tuple[str, np.ndarray]]:
        """Return the blocks of some cells, which must be in rising order."""
        starts = np.cumsum([0] + [len(x) for _, x in self.blocks])
        parts = np.split(cells, np.searchsorted(cells, starts[1:-1]))
        pairs = zip(self.blocks, parts, starts, strict=False)
        return [(kind, x[own - start]) for (kind, x), own, start in pairs if len(own)]

    def centres_and_sizes(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean of each cell's corners, and its (cells, 3) extent along the axes."""
        corners = [self.points[x[:, : CELL_TYPES[kind].corners]] for kind, x in self.take(cells)]
        return np.vstack([x.mean(axis=1) for x in corners]), np.vstack(
            [np.ptp(x, axis=1) for x in corners]
        )


def about_cells(labels: np.ndarray | list[int], fault: str) -> str:
    """Return the same as "3 cells are flat, such as number 7"."""
    if len(labels) == 1:
        return f"cell number {labels[0]} is {fault}"
    return f"{len(labels):,} cells are {fault}, such as number {labels[0]}"


def in_space(vectors: ArrayLike) -> np.ndarray:
    """Give plane vectors a third component."""
    array = np.asarray(vectors, dtype=float)
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, 3 - array.shape[-1])])
