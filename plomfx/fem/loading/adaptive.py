"""Adaptive integration of a load that jumps, kinks or peaks within facets or cells.

Each entity is the image of a unit cube, some of whose corners may coincide. Its position is
quadratic along each side of that, so a part of the cube has a net of Bézier points, which lie
around it. Bounds of the load around the net show what sample points would miss.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import basix
import numpy as np

from plomfx.fem.loading.quadrature import Rule, entity_shapes, measures, misfit_of

#: The error of the forces, as a share of ∫ |load|.
ACCURACY = 1e-3
#: A load is rough where a parabola misses it by this share of its size there, or where its bounds
#: are this many times further apart than its values.
_MISFIT, _SLACK = 3e-3, 8
#: The number of points of a lattice, and its steps. With a prime number, no two points are level
#: along any side, so a jump that follows the lines of a mesh is placed as finely as any other.
_LATTICES = {1: (251, [1]), 2: (251, [1, 104]), 3: (701, [1, 215, 660])}
#: Four times the lattice's root-mean-square error, for a unit jump across a unit cube.
_LATTICE_ERRORS = {1: 0.005, 2: 0.02, 3: 0.025}
#: Beyond so many rough parts, or so many halvings, a load is refused.
MOST_PARTS, _MOST_ROUNDS = 60_000, 30
_CHUNK = 256
_HALVES = np.array([[[4, 0, 0], [2, 2, 0], [1, 2, 1]], [[1, 2, 1], [0, 2, 2], [0, 0, 4]]]) / 4


class VaryingLoad(NamedTuple):
    #: Takes (..., dimension) points to (..., components) values.
    at: Callable[[np.ndarray], np.ndarray]
    #: Takes the (boxes, dimension) low and high corners of boxes to how far the values within each
    #: can be apart, and to whether they may jump or kink there. A load without it is smooth.
    spread: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None


def boxes_around(nets: np.ndarray) -> np.ndarray:
    """Return the (2, parts, dimension) low and high corners."""
    nets = np.ascontiguousarray(nets.transpose(1, 0, 2))
    low, high = nets.min(axis=0), nets.max(axis=0)
    # A jump on the border of a part is none within it, even after round-off.
    inset = np.minimum(1e-12 * np.maximum(-low, high).max(initial=0), (high - low) / 2)
    return np.array([low + inset, high - inset])


def roughness(
    load: VaryingLoad, boxes: np.ndarray, values: np.ndarray, misfit: np.ndarray
) -> np.ndarray:
    """Return the load's spread in each part for which a Gauss rule is not enough, and else 0.

    Args:
        boxes: The parts' ``boxes_around``.
        values: The load at the points of a rule that has this ``misfit``.
    """
    if load.spread is None:
        return np.zeros(len(values))
    spreads, is_broken = load.spread(*boxes)
    flat = np.ascontiguousarray(values.transpose(1, 2, 0))
    sizes, seen = np.abs(flat).max(axis=(0, 1)), np.ptp(flat, axis=0).max(axis=0)
    is_rough = is_broken | (spreads > _SLACK * seen + ACCURACY / 10 * sizes)
    misses = np.abs(misfit @ flat.reshape(len(flat), -1)).reshape(flat.shape).max(axis=(0, 1))
    return np.where(is_rough | (misses > _MISFIT * sizes), spreads, 0)


class _Cube(NamedTuple):
    """Rules on the unit cube."""

    points: np.ndarray
    weights: np.ndarray
    misfit: np.ndarray
    #: These take a net to the positions of the points, to their tangents, and to the lattice.
    shapes: np.ndarray
    slopes: np.ndarray
    lattice: np.ndarray
    #: Takes values on the lattice to those of the nearest polynomial at the points.
    fit: np.ndarray


class _Parts(NamedTuple):
    """Each array has an item for each part."""

    #: Its entity, and its low corner and its sides in that one's cube.
    entities: np.ndarray
    origins: np.ndarray
    sides: np.ndarray
    nets: np.ndarray

    def some(self, chosen: np.ndarray) -> "_Parts":
        return _Parts(*(x[chosen] for x in self))

    @classmethod
    def joined(cls, parts: "list[_Parts]") -> "_Parts":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Resolved(NamedTuple):
    """Gauss points on parts of entities, with the leading axes (parts, points)."""

    #: Their group, and each part's entity within that.
    group: int
    entities: np.ndarray
    #: N_a, the load times the size that the point stands for, and a facet's unit normal.
    shapes: np.ndarray
    amounts: np.ndarray
    normals: np.ndarray


def resolved(
    load: VaryingLoad, groups: Sequence[tuple[Rule, np.ndarray, np.ndarray]], elsewhere: float
) -> Iterator[Resolved]:
    """Halve some entities until the load's integral is known to ``ACCURACY``.

    Args:
        groups: Each has a rule, the nets of its entities, and a factor on the load in each.
        elsewhere: ∫ |load| outside them.

    Raises:
        ValueError: If that takes too many parts.
    """
    rules, nets, densities = zip(*groups, strict=True)
    starts, cube = np.cumsum([0, *map(len, nets)]), _cube(rules[0].slopes.shape[1])
    factors = np.concatenate(densities)
    parts, is_rough = _refined(load, cube, np.concatenate(nets), factors, elsewhere)
    numbers = np.searchsorted(starts, parts.entities, "right") - 1
    for group, on_lattice in itertools.product(range(len(rules)), (True, False)):
        chosen = np.flatnonzero((numbers == group) & (is_rough == on_lattice))
        for start in range(0, len(chosen), _CHUNK):
            own = parts.some(chosen[start : start + _CHUNK])
            values = load.at((cube.lattice if on_lattice else cube.shapes) @ own.nets)
            weights, normals = _weights(cube, own, factors)
            amounts = weights[..., None] * (cube.fit @ values if on_lattice else values)
            places = own.origins[:, None] + own.sides[:, None] * cube.points
            shapes = _shapes(rules[group].entity, places.reshape(weights.size, -1))
            shapes = shapes.reshape(*weights.shape, -1)
            yield Resolved(group, own.entities - starts[group], shapes, amounts, normals)


def _refined(
    load: VaryingLoad, cube: _Cube, nets: np.ndarray, densities: np.ndarray, elsewhere: float
) -> tuple[_Parts, np.ndarray]:
    """Return the parts that have any load, and whether each needs the lattice."""
    dimension = cube.points.shape[1]
    corners = np.zeros((len(nets), dimension))
    parts = _Parts(np.arange(len(nets)), corners, corners + 1, nets)
    totals, doubts = _surveyed(load, cube, parts, densities)
    for rounds in range(_MOST_ROUNDS + 1):
        # Bounds that are not finite, as where the load divides by zero, are doubted only so long.
        is_open = doubts[:, 1] > 0
        is_open &= rounds < 12 and is_open.sum() < 1000
        errors = _LATTICE_ERRORS[dimension] * doubts[:, 0]
        allowed = ACCURACY * (elsewhere + totals.sum())
        if errors @ errors <= allowed**2 and not is_open.any():
            break
        order = np.argsort(errors, kind="stable")
        is_split = is_open.copy()
        is_split[order] |= np.cumsum(errors[order] ** 2) > max(allowed**2 / 2, errors @ errors / 5)
        if rounds == _MOST_ROUNDS or np.count_nonzero(errors) > MOST_PARTS + len(nets):
            where = ", ".join(f"{x:.4g}" for x in parts.nets[errors.argmax()].mean(axis=0))
            raise ValueError(
                f"it cannot be integrated to {100 * ACCURACY:g} %, since it is too narrow or too "
                f"rough near ({where}); spread it wider, or give it a place of its own"
            )
        halves = _halved(parts.some(is_split))
        found = _surveyed(load, cube, halves, densities)
        parts = _Parts.joined([parts.some(~is_split), halves])
        totals, doubts = (
            np.concatenate([old[~is_split], new])
            for old, new in zip((totals, doubts), found, strict=True)
        )
    is_rough = doubts[:, 0] > allowed / (10 * len(totals))
    is_loaded = is_rough | (totals > 0)
    return parts.some(is_loaded), is_rough[is_loaded]


def _surveyed(
    load: VaryingLoad, cube: _Cube, parts: _Parts, densities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each part's ∫ |load|, and rows of its size times its spread and if that is a guess."""
    totals, doubts = np.zeros(len(parts.nets)), np.zeros((len(parts.nets), 2))
    for start in range(0, len(totals), 16 * _CHUNK):
        own = parts.some(rows := np.arange(start, min(start + 16 * _CHUNK, len(totals))))
        weights, values = _weights(cube, own, densities)[0], load.at(cube.shapes @ own.nets)
        sizes = np.sqrt(np.vecdot(values, values))
        spreads = roughness(load, boxes_around(own.nets), values, cube.misfit)
        is_open = ~np.isfinite(spreads)
        spreads = np.where(is_open, 10 * sizes.max(axis=1), spreads)
        totals[rows] = np.vecdot(weights, sizes)
        doubts[rows] = np.column_stack([spreads * weights.sum(axis=1), is_open])
    return totals, doubts


