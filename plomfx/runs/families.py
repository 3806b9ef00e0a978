"""An array of many runs, brought to entries that mean the same in each of them."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from plomfx.io import FieldMesh
from plomfx.io.names import unknown_name
from plomfx.runs.grids import TOLERANCE, Curve, on_grid, resolving, strictly_rising
from plomfx.runs.store import Arrays

#: A larger family is kept in a temporary file.
_MOST_BYTES = 2**28
#: A common grid follows the steps of at most this many runs.
_POOLED_RUNS = 200
#: To keep their peaks, it is refined up to this many points, and this many in all runs together.
_MOST_POINTS, _MOST_VALUES = 4000, 20_000_000


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    #: Real numbers with shape (runs, ...), and NaN wherever a run has no finite value.
    values: np.ndarray = field(repr=False)
    #: What the first axis of each run's array lies on, if that is known.
    abscissa: np.ndarray | None = field(default=None, repr=False)
    abscissa_name: str = ""
    mesh: FieldMesh | None = field(default=None, repr=False)
    #: Sentences on all that was done to the arrays, or that some lack.
    notes: Sequence[str] = ()


def family_of(arrays: Arrays, name: str, rows: Sequence[int] | None = None) -> Family:
    """Return an array in some rows of the table of runs, or in all.

    Curves with abscissae of their own are interpolated linearly on one grid, and never beyond
    their ends. Raise ValueError, with the cause, if the runs' entries cannot be compared.
    """
    if name not in arrays:
        raise ValueError(unknown_name("array", name, arrays))
    rows = range(arrays.run_count) if rows is None else rows
    try:
        return _family(arrays, name, rows)
    except ValueError as error:
        raise ValueError(f"{name!r} cannot be compared between runs: {error}") from None


def _family(arrays: Arrays, name: str, rows: Sequence[int]) -> Family:
    shapes = sorted({shape for shape in arrays.shapes(name, rows) if shape and all(shape)})
    if not shapes:
        raise ValueError("none of these runs has any value of it")
    layout, other = arrays.lies_on.get(name, {}), arrays.abscissae.get(name)
    mesh, notes, shape = arrays.mesh(name, rows), list[str](), shapes[-1]
    abscissa = np.array(layout["values"]) if "values" in layout else None
    each: Iterable[np.ndarray | None] = _each(arrays, name, rows)
    if arrays.is_complex(name):
        notes.append(
            f"Of the complex {name!r}, the magnitude is taken. For real and imaginary parts or a "
            "phase, return those as outputs of their own."
        )
    if _has_steps_last(arrays, name, rows):
        shapes = sorted((x[-1], *x[:-1]) for x in shapes)
        shape = shapes[-1]
        notes.append(f"The last axis of {name!r} is that of its abscissa, and is made the first.")
    if len({x[1:] for x in shapes}) > 1 or (shapes[1:] and not other and abscissa is None):
        raise ValueError(
            f"it has the shape {shapes[0]} in one run and {shapes[-1]} in another"
            + ("" if other or mesh else ". Name its abscissa, and it is put on one grid")
        )
    if other is not None:
        if other not in arrays:
            raise ValueError(f"for its abscissa, {unknown_name('array', other, arrays)}")
        if not layout:
            notes.append(f"The abscissa of {name!r} is taken to be {other!r}, which no run alters.")
        abscissa = _first(arrays.each(other, rows))
        if not (arrays.is_constant(other, rows) and {x[:1] for x in shapes} == {abscissa.shape}):
            abscissa = _common_grid(arrays, name, other, rows, notes)
            curves = _curves(arrays, name, other, rows)
            each = (on_grid(abscissa, x) if isinstance(x, tuple) else None for x in curves)
    elif abscissa is not None:
        if shape[0] > len(abscissa) or (shape[0] < len(abscissa) and not shapes[1:]):
            raise ValueError(f"it has {shape[0]:,} rows, and its abscissa has {len(abscissa):,}")
        abscissa = abscissa[: shape[0]]
    elif mesh:
        mesh.has_on_cells(shape[0])
    shape = shape if abscissa is None else (len(abscissa), *shape[1:])
    values = _stacked(each, (len(rows), *shape))
    return Family(name, values, _real(abscissa), other or layout.get("name", ""), mesh, notes)


def _has_steps_last(arrays: Arrays, name: str, rows: Sequence[int]) -> bool:
    """Tell whether only its last axis fits its abscissa, as in the result of ``solve_ivp``."""
    steps: list[tuple[int, ...] | None]
    steps = [(len(arrays.lies_on.get(name, {}).get("values", ())),)] * len(rows)
    if (other := arrays.abscissae.get(name)) in arrays:
        steps = arrays.shapes(str(other), rows)
    pairs = [(x, y) for x, y in zip(steps, arrays.shapes(name, rows), strict=True) if x and y]
    return all(x == y[-1:] for x, y in pairs) and any(x != y[:1] for x, y in pairs)


def _each(arrays: Arrays, name: str, rows: Sequence[int]) -> Iterator[np.ndarray | None]:
    """Yield each run's real values, with a row for each step."""
    axis = -1 if _has_steps_last(arrays, name, rows) else 0
    for array in map(_real, arrays.each(name, rows)):
        yield array if array is None else np.moveaxis(array, axis, 0)


