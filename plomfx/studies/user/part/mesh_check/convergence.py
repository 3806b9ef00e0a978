"""What an output's values on finer and finer meshes say about its error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.design.discretization import Convergence, MeshError, SingularPlace
from plomfx.estimate import Estimate
from plomfx.fem.refinement import cells_around, edge_spans
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES
from plomfx.studies.user.part.field_resolution import RESOLVED, field_ratios
from plomfx.studies.user.part.mesh_check.causes import Site
from plomfx.studies.user.part.mesh_check.exposure import Exposure
from plomfx.studies.user.part.mesh_check.features import Feature, Kind
from plomfx.studies.user.part.mesh_check.survey import SMALL, Survey
from plomfx.studies.user.part.setting import Setting

#: The meshes that refine all over: the part's own, and two more. Later ones probe single points.
GENERAL = 3
#: An output has settled if halving the cells changes it by less than this share: a local stress,
#: and any other output.
_SETTLED, _SETTLED_OVERALL = 0.02, 5e-4
#: A stress that grows by this share with each halving, at a sharp feature, needs no more proof.
_PLAINLY_SINGULAR = 0.08
#: One that grows by more than this at a slight kink of the outline is not known even roughly.
_WILD = 0.25
#: Changes that keep this share of their size from mesh to mesh do not add up to a limit.
_UNABATED = 0.7
#: A hot spot that may pass the peak by this share is probed, if it is at a sharp feature.
_THREAT = 0.15
#: The most of its error in energy that the finest mesh is taken to keep.
_MOST_LEFT = 0.6
#: The share of an output that the solver leaves in doubt. A zero has that of its kind's largest.
_ROUND_OFF = 1e-5
#: Below this share of the largest of its kind, even a value that all meshes agree on is zero.
_NOTHING = 1e-11
#: An output that all meshes give to within this share is no noise, however small it is.
_STEADY = 0.1
#: A peak below this share of the largest stress may grow as noise does, in an unloaded region.
_QUIET = 1e-3


@dataclass(frozen=True)
class Series:
    """One measured output of one run, on each mesh."""

    name: str
    setting: Setting
    meshes: Sequence[Mesh]
    surveys: Sequence[Survey]
    features: Sequence[Feature]

    @cached_property
    def values(self) -> np.ndarray:
        return np.array([survey.readings[self.name].value for survey in self.surveys])

    @cached_property
    def rates(self) -> np.ndarray:
        """The change to each mesh, as a share of the output, for each halving of the cells."""
        sizes = [survey.size(self.name) for survey in self.surveys]
        if self.is_local and (self._is_steady or self._is_growing):
            sizes = np.abs(self.values).tolist()
        halvings = np.where(np.arange(1, len(sizes)) < GENERAL, 1, 2)
        return np.diff(self.values) / sizes[:-1] / halvings

    @property
    def is_local(self) -> bool:
        return self.name in self.surveys[-1].hot_spots

    def site_on(self, mesh: Mesh, point: np.ndarray) -> Site:
        return Site(mesh, self.setting, self._exposure.features, point)

    @cached_property
    def site(self) -> Site:
        """The place of a local stress, or of a force on a point. Else that with the most error."""
        mesh, survey = self.meshes[-1], self.surveys[-1]
        if self.is_local:
            point = survey.readings[self.name].point
            return self.site_on(mesh, survey.hot_spots[self.name].point if point is None else point)
        if self._exposure.under_force is not None:
            return self.site_on(mesh, self._exposure.under_force)
        ((kind, nodes),) = mesh.blocks
        corners = nodes[:, : CELL_TYPES[kind].corners]
        at_nodes = np.bincount(corners.ravel(), self._energies[-1].repeat(corners.shape[1]))
        at_nodes /= np.bincount(corners.ravel()).clip(1) ** 0.5
        return self.site_on(mesh, mesh.points[at_nodes.argmax(), : self.setting.dimension])

    @cached_property
    def has_coarse_field(self) -> bool:
        """Whether the part's own cells are too long for a random field, where a stress is taken."""
        return bool(self._unresolved_field(0))

    @cached_property
    def is_singular(self) -> bool:
        probes = len(self.values) - GENERAL
        if not probes or self._is_settled or self._is_artefact or self._is_rough:
            return False
        before, last = self.rates[-2:] * np.sign(self.rates[-1])
        if not (before > 0 and last >= _UNABATED * before):
            return False
        if not self.is_local:
            return probes >= 2 and bool(self.site.near(Kind.PIN, Kind.LOAD))
        if min(before, last) > _PLAINLY_SINGULAR and self.site.is_sharp:
            return True
        return probes >= (2 if self.site.is_sharp else 4)

    def unsettled_points(self) -> list[np.ndarray]:
        """Return where the next mesh must be finer, for this output to be judged."""
        if self._is_artefact or self._is_rough:
            return []
        points = [] if self._is_settled else [self.site.point]
        spots = self.surveys[-1].hot_spots.get(self.name)
        if spots and spots.threats[0] > _THREAT:
            rival = self.site_on(self.meshes[-1], spots.point)
            if rival.is_sharp or rival.near(Kind.ROUGH):
                points.append(spots.point)
        return points

    def error(self) -> MeshError:
        first, scale = self.values[0], self.surveys[0].scales[self.name]
        change, doubt = self._extrapolated()
        is_large = bool(abs(first) > SMALL * scale) or self._is_steady
        doubt += _ROUND_OFF * (abs(first) if is_large else scale)
        convergence, remark = self._verdict()
        error = Estimate(change, change - doubt, change + doubt)
        if convergence is not Convergence.CONVERGES:
            error = unbounded(first, change)
        elif not is_large and abs(first + change) <= max(doubt, abs(change)):
            convergence = Convergence.ZERO
        point = self.site.point if remark else self.surveys[-1].readings[self.name].point
        place = None if point is None else self.site.rounded(point)
        left_out = [
            SingularPlace(feature.phrase, self.site.rounded(where), value)
            for feature, where, value in self._exposure.worst_points()
            if convergence is Convergence.CONVERGES
        ]
        is_scatter = bool(self._exposure.output.at) and self.has_coarse_field
        values = self.values.tolist()
        return MeshError(values, error, convergence, is_large, place, remark, is_scatter, left_out)

    @cached_property
    def _exposure(self) -> Exposure:
        output = self.setting.content.every_output[self.name]
        return Exposure(self.name, output, self.meshes[0], self.surveys[0], self.features)

    @property
    def _energies(self) -> list[np.ndarray]:
        return [survey.own_energies[self.name] for survey in self.surveys]

    @property
    def _is_steady(self) -> bool:
        """Whether the meshes agree on it, which they do not on the noise around a zero."""
        first, scale = abs(self.values[0]), self.surveys[0].scales[self.name]
        return bool(first > _NOTHING * scale and np.ptp(self.values) < _STEADY * first)

    @property
    def _is_growing(self) -> bool:
        """Whether it is a peak that every mesh raises, as at a sharp feature of a quiet region."""
        first, scale = self.values[0], self.surveys[0].scales[self.name]
        is_rising = (np.diff(self.values) * first > 0).all() and abs(first) > _QUIET * scale
        return bool(is_rising and self._exposure.output.is_peak)

    def _verdict(self) -> tuple[Convergence, str]:
        if self.is_singular:
            growth = np.sqrt(1 + 2 * abs(self.rates[-1])) - 1
            return Convergence.SINGULAR, self.site.about_singularity(self.name, growth)
        if ratio := self._unresolved_field(-1):
            return Convergence.UNRESOLVED, (
                f"The finest mesh that the check can afford does not resolve the random field: "
                f"where {self.name} may peak, its cells are {ratio:.2g} correlation lengths long. "
                "The peak may be much higher; use cells of about one correlation length."
            )
        if self._is_rough:
            return Convergence.UNRESOLVED, (
                f"{self.name} peaks at {self.site}, where the cells are too large to follow the "
                "curved outline, so the check cannot find its value. Refine the mesh there."
            )
        if self._is_artefact:
            return Convergence.CONVERGES, self.site.about_artefact(self.name)
        if abs(self.rates[-1]) > _SETTLED:
            return Convergence.UNRESOLVED, (
                f"{self.name} has not settled on the finest mesh that was tried: halving the cells "
                f"still changes it by {100 * abs(self.rates[-1]):.0f} %. Refine the mesh near "
                f"{self.site}."
            )
        return Convergence.CONVERGES, ""

    def _extrapolated(self) -> tuple[float, float]:
        """Return the converged value less the first, and by how much that may be off.

        The error of a local stress has mostly gone on the finest mesh, but for noise that goes with
        the jumps between cells. That of another output is in proportion to the error in energy,
        which says how much of it is left.
        """
        values = self.values
        change, last = values[-1] - values[0], abs(values[-1] - values[-2])
        if self.is_local:
            threat = self.surveys[-1].hot_spots[self.name].threats[0].clip(0, _THREAT * 2)
            return change, last / 3 + (abs(change) + threat * self.surveys[-1].size(self.name)) / 10
        first, finest = (self._energies[k].sum() for k in (0, -1))
        left = min(finest / first, _MOST_LEFT) if first else 0
        rest = change * left / (1 - left)
        return change + rest, abs(rest) + abs(values[GENERAL - 1] - values[GENERAL - 2]) / 2

    @property
    def _is_settled(self) -> bool:
        """Only a force on a point or a line makes a displacement or an energy diverge.

        There, and not at a corner, the worst cell keeps its error in energy as it is halved.
        """
        if self.is_local or not any(
            x.kind in (Kind.PIN, Kind.LOAD) for x in self._exposure.features
        ):
            return abs(self.rates[-1]) <= _SETTLED
        if self._exposure.under_force is not None:
            return len(self.values) > GENERAL and abs(self.rates[-1]) <= _ROUND_OFF
        before, last = (x.max() for x in self._energies[-2:])
        is_first = len(self.values) == GENERAL
        is_abating = is_first and last < _UNABATED * before and abs(self.rates[-1]) <= _SETTLED
        return is_abating or abs(self.rates[-1]) <= _SETTLED_OVERALL

    @cached_property
    def _is_rough(self) -> bool:
        """Whether it grows at a corner that only coarse cells give to a smooth outline."""
        if not self.is_local or self._is_settled or self.site.is_sharp:
            return False
        is_wild = bool(abs(self.rates[-1]) > _WILD) and self._is_halved
        return bool(self.site.near(Kind.ROUGH, *[Kind.KINK] * is_wild))

    @cached_property
    def _is_artefact(self) -> bool:
        """Whether it grows only for a weak cause that the true part lacks.

        Then the cells need be no smaller than it takes to resolve the facets there.
        """
        if not self.is_local or self._is_settled or self._is_rough or self.site.is_sharp:
            return False
        return bool(self.site.near(Kind.KINK) or self.site.is_mirrored_field) and self._is_halved

    @cached_property
    def _is_halved(self) -> bool:
        """Whether the finest cells at the site are half as long as the shortest of its own."""
        own, finest = (
            np.linalg.norm(edge_spans(x)[cells_around(x, self.site.point)[:4]], axis=2)
            for x in (self.meshes[0], self.meshes[-1])
        )
        return bool(finest.mean() <= own.min(axis=1).mean() / 2)

    def _unresolved_field(self, level: int) -> float:
        """Return the cells' length in correlation lengths, if too long where the peak may be."""
        if not self.is_local:
            return 0.0
        warm = self.surveys[level].hot_spots[self.name].warm
        ratios = field_ratios(self.meshes[level], self.setting)[warm]
        if not ratios.any():
            return 0.0
        typical = np.average(ratios, weights=ratios**self.setting.dimension)
        return typical if typical > RESOLVED else 0.0


def unbounded(value: float, change: float) -> Estimate:
    """Of an output with no limit, only one that is positive and rises is known not to fall."""
    return Estimate(change, 0 if value > 0 and change > 0 else -np.inf, np.inf)
