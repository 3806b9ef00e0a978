"""Mending quadratic cells that a curved face has turned inside out."""

import dataclasses

import numpy as np

from plomfx.fem.elements import KINDS, Element, element
from plomfx.io import Mesh

#: A cell is sound if its Jacobian is everywhere at least this share of the straight cell's.
_LEAST_RATIO = 0.05
#: The share that bending aims at, and its most rounds.
_AIM, _BENDS = 0.25, 25
#: The share of its bend that an edge of a bad cell keeps in each round, if bending fails.
_KEPT = (0.75,) * 6 + (0.0,) * 30
_MOST_VOLUME_CHANGE = 5e-3


def untangled(mesh: Mesh, is_inner: np.ndarray, strict: bool = True) -> tuple[Mesh, int]:
    """Return a mesh of sound cells, and how many of them no longer follow their faces.

    The inner edges of a bad cell are bent along with its curved ones. Only where that fails are
    its edges straightened, as far as needed.

    Args:
        is_inner: Whether each node lies on no face, so that it may move.
        strict: Whether a cell must be sound at its nodes too. Otherwise it is mended only if it is
            inside out at a quadrature point.
    """
    points, straightened = mesh.points.copy(), 0
    for kind, nodes in mesh.blocks:
        if kind not in KINDS or KINDS[kind].degree == 1:
            continue
        own, before = element(kind), points.copy()
        cells = nodes[:, own.vtk_places]
        places = np.vstack([own.points, own.scalar.basix_element.points]) if strict else own.points
        slopes = own.scalar.basix_element.tabulate(1, places)[1:, :, :, 0].transpose(1, 0, 2)
        is_free, least = is_inner.copy(), _LEAST_RATIO * strict
        is_free[cells[:, : own.from_corners.shape[1]]] = False
        bad = _bad_cells(own, slopes, points, cells, least)
        for _ in range(_BENDS if len(mesh.blocks) == 1 else 0):
            if len(bad):
                _bend(own, slopes, points, bad, is_free)
                bad = _bad_cells(own, slopes, points, _around(cells, bad), least)
        if len(bad):
            points[bad] = before[bad]
            bad = _bad_cells(own, slopes, points, _around(cells, bad), least)
            straightened += int((~is_inner[bad]).any(axis=1).sum())
        for kept in _KEPT:
            if len(bad):
                straight = _straight(own, points[bad])
                points[bad] = straight + kept * (points[bad] - straight)
                bad = _bad_cells(own, slopes, points, _around(cells, bad), least)
        if straightened and len(mesh.blocks) == 1:
            _check_volume(own, before[cells], points[cells], straightened)
    return dataclasses.replace(mesh, points=points), straightened


def _check_volume(own: Element, before: np.ndarray, after: np.ndarray, count: int) -> None:
    slopes = own.gradients.transpose(0, 2, 1)
    old, new = (
        np.linalg.det(slopes @ x[:, None, :, : own.dimension]) @ own.weights
        for x in (before, after)
    )
    if (change := abs((new - old) @ np.sign(new)) / np.abs(new).sum()) > _MOST_VOLUME_CHANGE:
        raise ValueError(
            f"{count:,} cells are too large for their curved faces, and to mend them would change "
            f"the volume by {100 * change:.2g} %; give a smaller size, or more cells to the circle"
        )


def _around(cells: np.ndarray, some: np.ndarray) -> np.ndarray:
    return cells[np.isin(cells, some, kind="table").any(axis=1)]


def _straight(own: Element, nodes: np.ndarray) -> np.ndarray:
    return nodes[:, :1] + own.from_corners @ (nodes - nodes[:, :1])[:, : own.from_corners.shape[1]]


def _ratios(own: Element, slopes: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return J at each place of each cell, and det J over that of the straight cell."""
    nodes = (nodes - nodes[:, :1])[..., : own.dimension]
    curved, flat = (slopes @ x[:, None] for x in (nodes, _straight(own, nodes)))
    with np.errstate(divide="ignore", invalid="ignore"):
        return curved, np.nan_to_num(np.linalg.det(curved) / np.linalg.det(flat), nan=1)


def _bad_cells(
    own: Element, slopes: np.ndarray, points: np.ndarray, cells: np.ndarray, least: float
) -> np.ndarray:
    nodes = points[cells] - points[cells[:, :1]]
    bends, sizes = (np.abs(x).max(axis=(1, 2)) for x in (nodes - _straight(own, nodes), nodes))
    curved = cells[bends > 1e-7 * sizes]
    return curved[_ratios(own, slopes, points[curved])[1].min(axis=1) <= least]


def _bend(
    own: Element, slopes: np.ndarray, points: np.ndarray, bad: np.ndarray, is_free: np.ndarray
) -> None:
    """Move each cell's free nodes by the least that mends its worst place.

    det J is linear in each node, with the gradient det J · J⁻¹ ∂N/∂ξ.
    """
    jacobians, ratios = _ratios(own, slopes, points[bad])
    worst, rows = ratios.argmin(axis=1), np.arange(len(bad))
    ratio = ratios[rows, worst][:, None, None]
    gradients = ratio * np.linalg.pinv(jacobians[rows, worst]) @ slopes[worst]
    gradients = gradients.transpose(0, 2, 1) * is_free[bad][..., None]
    squares = (gradients**2).sum(axis=(1, 2), keepdims=True)
    reach = 0.05 * np.ptp(points[bad], axis=1).max(axis=1)[:, None, None]
    steps = ((_AIM - ratio) * gradients / np.where(squares, squares, 1)).clip(-reach, reach)
    np.add.at(points[:, : own.dimension], bad, steps)
