"""A point of a part in words: its coordinates, and the faces and named places that it lies on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from plomfx import fem
from plomfx.io.names import listed
from plomfx.studies.user.part.setting import SolvedPart
from plomfx.studies.user.part.shape import Shape

_MOST_NAMES = 4


@dataclass(frozen=True)
class Whereabouts:
    mesh: fem.TaggedMesh
    #: The facet keys of each face and each named surface.
    surfaces: Mapping[str, np.ndarray]
    unit: str

    @classmethod
    def of(cls, solved: SolvedPart, shape: Shape) -> "Whereabouts":
        mesh, setting = solved.body.mesh, solved.setting
        faces = {f"face {each.number}": each.keys for each in shape.faces(setting)}
        unit = setting.content.unit_of("length") or shape.unit(setting)
        return cls(mesh, mesh.source.surfaces | faces, unit)

    @property
    def size(self) -> float:
        return float(np.linalg.norm(np.ptp(self.mesh.nodes(), axis=0)))

    def coordinates(self, point: np.ndarray) -> str:
        """Round them by the part's size, however far it is from the origin."""
        rounded = np.round(point[: self.mesh.dimension], 3 - int(np.floor(np.log10(self.size))))
        return f"({', '.join(f'{x:.12g}' for x in rounded + 0.0)}) {self.unit}".strip()

    def place(self, point: np.ndarray) -> str:
        """Return the same as "on bore, face 7", for the node nearest to a point, or ""."""
        mesh, source = self.mesh, self.mesh.source
        nearest = np.linalg.norm(mesh.nodes() - point[: mesh.dimension], axis=1).argmin()
        node = mesh.source_nodes[nearest]
        cells = np.flatnonzero((mesh.source_cell_nodes == node).any(axis=1))
        facets = mesh.source_cell_nodes[cells][:, mesh.element.facet_nodes]
        facets = facets[(facets == node).any(axis=2)]
        # The last entry is for the −1 that pads the keys of small facets.
        holds = np.zeros((len(facets), len(source.points) + 1), bool)
        holds[np.arange(len(facets))[:, None], facets] = holds[:, -1] = True
        on = [name for name, keys in self.surfaces.items() if holds[:, keys].all(axis=2).any()]
        within = [
            name
            for name, own in source.regions.items()
            if len(own) < len(source.cell_labels) and np.isin(cells, own).any()
        ]
        # An Abaqus set has its name both with and without its instance's.
        on, within = ([x for x in some if x.partition(".")[2] not in some] for some in (on, within))
        phrases = [f"on {listed(on, _MOST_NAMES)}" if on else self._near(point)]
        phrases.append(f"in {listed(within, _MOST_NAMES)}" * bool(within))
        return ", ".join(filter(None, phrases))

    def describe(self, point: np.ndarray) -> str:
        return ", ".join(filter(None, [self.coordinates(point), self.place(point)]))

    def _near(self, point: np.ndarray) -> str:
        """Name the surface with the nearest corner, if that is near for the part's size."""
        points = self.mesh.source.points[:, : self.mesh.dimension]
        gaps = np.linalg.norm(points - point[: self.mesh.dimension], axis=1)
        distances = {
            name: gaps[own[own >= 0]].min() for name, own in self.surfaces.items() if len(own)
        }
        name = min(distances, key=distances.__getitem__, default="")
        return f"near {name}" if name and distances[name] < 0.1 * self.size else ""
