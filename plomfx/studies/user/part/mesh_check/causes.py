"""Why an output does not converge at some place, and what to do about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.design.discretization import describe_point
from plomfx.fem.refinement import cells_around, edge_spans
from plomfx.io import Mesh
from plomfx.studies.user.part.field_resolution import material_names
from plomfx.studies.user.part.materials import correlation_lengths
from plomfx.studies.user.part.mesh_check.features import Feature, Kind
from plomfx.studies.user.part.places import is_whole
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.schema import Place


@dataclass(frozen=True)
class Site:
    """A point of one of a check's meshes."""

    mesh: Mesh
    setting: Setting
    features: Sequence[Feature]
    point: np.ndarray

    def near(self, *kinds: Kind) -> list[Feature]:
        return [feature for kind in kinds for feature in self._near if feature.kind is kind]

    @property
    def is_sharp(self) -> bool:
        """Whether something there is known to make a stress singular."""
        return any(feature.is_real for feature in self._near) or len(self._materials) > 1

    @property
    def is_mirrored_field(self) -> bool:
        """Whether two planes of symmetry meet there, in a random material that lacks both.

        They allow neither a shear strain nor a shear stress, so the stress grows like log h.
        """
        supports = self._here([x.on for x in self.setting.content.supports])
        is_random = any(name in correlation_lengths(self.setting) for name in self._materials)
        return is_random and len(set(supports)) > 1 and not self.is_sharp

    @property
    def cell_size(self) -> float:
        return float(np.linalg.norm(edge_spans(self.mesh)[self._cells[:4]], axis=2).mean())

    def about_singularity(self, name: str, growth: float) -> str:
        content = self.setting.content
        elsewhere = "or take the output away from there, with on or at"
        clamps, forces = self.near(Kind.PIN, Kind.SUPPORT), self.near(Kind.LOAD)
        loaded = [x.phrase for x in forces]
        loaded += [f"the load on {x}" for x in self._here([x.on for x in content.loads])]
        held = [x.phrase for x in clamps]
        held += [f"the support on {x}" for x in self._here([x.on for x in content.supports])]
        is_stress = content.every_output[name].quantity not in ("displacement", "compliance")
        if is_stress and self.near(Kind.CORNER):
            cause, remedy = "on a sharp re-entrant corner", f"Round the corner, {elsewhere}"
        elif is_stress and len(self._materials) > 1 and not (clamps or forces):
            cause = f"where {' and '.join(self._materials)} meet"
            remedy = f"Taper the joint, {elsewhere}"
        elif forces or (loaded and not clamps):
            cause, remedy = f"at {loaded[0]}", f"Spread that load over a surface, {elsewhere}"
        elif held:
            cause, remedy = f"at {held[0]}", "Spread that support over a surface"
            if is_stress:
                remedy = "A real support is less rigid: hold fewer axes or model more of it, "
                remedy += elsewhere
        else:
            cause, remedy = "where the model has a sharp feature", f"Smooth it, {elsewhere}"
        return (
            f"{name} is singular at {self}, {cause}. It grows by {100 * growth:.3g} % each time "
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
            f"{name} peaks at {self}, where the cells only roughly follow a curved outline, so its "
            "error is only roughly known."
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
    def _near(self) -> list[Feature]:
        nodes = self.mesh.points[self.mesh.blocks[0][1][self._cells], : len(self.point)]
        reach = np.median(np.linalg.norm(nodes - self.point, axis=2).max(axis=1))
        return [feature for feature in self.features if feature.is_near(self.point, reach)]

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
