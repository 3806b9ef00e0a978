"""Why an output does not converge at some place, and what to do about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.design.discretization import describe_point
from plomfx.fem.elements import element
from plomfx.fem.error_indicators import reentrant_angle
from plomfx.fem.refinement import cells_around
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES
from plomfx.studies.user.part.field_resolution import material_names
from plomfx.studies.user.part.materials import correlation_lengths
from plomfx.studies.user.part.places import is_whole
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.schema import Place

#: Up to these degrees, a turn of the outline is taken for a kink between the facets of a smooth
#: surface: where the cells' edges are curved, and where all are straight.
_CURVED_KINK, _STRAIGHT_KINK = 8, 40
_LEAST_KINK = 0.5


@dataclass(frozen=True)
class Site:
    """A point of the finest mesh."""

    mesh: Mesh
    setting: Setting
    point: np.ndarray

    @cached_property
    def angle(self) -> float:
        return reentrant_angle(self.mesh, self.point)

    @property
    def is_sharp(self) -> bool:
        """Whether something there is known to make a stress singular."""
        is_joint = len(self._materials) > 1
        return self.angle > _CURVED_KINK or bool(self._clamps or self._point_loads) or is_joint

    @property
    def is_mirrored_field(self) -> bool:
        """Whether two planes of symmetry meet there, in a random material that lacks both.

        They allow neither a shear strain nor a shear stress, so the stress grows like log h.
        """
        supports = self._here([x.on for x in self.setting.content.supports])
        is_random = any(name in correlation_lengths(self.setting) for name in self._materials)
        return is_random and len(set(supports)) > 1 and not self.is_sharp

    def is_kink(self, own: Mesh) -> bool:
        """Return whether all that is there is a shallow turn, as between the facets of a hole."""
        ((kind, nodes),) = own.blocks
        points = own.points[nodes[:, element(kind).vtk_places]]
        chords = element(kind).from_corners @ points[:, : CELL_TYPES[kind].corners]
        gaps = np.abs(points - chords).max(axis=(1, 2)) / np.ptp(points, axis=1).max(axis=1)
        most = _CURVED_KINK if gaps.max() > 3e-3 else _STRAIGHT_KINK
        return _LEAST_KINK < self.angle <= most and not self._clamps and len(self._materials) < 2

    def about_singularity(self, name: str, growth: float) -> str:
        elsewhere = "or take the output away from there, with on or at"
        loaded = self._point_loads or self._here([x.on for x in self.setting.content.loads])
        held = self._clamps or self._here([x.on for x in self.setting.content.supports])
        is_stress = self.setting.content.every_output[name].quantity not in (
            "displacement",
            "compliance",
        )
        if is_stress and self.angle > _CURVED_KINK:
            cause, remedy = "on a sharp re-entrant corner", f"Round the corner, {elsewhere}"
        elif is_stress and len(self._materials) > 1 and not self._clamps:
            cause, remedy = (
                f"where {' and '.join(self._materials)} meet",
                "Taper the joint, " + elsewhere,
            )
        elif loaded and not self._clamps:
            cause = f"at the load on {loaded[0]}"
            remedy = f"Spread that load over a surface, {elsewhere}"
        elif held and is_stress:
            cause = f"at the edge of the support on {held[0]}"
            remedy = (
                f"A real support is less rigid: hold fewer axes or model more of it, {elsewhere}"
            )
        elif held:
            cause, remedy = f"at the support on {held[0]}", "Spread that support over a surface"
        else:
            cause, remedy = "where the model has a sharp feature", f"Smooth it, {elsewhere}"
        return (
            f"{name} is singular at {self}, {cause}. It grows by {100 * growth:.0f} % each time "
            f"that the cells are halved, so no mesh gives its value. {remedy}."
        )

    def about_artefact(self, name: str) -> str:
        if self.is_mirrored_field:
            return (
                f"{name} can peak at {self}, where two sliding supports meet. A random material "
                "lacks their symmetry, which raises the stress there on ever finer meshes. The "
                "check does not follow that; a model of the whole part is free of it."
            )
        return (
            f"{name} peaks at {self}, where the mesh's outline turns by {self.angle:.2g} degrees. "
            "If the part is smooth there, its error is only roughly known; mesh it with more "
            "cells, of second order. If that is a true corner, the stress there is singular."
        )

    def rounded(self, point: np.ndarray) -> list[float]:
        """Return a point to about a ten-thousandth of the part's size."""
        digits = 3 - int(np.floor(np.log10(np.ptp(self.mesh.points, axis=0).max() / 2)))
        return (point.round(digits) + 0.0).tolist()

    def __str__(self) -> str:
        return describe_point(self.rounded(self.point))

    @cached_property
    def _cells(self) -> np.ndarray:
        return cells_around(self.mesh, self.point)

    @cached_property
    def _clamps(self) -> list[str]:
        """The supports there that hold more than a plane of symmetry does."""
        supports = self.setting.content.supports
        return self._here([x.on for x in supports if x.hold != "normal" and len(x.hold) > 1])

    @cached_property
    def _point_loads(self) -> list[str]:
        """The loads there that are on no facet, but on an edge or a point."""
        names = self._here([load.on for load in self.setting.content.loads])
        ((kind, nodes),) = self.mesh.blocks
        corners, found = nodes[self._cells, : CELL_TYPES[kind].corners], []
        for name in names:
            sets = self.mesh.sets_named(name, "surface", "nodes", "region")
            if "surface" not in sets:
                counts = np.isin(corners, self.mesh.node_sets[sets["nodes"]]).sum(axis=1)
                found += [name] * int(counts.max() < self.setting.dimension)
        return found

    @cached_property
    def _materials(self) -> list[str]:
        """The different materials there."""
        names = sorted(set(material_names(self.mesh, self.setting)[self._cells]))
        return list({repr(self.setting.content.materials[x]): x for x in names}.values())

    def _here(self, places: Sequence[Place | None]) -> list[str]:
        """Return those of some boundaries that have a node in the cells at the point."""
        mesh, found = self.mesh, []
        near = mesh.blocks[0][1][self._cells]
        for name in (str(x) for x in places if x is not None and not is_whole(x, mesh, "region")):
            for kind, key in mesh.sets_named(name, "nodes", "surface", "region").items():
                sets = {"nodes": mesh.node_sets, "surface": mesh.surfaces}.get(kind)
                if sets and np.isin(near, sets[key]).any():
                    found.append(name)
        return found