def _weights(cube: _Cube, parts: _Parts, densities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tangents = cube.slopes @ (parts.nets - parts.nets[:, :1])
    sizes, normals = measures(tangents.reshape(len(tangents), *cube.points.shape, -1))
    return sizes * cube.weights * densities[parts.entities, None], normals


def _halved(parts: _Parts) -> _Parts:
    """Halve each part along those of its sides that are not much shorter than its longest."""
    count, dimension = parts.sides.shape
    grids = parts.nets.reshape(count, *[3] * dimension, -1)
    chords = [grids.take(2, axis) - grids.take(0, axis) for axis in range(1, dimension + 1)]
    lengths = np.array([np.vecdot(x, x).reshape(count, -1).max(axis=1) for x in chords])
    wanted = (lengths >= lengths.max(axis=0) / 3).T
    for axis in range(dimension):
        own, step = parts.some(wanted[:, axis]), np.eye(dimension)[axis] / 2
        halves = [parts.some(~wanted[:, axis])]
        for k, half in enumerate(_HALVES):
            matrix = functools.reduce(
                np.kron, [half if x == axis else np.eye(3) for x in range(dimension)]
            )
            origins = own.origins + k * step * own.sides
            halves.append(_Parts(own.entities, origins, own.sides * (1 - step), matrix @ own.nets))
        parts = _Parts.joined(halves)
        wanted = np.vstack([wanted[~wanted[:, axis]], *[wanted[wanted[:, axis]]] * 2])
    return parts


@functools.cache
def _cube(dimension: int) -> _Cube:
    line, weights = np.polynomial.legendre.leggauss(3 if dimension == 3 else 4)
    points, weights = _grid(line / 2 + 0.5, dimension), _grid(weights / 2, dimension).prod(axis=1)
    count, steps = _LATTICES[dimension]
    lattice = _bernstein((np.outer(np.arange(count), steps) % count + 0.5) / count)
    slopes = np.stack([_bernstein(points, axis) for axis in range(dimension)], axis=1)
    shapes, slopes = _bernstein(points), slopes.reshape(-1, 3**dimension)
    fit = shapes @ np.linalg.pinv(lattice)
    return _Cube(points, weights, misfit_of(points), shapes, slopes, lattice, fit)


@functools.cache
def net_matrix(kind: str, dimension: int, entity: int) -> np.ndarray:
    """Return the matrix that takes the positions of an entity's nodes to its net."""
    points = _cube(dimension).points
    return np.linalg.lstsq(_bernstein(points), _shapes((kind, dimension, entity), points))[0]


def _shapes(entity: tuple[str, int, int], points: np.ndarray) -> np.ndarray:
    """Return N_a at points of an entity's cube."""
    shape, shapes = entity_shapes(*entity)
    places = points.copy()
    # Each of these shrinks some axes to nothing at the far end of another.
    for along, shrunk in _COLLAPSES.get(shape, ()):
        places[:, shrunk] *= 1 - points[:, [along]]
    return shapes(places)


_COLLAPSES = {
    basix.CellType.triangle: [(1, [0])],
    basix.CellType.prism: [(1, [0])],
    basix.CellType.pyramid: [(2, [0, 1])],
    basix.CellType.tetrahedron: [(1, [0]), (2, [0, 1])],
}


def _grid(line: np.ndarray, dimension: int) -> np.ndarray:
    return np.stack(np.meshgrid(*[line] * dimension, indexing="ij"), -1).reshape(-1, dimension)


def _bernstein(points: np.ndarray, derivative: int | None = None) -> np.ndarray:
    """Return the (points, 3^dimension) quadratic polynomials, or their slopes along an axis."""
    values = np.ones((len(points), 1))
    for axis, t in enumerate(points.T):
        own = (
            [2 * t - 2, 2 - 4 * t, 2 * t]
            if axis == derivative
            else [(1 - t) ** 2, 2 * t * (1 - t), t**2]
        )
        values = (values[:, :, None] * np.transpose(own)[:, None]).reshape(len(points), -1)
    return values
