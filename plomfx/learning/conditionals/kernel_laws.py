"""Fitting the kernel conditional of the learned set, for all outputs at once (overview 7.1)."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from plomfx.columns import is_logarithmic
from plomfx.learning.conditionals.learned_set import KernelSettings
from plomfx.learning.conditionals.table_laws import Member, TableLaws, at_least_one
from plomfx.learning.supports import Support
from plomfx.surrogates import (
    SEPARATE_OUTPUTS,
    Features,
    KernelConditional,
    LearnedClasses,
    LearnedKernel,
    LearnedScatter,
    Neighbours,
    NormalSums,
    OutputLaw,
    Values,
    find_atoms,
    held_out_bandwidths,
)

#: A table keeps so many of its latest fits, since each has copies of learned columns.
_KEPT = 8
#: In choosing bandwidths and counting rows, one with a gap in its inputs counts this much.
_GAPPY_WEIGHT = 0.05


@dataclass(frozen=True)
class KernelLaws:
    """As published, only columns that are declared positive are smoothed in their logarithm.

    Otherwise the laws keep the table's scales, bounds, whole numbers and point masses, and held-out
    real rows choose the bandwidths.
    """

    kernel: LearnedKernel
    members: list[Member]
    #: s, or NaN if held-out rows chose one for each column.
    bandwidth: float

    @classmethod
    def of(
        cls, table: TableLaws, inputs: np.ndarray, outputs: np.ndarray, settings: KernelSettings
    ) -> "KernelLaws":
        kept, key = table.kernel_laws, (inputs.tobytes(), outputs.tobytes(), settings)
        if key not in kept:
            real = table.known_outputs(inputs, outputs)
            atoms = [
                _atoms(table, k, x[~np.isnan(x)]) for k, x in zip(outputs, real.T, strict=True)
            ]
            kernel, bandwidth = _kernel(table, inputs, outputs, real, atoms, settings)
            kept[key] = cls(kernel, _members(table, outputs, kernel, atoms), bandwidth)
            if len(kept) > _KEPT:
                del kept[next(iter(kept))]
        return kept[key]


def _atoms(table: TableLaws, k: int, values: np.ndarray) -> np.ndarray:
    declared = table.declared.get(k)
    if (declared and declared.levels) or not np.ptp(values):
        return np.unique(values)
    if table.is_published or declared == Support():
        return np.empty(0)
    return find_atoms(values, bool(table.supports.levels[k]))


def _kernel(
    table: TableLaws,
    inputs: np.ndarray,
    outputs: np.ndarray,
    real: np.ndarray,
    atoms: list[np.ndarray],
    settings: KernelSettings,
) -> tuple[LearnedKernel, float]:
    assert table.learned_set
    rows, learned = table.rows(inputs), table.learned_set.rows(settings.learned_rows)
    learned_inputs, learned = at_least_one(learned[:, inputs]), learned.take(outputs, axis=1)
    real_scattered, scattered = _without(real, atoms), _without(learned, atoms)
    if table.is_published:
        logged = table.dataset.logarithmic
        is_logged, own = logged[outputs], logged[inputs] if len(inputs) else None
        features = dataclasses.replace(Features.fit(rows.inputs, {}, own), axes=None)
    else:
        features = Features.fit(rows.inputs, rows.factors)
        is_logged = np.array([is_logarithmic(x) for x in real_scattered.T])
        if len(outputs) > SEPARATE_OUTPUTS:
            is_logged = (np.fmin.reduce(real_scattered) > 0) & (is_logged.mean() > 0.5)
    for values in (real_scattered, scattered):
        positive = values[:, is_logged]
        values[:, is_logged] = np.log(np.where(positive > 0, positive, np.nan))

    (filled, shares), (real_filled, real_shares) = _filled(scattered), _filled(real_scattered)
    learned_features = features(learned_inputs)
    bandwidth = settings.bandwidth or KernelConditional.silverman(learned_features)
    conditional = KernelConditional.of(learned_features, filled, bandwidth)
    bandwidths, widths = conditional.bandwidths, conditional.widths / np.sqrt(shares)
    spreads = real_filled.std(axis=0) / np.sqrt(real_shares)
    weights = np.where(rows.has_gaps, _GAPPY_WEIGHT, 1)
    nearby = Neighbours.of(rows.encoded(features), np.arange(len(rows)), weights, table.groups)
    if not (table.is_published or settings.bandwidth):
        bandwidths, ratios = held_out_bandwidths(nearby, real, real_scattered)
        widths, bandwidth = ratios * spreads, np.nan
    conditional = dataclasses.replace(conditional, bandwidths=bandwidths, widths=widths)
    kernel = LearnedKernel(
        features,
        conditional,
        is_logged,
        learned,
        NormalSums(np.ascontiguousarray(scattered.T), conditional.widths),
        dataclasses.replace(nearby, bandwidths=bandwidths),
        real,
        real_scattered,
        spreads,
        widens=not table.is_published,
    )
    return kernel, bandwidth


def _members(
    table: TableLaws, outputs: np.ndarray, kernel: LearnedKernel, atoms: list[np.ndarray]
) -> list[Member]:
    """Outputs that have the same point masses, and mixtures of about one size, share a law."""
    alike, members = defaultdict(list), []
    for place, own in enumerate(atoms):
        alike[tuple(own)].append(place)
    for key, places in alike.items():
        for k in kernel.sums.similar(np.array(places)):
            own, supports = np.array(key), table.supports.take(outputs[k])
            values = Values(supports.low, supports.high, supports.step > 0)
            if len(own) and not table.is_published:
                values = values.stopped_by(own, kernel.real_outputs[:, k])
            used = np.flatnonzero(~np.isnan(kernel.real_outputs[:, k]).all(axis=1))
            classes = LearnedClasses(kernel, k, own) if len(own) else None
            law = OutputLaw(used, used, values, own, classes, LearnedScatter(kernel, k))
            members.append((outputs[k], law))
    return members


def _without(values: np.ndarray, atoms: list[np.ndarray]) -> np.ndarray:
    """Return a copy with NaN for each column's point masses."""
    values = values.copy()
    for column, own in zip(values.T, atoms, strict=True):
        if len(own):
            column[np.isin(column, own)] = np.nan
    return values


def _filled(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns with their means for NaN, and the share of each that was known."""
    is_known = ~np.isnan(values)
    counts = np.maximum(is_known.sum(axis=0), 1)
    filled = values if is_known.all() else np.where(is_known, values, np.nansum(values, 0) / counts)
    return filled, counts / len(values)
