"""The whole law of a table's output given its inputs."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from plomfx.surrogates.tables.atoms import Classes, Repeats, find_atoms
from plomfx.surrogates.tables.continuous import Blend, Continuous, FewValues, Learn
from plomfx.surrogates.tables.counts import Counts
from plomfx.surrogates.tables.held_out import HeldOut
from plomfx.surrogates.tables.law import Law
from plomfx.surrogates.tables.learned_kernel import LearnedClasses
from plomfx.surrogates.tables.location_scale import LocationScale
from plomfx.surrogates.tables.rows import TableRows
from plomfx.surrogates.tables.surface import Surface

#: With this many groups, those held out give the whole law in a new group.
_MANY_GROUPS = 25
_LEAST_VALUES = 5
#: An entry that some rows have on a bound is on it within this share of its range.
_RESTING = 1e-3


@dataclass(frozen=True)
class Values:
    """What is known of the values of one output, or of each of several."""

    low: np.ndarray
    high: np.ndarray
    is_whole: np.ndarray
    #: Whether it has few levels in the rows, and whether it can have no others.
    has_levels: bool = False
    only_levels: bool = False
    #: Whether it is whole even where it follows exactly from a few levels of the inputs.
    stays_whole: bool = False
    may_have_atoms: bool = True
    #: If given, what passes a bound or comes this near rests on it, as a pulse does on 0.
    resting_distances: np.ndarray | None = None

    @classmethod
    def of_entries(
        cls, real: np.ndarray, low: np.ndarray, high: np.ndarray, is_whole: np.ndarray
    ) -> "Values":
        """Return what some (rows, entries) arrays show: which entries are fixed, and which rest."""
        spans = np.ptp(real, axis=0)
        low, high = np.where(spans == 0, real[0], [low, high])
        near = _RESTING * spans * ((real == low) | (real == high)).any(axis=0)
        return cls(low, high, is_whole, resting_distances=near if near.any() else None)

    def valid(self, drawn: np.ndarray) -> np.ndarray:
        """Return the nearest values to some (..., outputs) draws that it allows, in their place."""
        np.rint(drawn, out=drawn, where=self.is_whole)
        if (near := self.resting_distances) is not None:
            np.copyto(drawn, self.low, where=drawn < self.low + near)
            np.copyto(drawn, self.high, where=drawn > self.high - near)
        return drawn.clip(self.low, self.high, out=drawn)

    def stopped_by(self, atoms: np.ndarray, outputs: np.ndarray) -> "Values":
        """Rows pile up at an end of their range only where something stops them there."""
        others = np.where(np.isin(outputs, atoms), np.nan, outputs)
        low = np.where(atoms[0] < np.fmin.reduce(others), atoms[0], self.low)
        high = np.where(atoms[-1] > np.fmax.reduce(others), atoms[-1], self.high)
        return dataclasses.replace(self, low=low, high=high)


@dataclass(frozen=True)
class OutputLaw:
    """Point masses with their probabilities, and a continuous law for the other rows."""

    #: The positions of the rows that it was fitted to, and of those of the continuous law.
    used: np.ndarray
    scattered: np.ndarray
    values: Values
    atoms: np.ndarray
    classes: Classes | LearnedClasses | None
    #: The continuous law, and what makes the one for points in a new group, if that differs.
    continuous: Continuous
    make_for_new_groups: Callable[[], Continuous] | None = None
    repeats: Repeats | None = None

    @classmethod
    def fit(
        cls,
        rows: TableRows,
        output: np.ndarray,
        values: Values,
        method: str,
        learn: Learn | None,
    ) -> "OutputLaw":
        """Fit one output, which may have gaps."""
        used = np.flatnonzero(~np.isnan(output))
        may_count = method == "auto" and values.is_whole.all() and not values.only_levels
        complete = used[~rows.has_gaps[used]]
        may_count &= values.low.item() == 0 and len(complete) >= 0.6 * len(used)
        if may_count and (counts := Counts.find(rows.take(complete), output[complete])):
            return cls(used, complete, values, np.empty(0), None, counts)
        atoms, surface = _real_atoms(rows.take(used), output[used], values, method)
        scattered = used[~np.isin(output[used], atoms)]
        numbers = np.where(np.isin(output, atoms), np.searchsorted(atoms, output), len(atoms))[used]
        classes = Classes.fit(rows.take(used), numbers) if numbers.any() else None
        if len(atoms):
            values = values.stopped_by(atoms, output[:, None])

        def learned(is_trial: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            assert learn
            inputs, drawn, unseen = learn(is_trial)
            return inputs[~np.isin(drawn, atoms)], drawn[~np.isin(drawn, atoms)], unseen[scattered]

        rows, output, own = rows.take(scattered), output[scattered], learn and learned
        if len(scattered) < _LEAST_VALUES or not np.ptp(output) or rows.is_one_group:
            return cls(used, scattered, values, atoms, classes, FewValues(output))
        surface = surface or Surface.fit(rows, output, method, may_log=bool(values.low >= 0))
        if not values.stays_whole and (
            len(output) < 10 or (surface.is_exact and rows.is_on_levels)
        ):
            values = dataclasses.replace(values, is_whole=np.zeros(1, bool))

        known = _blend(surface, rows.found is None, method, own)
        has_groups = rows.found is not None and 1 < rows.group_count < len(rows)
        for_new = partial(_blend_for_new_groups, known, method) if has_groups else None
        repeats = Repeats.find(rows, output) if surface.is_exact and not len(atoms) else None
        return cls(used, scattered, values, atoms, classes, known, for_new, repeats)

    def at(self, points: np.ndarray, in_new_groups: bool, low: np.ndarray, high: np.ndarray) -> Law:
        """Return the laws by point and then by output, within further (points, outputs) bounds."""
        scatter = (self._for_new_groups if in_new_groups else self.continuous).at(points)
        shares, mass_rows = np.ones((len(scatter.rows), len(self.atoms))), None
        if self.classes:
            shares, rows = self.classes.at(points, may_vanish=len(self.scattered) > 0)
            mass_rows = rows[:, None]
            rest = shares[:, len(self.atoms) :].sum(axis=1, keepdims=True)
            rows = 1 / (1 / mass_rows + rest / scatter.rows)
            scatter = dataclasses.replace(scatter, rows=rows, sampled=np.ones_like(rows))
        elif len(self.atoms):
            scatter = dataclasses.replace(scatter, rows=np.full_like(scatter.rows, len(self.used)))
        is_whole = np.broadcast_to(self.values.is_whole, low.shape).reshape(-1, 1)
        atoms = np.broadcast_to(self.atoms, (len(shares), len(self.atoms)))
        shares = shares[:, : len(self.atoms)]
        if self.repeats:
            repeated = self.repeats.at(points)[:, None]
            atoms, shares = np.nan_to_num(repeated), self.repeats.share * ~np.isnan(repeated)
        if (near := self.values.resting_distances) is not None:
            atoms = np.tile(np.column_stack([self.values.low, self.values.high]), (len(points), 1))
            ends = atoms + np.tile(near, len(points))[:, None] * [1, -1]
            ends = np.where(scatter.is_logged, np.log(ends.clip(1e-300)), ends)
            ends = np.where(is_whole, [-np.inf, np.inf], ends)
            mixture, shares = scatter.mixture.censored(ends[:, :1], ends[:, 1:])
            scatter = dataclasses.replace(scatter, mixture=mixture)
            atoms, shares = (
                np.where(np.isfinite(atoms), atoms, 0),
                np.where(shares > 1e-9, shares, 0),
            )
        if (is_constant := self.values.low == self.values.high).any():
            low, high = (np.where(is_constant, self.values.low, end) for end in (low, high))
        if (is_fixed := (low == high).reshape(-1, 1)).any():
            atoms = np.hstack([atoms, np.where(is_fixed, low.reshape(-1, 1), 0)])
            shares = np.hstack([shares * ~is_fixed, is_fixed])
        # Bounds that leave nothing of the output's own range are ignored.
        low, high = np.maximum(low, self.values.low), np.minimum(high, self.values.high)
        low, high = (
            np.where(low < high, end, own).reshape(-1, 1)
            for end, own in ((low, self.values.low), (high, self.values.high))
        )
        low, high = np.where(is_whole, np.ceil(low), low), np.where(is_whole, np.floor(high), high)
        return Law(scatter, atoms, shares, is_whole, low, high, mass_rows)

    @property
    def follows_rows(self) -> bool:
        """Whether the values of the rows near a point make up most of the law there."""
        return bool(self.classes or self.continuous.follows_rows)

    def row_weights(self, points: np.ndarray, count: int) -> np.ndarray:
        """Return the (points, count) weights of the rows, if it follows them."""
        weights = np.zeros((len(points), count))
        if self.classes:
            weights[:, self.used] = self.classes.row_weights(points)
        else:
            weights[:, self.scattered] = self.continuous.row_weights(points)
        return weights

    @cached_property
    def _for_new_groups(self) -> Continuous:
        return self.make_for_new_groups() if self.make_for_new_groups else self.continuous


def _blend(surface: Surface, whole_groups: bool, method: str, learn: Learn | None) -> Blend:
    base = LocationScale.fit(surface, HeldOut.of(surface, whole_groups))
    return Blend.fit(base, learn) if method == "auto" else Blend(base)


def _blend_for_new_groups(known: Blend, method: str) -> Blend:
    surface = known.base.surface
    if _MANY_GROUPS <= surface.rows.group_count < 0.8 * len(surface.rows):
        return _blend(surface, True, method, None)
    return dataclasses.replace(known, base=known.base.with_caution())


def _real_atoms(
    rows: TableRows, output: np.ndarray, values: Values, method: str
) -> tuple[np.ndarray, Surface | None]:
    """Return the point masses, and the output's surface if it was fitted and has none.

    An output that follows exactly from a few levels of the inputs repeats only because they do.
    """
    if values.only_levels or not np.ptp(output):
        return np.unique(output), None
    atoms = find_atoms(output, values.has_levels) if values.may_have_atoms else np.empty(0)
    if len(atoms) and set(output) != {0, 1} and rows.is_on_levels and len(output) >= _LEAST_VALUES:
        surface = Surface.fit(rows, output, method, may_log=bool(values.low >= 0))
        if surface.is_exact:
            return np.empty(0), surface
    return atoms, None