def _stacked(each: Iterable[np.ndarray | None], shape: tuple[int, ...]) -> np.ndarray:
    """A run that ends early on given values has NaN from there on."""
    if 8 * math.prod(shape) > _MOST_BYTES:
        with tempfile.TemporaryFile() as file:
            values: np.ndarray = np.memmap(file, float, "w+", shape=shape)
    else:
        values = np.empty(shape)
    for row, array in zip(values, each, strict=True):
        row[:] = np.nan
        if array is not None and array.size:
            row[: len(array)] = array
    return values


def _first(each: Iterable[np.ndarray | None]) -> np.ndarray:
    return next((x for x in each if x is not None), np.empty(0))


def _real(array: np.ndarray | None) -> np.ndarray | None:
    if array is None:
        return None
    values = (np.abs(array) if array.dtype.kind == "c" else array).astype(float)
    return np.where(np.isfinite(values), values, np.nan)


def _curves(
    arrays: Arrays, name: str, other: str, rows: Sequence[int]
) -> Iterator[Curve | str | None]:
    """Yield each run's rising abscissa and its values, or why it has none, or None."""
    for x, y in zip(map(_real, arrays.each(other, rows)), _each(arrays, name, rows), strict=True):
        if y is None or not y.size:
            yield None
        elif x is None or x.shape != y.shape[:1] or np.isnan(x).all():
            yield f"{other!r} does not have one number for each of its rows"
        else:
            x, y = x[~np.isnan(x)], y[~np.isnan(x)]
            x, y = (x, y) if x[0] <= x[-1] else (x[::-1], y[::-1])
            turns = f"{other!r} both rises and falls, so a value of it does not tell one point"
            yield (strictly_rising(x), y) if (np.diff(x) >= 0).all() else turns


def _common_grid(
    arrays: Arrays, name: str, other: str, rows: Sequence[int], notes: list[str]
) -> np.ndarray:
    """Return the runs' own steps if they share them, or else points that resolve what they do."""
    pooled, ends, faults, longest = [], list[np.ndarray](), Counter[str](), 0
    for curve in _curves(arrays, name, other, rows):
        if curve is None:
            continue
        if isinstance(curve, str):
            faults[curve] += 1
            continue
        if len(ends) % (1 + len(rows) // _POOLED_RUNS) == 0:
            pooled.append(curve[0])
        ends.append(curve[0][[0, -1]])
        longest = max(longest, len(curve[0]))
    if faults.total() >= len(ends):
        cause, count = faults.most_common(1)[0]
        raise ValueError(f"in {count:,} of them, {cause}")
    notes += (f"For {name!r}, {n:,} of the runs cannot be used: {x}." for x, n in faults.items())
    steps = np.sort(np.concatenate([*pooled, [np.min(ends), np.max(ends)]]))
    grid = np.unique(steps)
    is_shared = len(grid) <= longest
    if len(grid) > 2 * longest:
        grid = np.unique(steps[np.linspace(0, len(steps) - 1, 2 * longest).astype(int)])
    most = max(3 * longest, min(_MOST_POINTS, _MOST_VALUES // len(rows)))
    finer, error = resolving(
        grid, lambda: (x for x in _curves(arrays, name, other, rows) if isinstance(x, tuple)), most
    )
    if not is_shared or len(finer) > len(grid) or error > TOLERANCE:
        notes.append(
            f"Each run has its own steps of {other!r}, so linear interpolation puts {name!r} on "
            f"{len(finer):,} common ones."
        )
    if error > TOLERANCE:
        notes.append(
            f"A grid of at most {most:,} points cannot keep all that the runs of {name!r} resolve: "
            f"a peak may lose up to {100 * error:.0f} % of its curve's range. Return a peak as an "
            "output of its own."
        )
    return finer
