"""The singular features of a part that one of its outputs is exposed to, on the part's own mesh."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from plomfx.io import Mesh
from plomfx.studies.user import schema
from plomfx.studies.user.part.mesh_check.features import Feature, Kind
from plomfx.studies.user.part.mesh_check.survey import Survey, scored

#: A support is idle if no node of it carries this share of all forces.
_IDLE = 1e-5
#: A point is on a feature within this share of the part's size.
_ON = 1e-6


@dataclass(frozen=True)
class Exposure:
    name: str
    output: schema.Output
    mesh: Mesh
    survey: Survey
    every_feature: Sequence[Feature]

    @cached_property
    def features(self) -> list[Feature]:
        """Those of its load cases, without supports that only stop a rigid motion."""
        return [x for x in self.every_feature if x.bears_on(self.output) and not self._is_idle(x)]

    @cached_property
    def under_force(self) -> np.ndarray | None:
        """Where a displacement or an energy is taken under a force on a point or a line."""
        output, point = self.output, self.survey.readings[self.name].point
        if output.quantity not in ("displacement", "compliance"):
            return None
        reach = _ON * np.ptp(self.mesh.points, axis=0).max()
        for force in (x for x in self.features if x.kind is Kind.LOAD):
            if point is not None and force.is_near(point, reach):
                return point
            is_own = force.table is not None and output.on == force.table.on
            if point is None and (is_own or output.quantity == "compliance"):
                return force.points[0]
        return None

    def worst_points(self) -> list[tuple[Feature, np.ndarray, float]]:
        """Return each feature in a peak's place, its worst point and value: the worst first."""
        spots = self.survey.hot_spots.get(self.name)
        if spots is None or spots.field is None:
            return []
        scores, worst = scored(spots.field, self.output), []
        for feature in (x for x in self.features if x.is_real):
            nodes = self._nodes_of(feature)
            worst.append((feature, nodes[scores[nodes].argmax()]))
        return [
            (x, self.mesh.points[node, : x.points.shape[1]], float(spots.field[node]))
            for x, node in sorted(worst, key=lambda pair: -scores[pair[1]])
            if np.isfinite(scores[node])
        ]

    def _is_idle(self, feature: Feature) -> bool:
        if feature.kind is not Kind.PIN or not isinstance(feature.table, schema.Support):
            return False
        reactions, hold = self.survey.reactions[self._nodes_of(feature)], feature.table.hold
        axes = [hold == "normal" or k + 1 in hold for k in range(reactions.shape[1])]
        return bool(reactions[:, axes].max() < _IDLE)

    def _nodes_of(self, feature: Feature) -> np.ndarray:
        nodes, tree = self._nodes
        return nodes[tree.query(feature.points)[1]]

    @cached_property
    def _nodes(self) -> tuple[np.ndarray, KDTree]:
        nodes = np.unique(self.mesh.blocks[0][1])
        return nodes, KDTree(self.mesh.points[nodes, : self.survey.reactions.shape[1]])
