"""The concentration d² of the published sampler (7.28), and its curve against m (theorem 2)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from plomfx.learning.published.chains import Chains
from plomfx.learning.published.part import Part
from plomfx.learning.sampling.diffusion import DiffusionMap

#: A figure rests on about this many learned rows, and a point of the curve on a quarter of them.
_ROWS = 20_000
#: Unless it is asked for, the curve skips from this size to the number of rows.
_LARGEST_SIZE = 200


def figures(part: Part, rng: np.random.Generator) -> dict[str, float]:
    """Return d² after the burn-in, its standard error, and its growth in as many steps again."""
    chains, found = part.chains, part.normalization
    first, later = _concentrations(chains, _ROWS, [1, 2], rng).T
    result = _estimate(first) | {"growth": later.mean() / first.mean()}
    if found:
        result["iterations"] = len(found.history)
        result["moment_error"] = part.moment_error
    return result


def overall(parts: pd.DataFrame) -> tuple[float, float | None]:
    """Return d² of all of H and its standard error, if known, from a row for each part."""
    shares = parts["components"] / parts["components"].sum()
    errors = parts.get("standard_error")
    error = None if errors is None else float(np.linalg.norm(shares * errors))
    return float(np.average(parts["concentration"], weights=parts["components"])), error


def concentration_curve(
    parts: list[Part], sizes: Sequence[int] | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Return d² and its standard error for each size, which every part's basis takes."""
    rows = len(parts[0].free.scores)
    if sizes is None:
        spread = np.geomspace(1, min(rows, _LARGEST_SIZE), 9).round().astype(int)
        near = [len(part.components) + more for part in parts for more in (0, 1, 2)]
        own = [part.free.basis_size for part in parts]
        sizes = np.unique(np.minimum([*spread, *near, *own, rows], rows)).tolist()
    if not len(sizes) or not all(isinstance(m, int | np.integer) and 0 < m <= rows for m in sizes):
        raise ValueError(f"the sizes must be whole numbers from 1 to the {rows} rows: {sizes!r}")
    found: list[list[dict[str, float]]] = [[] for _ in sizes]
    for part in parts:
        count = max(1, *(size % rows for size in sizes))
        vectors = DiffusionMap.exact(part.free.scores, part.kernel_width, count).vectors
        for size, figures_at in zip(sizes, found, strict=True):
            chains = replace(part.free, vectors=vectors[:, :size] if size < rows else None)
            values = _concentrations(chains, _ROWS // 4, [1], rng)[:, 0]
            figures_at.append({"components": len(part.components)} | _estimate(values))
    return pd.DataFrame(
        [overall(pd.DataFrame(each)) for each in found],
        pd.Index(sizes, name="basis_size"),
        ["concentration", "standard_error"],
    )


def _concentrations(
    chains: Chains, rows: int, burn_ins: list[int], rng: np.random.Generator
) -> np.ndarray:
    count = int(np.clip(rows // len(chains.scores), 8, 200))
    return chains.concentrations(count, [each * chains.burn_in for each in burn_ins], rng)


def _estimate(values: np.ndarray) -> dict[str, float]:
    error = values.std(ddof=1) / np.sqrt(len(values))
    return {"concentration": values.mean(), "standard_error": error}
