"""The published model of one independent group of H's components, or of all (7.2.1, 7.2.3)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from plomfx.learning.published import multipliers
from plomfx.learning.published.chains import BURN_IN, DAMPING, STEP, Chains, kernel_deviation
from plomfx.learning.published.normalization import KINDS, Normalization
from plomfx.learning.published.settings import NORMALIZE_TOLERANCE, normalization_kind
from plomfx.learning.sampling.diffusion import JUMP, DiffusionMap, least_jump_width
from plomfx.priors.multipliers import UnreachableTarget
from plomfx.surrogates import silverman_bandwidth

#: The spectrum goes on for this many eigenvalues after the basis.
_BEYOND = 10
#: The matrices of each chain, if only their spacing is given.
_DRAWS = 10
#: The search brings each moment's miss, and the typical standard error, to this share of the
#: tolerance. Small tables get further chains for that, which hold up to so many numbers.
_AIM, _AFFORDABLE_VALUES = 0.25, 50_000
#: Eigenvalues that are closer than this cannot be told apart.
_ROUND_OFF = 1e-13


@dataclass(frozen=True)
class Part:
    #: The positions of its components in H.
    components: np.ndarray
    #: The chains without normalization.
    free: Chains
    #: ε_DM.
    kernel_width: float
    #: The leading κ.
    spectrum: np.ndarray
    #: One of ``KINDS``, and its multipliers.
    kind: str | None = None
    normalization: multipliers.Multipliers | None = None

    @classmethod
    def fit(
        cls,
        scores: np.ndarray,
        components: np.ndarray,
        settings: Mapping[str, Any],
        rng: np.random.Generator,
    ) -> "Part":
        """``scores`` are all of η_d, and ``settings`` the parameters of :class:`plomfx.PLoM`."""
        scores = np.ascontiguousarray(scores[:, components])
        rows, dimension = scores.shape
        size, kind = settings["basis_size"] or dimension + 1, normalization_kind(settings)
        if size > rows:
            raise ValueError(f"basis_size must lie between 1 and the {rows} rows: {size}")
        if kind and size == 1:
            raise ValueError(
                "with basis_size 1 a matrix is a single point, so it cannot be normalized"
            )
        bandwidth = float(settings["bandwidth"] or silverman_bandwidth(rows, dimension))
        width = kernel_deviation(bandwidth, rows)
        step = float(settings["step"] or STEP * width)
        if step >= 2 * width:
            raise ValueError(f"the chains diverge unless step is below 2 ŝ = {2 * width:.4g}")
        kernel_width = settings["kernel_width"] or least_jump_width(
            scores, settings["jump"] or JUMP
        )
        count = max(size % rows, dimension + 1) + _BEYOND
        diffusion = DiffusionMap.exact(scores, float(kernel_width), min(count, rows))
        if size < rows:
            _check_spectrum(diffusion, min(size, dimension + 1))
        vectors = np.ascontiguousarray(diffusion.vectors[:, :size]) if size < rows else None
        burn_in = int(settings["burn_in"] or BURN_IN)
        spacing = int(settings["spacing"] or burn_in)
        draws = int(settings["draws"] or (_DRAWS if settings["spacing"] else 1))
        damping = float(settings["damping"] or DAMPING)
        chains = Chains(scores, bandwidth, vectors, damping, step, burn_in, spacing, draws)
        part = cls(components, chains, diffusion.kernel_width, diffusion.eigenvalues, kind)
        if kind is None:
            return part
        return part._normalized(settings["normalize_tolerance"] or NORMALIZE_TOLERANCE, rng)

    def _normalized(self, tolerance: float, rng: np.random.Generator) -> "Part":
        most = max(multipliers.MOST_CHAINS, _AFFORDABLE_VALUES // self.free.scores.size)
        solve = partial(multipliers.solve, self.free, self._constraint, rng, most_chains=most)
        found = solve(_AIM * tolerance)
        is_noisy = replace(self, normalization=found).moment_error > tolerance
        if is_noisy and found.converged and found.history["chains"].max() < most:
            closer = solve(_AIM * tolerance / 2, start=found.values)
            history = multipliers.history_table(np.vstack([found.history, closer.history]))
            found = replace(closer, history=history) if closer.converged else found
        if not (error := np.abs(found.means - self._constraint.targets).max()) <= tolerance:
            raise UnreachableTarget(
                f"cannot hold {KINDS[self._constraint.kind]} of {len(self.components)} components "
                f"with {self.free.basis_size} diffusion vectors: after {len(found.history)} "
                f"iterations, a moment is still {error:.3g} off, and the tolerance is "
                f"{tolerance:g}. Raise normalize_tolerance to accept that, or take a larger "
                "basis_size or a smaller bandwidth"
            )
        return replace(self, normalization=replace(found, converged=True))

    @property
    def moment_error(self) -> float:
        """The most by which a normalized moment is off: its miss plus two standard errors."""
        found = self.normalization
        assert found
        return float(
            (abs(found.means - self._constraint.targets) + 2 * found.standard_errors).max()
        )

    def notices(self, settings: Mapping[str, Any]) -> list[str]:
        """Say where the part falls short of its ``settings``."""
        sentences, size = [], self.free.basis_size
        tolerance = settings["normalize_tolerance"] or NORMALIZE_TOLERANCE
        if self.normalization and self.moment_error > tolerance:
            sentences.append(
                f"The normalization holds the moments only to {self.moment_error:.2g}, and not to "
                f"the tolerance of {tolerance:g}, for the sampling error of its chains."
            )
        if self.free.vectors is not None and (known := np.sum(self.spectrum > _ROUND_OFF)) < size:
            sentences.append(
                f"Round-off decides the diffusion vectors after the first {known} of {size}. "
                "Take a smaller basis_size or kernel_width."
            )
        return sentences

    @cached_property
    def chains(self) -> Chains:
        """The chains that give the learned matrices."""
        if self.normalization is None:
            return self.free
        return multipliers.tilt(self.free, self._constraint, self.normalization.values)

    @property
    def settings(self) -> dict[str, Any]:
        """The numbers in use, by the names of :class:`plomfx.PLoM`."""
        chains = self.free
        return {
            "components": len(self.components),
            "bandwidth": chains.bandwidth,
            "kernel_width": self.kernel_width,
            "jump": self.jump,
            "basis_size": chains.basis_size,
            "damping": chains.damping,
            "step": chains.step,
            "burn_in": chains.burn_in,
            "spacing": chains.spacing,
            "draws": chains.draws,
        }

    @property
    def jump(self) -> float:
        """κ_{ν+2} / κ_{ν+1}, which is 0 if there are only ν + 1 rows."""
        last, following = np.append(self.spectrum, 0)[len(self.components) :][:2]
        return float(max(following, 0) / last)

    @property
    def _constraint(self) -> Normalization:
        assert self.kind
        return Normalization(self.kind, len(self.components), self.free.width)


def _check_spectrum(diffusion: DiffusionMap, size: int) -> None:
    """Refuse a kernel width at which round-off would decide the first ``size`` vectors."""
    last, following = diffusion.eigenvalues[size - 1 : size + 1]
    if size > 1 and (last < _ROUND_OFF or following > 1 - _ROUND_OFF):
        kind, value = ("wide", 0) if last < _ROUND_OFF else ("narrow", 1)
        raise ValueError(
            f"a kernel_width of {diffusion.kernel_width:.3g} is too {kind} to give a basis: its "
            f"eigenvalues are {value} but for round-off"
        )
