"""Supports: conditions d · u = g on the displacement u of a node, along unit directions d."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.loading.patches import Patch, source_nodes_of
from plomfx.fem.supports.frames import Frames, components
from plomfx.fem.supports.normals import ROUNDING, Directions, surface_normals

#: Directions at a node count as one within their uncertainty, taken within these angles.
_SAME_DIRECTION = 1e-3, 0.36
#: Values agree to this share of the largest one.
_SAME_VALUE = 1e-5
#: A node lies in a plane within this share of the body's extent.
_IN_PLANE = 1e-4
#: The weight of a condition that gives way to the others.
_YIELDING = 1e-9


def held_directions(mesh: TaggedMesh, boundary: str, hold: Sequence[int] | str) -> Directions:
    """Return the directions of one support: along some axes, or along the "normal"."""
    if isinstance(hold, str) and hold == "normal":
        if not mesh.is_outer(boundary):
            raise ValueError(
                f"{boundary!r} has faces inside the body, which have no outward normal"
            )
        return surface_normals(Patch.of_surface(mesh, boundary))
    if not set(hold) <= set(range(mesh.dimension)):
        raise ValueError(
            f"the components held on {boundary!r} must be among "
            f'{tuple(range(mesh.dimension))}, or "normal", not {hold!r}'
        )
    held = np.zeros((len(mesh.source.points), mesh.dimension), dtype=bool)
    held[np.ix_(source_nodes_of(mesh, boundary), hold)] = True
    return _along_axes(held)


class Supports:
    """Several supports, which may share nodes. Every rank has all of them.

    Attributes:
        parts: The directions of each support, and ``held`` has them all.
        stated: The boundary of each and what it holds, if they were given by name.
        fixed: Whether each of this rank's (nodes, dimension) unknowns is held.
        frames: The nodes whose unknowns lie along axes of their own, if there are any.
    """

    def __init__(
        self,
        mesh: TaggedMesh,
        parts: Sequence[Directions],
        stated: Sequence[tuple[str, Sequence[int] | str]] = (),
    ) -> None:
        self.mesh, self.parts, self.stated, size = mesh, parts, stated, mesh.dimension
        self.held = held = Directions.joined([_along_axes(np.zeros((0, size))), *parts])
        #: The support that each of ``held`` belongs to.
        self.owners = np.repeat(np.arange(len(parts)), [len(x.nodes) for x in parts])
        self._nodes, self._places = np.unique(held.nodes, return_inverse=True)
        grams = self._grams(np.ones(len(held.nodes)))
        self._is_held, self._axes = (
            np.diagonal(grams, 0, 1, 2) > 0,
            np.zeros(grams.shape) + np.eye(size),
        )
        #: The angle within which the directions at each node are one.
        self._angles = np.zeros(len(grams))
        np.maximum.at(self._angles, self._places, held.uncertainties)
        slanted = np.unique(self._places[np.count_nonzero(held.vectors, axis=1) > 1])
        squares, axes = np.linalg.eigh(grams[slanted])
        is_held = squares > self._angles[slanted, None].clip(*_SAME_DIRECTION) ** 2
        # Slanted directions may together hold whole axes, as at the corner of a turned box.
        shares = (axes**2 * is_held[:, None]).sum(axis=2)
        is_turned = np.abs(shares - shares.round()).max(axis=1) > 1e-14
        self._is_held[slanted] = np.where(is_turned[:, None], is_held, shares > 0.5)
        self._axes[turned := slanted[is_turned]] = axes[is_turned].mT
        #: This rank's nodes that are held, and their places among all that are.
        self._own = np.flatnonzero(np.isin(mesh.source_nodes, self._nodes))
        self._own_places = np.searchsorted(self._nodes, mesh.source_nodes[self._own])
        self.fixed = self._on_this_rank(self._is_held)
        own = np.isin(self._own_places, turned)
        frames = Frames(self._own[own], self._axes[self._own_places[own]])
        self.frames = frames if len(turned) else None

    @classmethod
    def of(
        cls, mesh: TaggedMesh, given: Mapping[str, Sequence[int] | str] | np.ndarray
    ) -> "Supports":
        """Read what each boundary holds, or whether each of (nodes, dimension) components is."""
        if isinstance(given, Mapping):
            stated = list(given.items())
            return cls(mesh, [held_directions(mesh, *support) for support in stated], stated)
        held = np.broadcast_to(given, (len(mesh.source_nodes), mesh.dimension))
        return cls(mesh, [_along_axes(mesh.gather(held))])

    @cached_property
    def patches(self) -> list[Patch]:
        """The facets, edges or points of each of the ``stated`` supports."""
        return [Patch.of_any(self.mesh, boundary) for boundary, _ in self.stated]

    def points(self, part: int) -> np.ndarray:
        """Return the place of each of a support's directions."""
        return self.mesh.source.points[self.parts[part].nodes, : self.mesh.dimension]

    def prescribed(
        self,
        displacements: Sequence[ArrayLike],
        *,
        yielding: np.ndarray | None = None,
        names: Sequence[str] = (),
    ) -> np.ndarray:
        """Return the (nodes, dimension) displacements that give each support its own.

        Args:
            displacements: For each support, a number, which goes along each of its directions, or
                a vector, of which it takes the held part. Or a row of either at each of ``points``.
            yielding: Which of the directions in ``held`` give way to others that they meet.
            names: Of the supports, for the message.

        Raises:
            ValueError: If supports ask different things of a node.
        """
        vectors, given = self.held.vectors, [np.atleast_2d(x) for x in displacements]
        values = np.concatenate(
            [
                x[:, 0] + np.zeros(len(part.nodes))
                if x.shape[1] == 1
                else np.vecdot(x, part.vectors)
                for x, part in zip(given, self.parts, strict=True)
            ]
        )
        gives_way = np.zeros(len(values), dtype=bool) if yielding is None else yielding
        weights = np.where(gives_way, _YIELDING, 1.0)
        moved = self._solve(weights, self._summed((weights * values)[:, None] * vectors))
        gaps = np.abs(np.vecdot(vectors, moved[self._places]) - values) * ~gives_way
        allowed = _SAME_VALUE * np.abs(values).max() + self._angles * np.linalg.norm(moved, axis=1)
        if (is_unmet := gaps > allowed[self._places]).any():
            row = (gaps * is_unmet).argmax()
            parts = np.unique(self.owners[is_unmet & (self._places == self._places[row])])
            who = " and ".join(names[x] if names else f"support {x}" for x in parts)
            point = self.mesh.source.points[self.held.nodes[row], : self.mesh.dimension]
            raise ValueError(
                f"the displacements of {who} contradict each other at the node at "
                f"({', '.join(f'{x:.6g}' for x in point)})"
            )
        return self._on_this_rank(moved)

    def reactions(self, unbalanced: np.ndarray) -> np.ndarray:
        """Return the forces that all supports exert. A :class:`Reaction` has those on one place.

        Args:
            unbalanced: K u − f, with shape (nodes, dimension). So has the result.
        """
        return components(unbalanced, self.fixed, self.frames)

    def spans(self, nodes: np.ndarray) -> np.ndarray:
        """Return the projector on what is held, at some of the source's nodes."""
        places = np.searchsorted(self._nodes, nodes).clip(max=len(self._nodes) - 1)
        is_held = self._is_held[places] & (self._nodes[places] == nodes)[:, None]
        return self._axes[places].mT @ (self._axes[places] * is_held[..., None])

    def projectors(self, nodes: np.ndarray, grams: np.ndarray) -> np.ndarray:
        """Return the projector on some of the directions d at held nodes, from their Σ d dᵀ."""
        squares, axes = np.linalg.eigh(grams)
        angles = self._angles[np.searchsorted(self._nodes, nodes), None].clip(*_SAME_DIRECTION)
        return axes * (squares > angles**2)[:, None] @ axes.mT

    def mirrors(self, patch: Patch) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return a point and the normal of each plane of symmetry that a patch borders on.

        That is a plane that is held along its normal alone, with the whole body on one side.
        """
        points, (nodes, vectors, _) = patch.coordinates, self.held
        body = points[np.unique(self.mesh.source_corners)]
        slack, found = _IN_PLANE * np.ptp(body, axis=0).max(), []
        left = np.isin(nodes, patch.nodes)
        while left.any():
            point, normal = points[nodes[left.argmax()]], vectors[left.argmax()]
            is_in = np.abs(vectors @ normal) > np.cos(_SAME_DIRECTION[0])
            is_in &= np.abs((points[nodes] - point) @ normal) <= slack
            left &= ~is_in
            if self._slides(nodes[is_in], normal):
                heights = (body - point) @ normal
                found += [(point, normal)] if min(heights.max(), -heights.min()) <= slack else []
        return found

    def _slides(self, nodes: np.ndarray, normal: np.ndarray) -> bool:
        """Tell whether some nodes of a plane make up held facets, and none is held along it."""
        is_among, holds = np.zeros(len(self.mesh.source.points), dtype=bool), []
        is_among[nodes] = True
        for (_, hold), patch in zip(self.stated, self.patches, strict=True):
            is_surface = patch.dimension == len(normal) - 1
            if is_surface and any(is_among[x].all(axis=1).any() for x in patch.entity_nodes):
                holds.append(hold)
        axes = [axis for hold in holds if not isinstance(hold, str) for axis in hold]
        return bool(holds) and bool((np.abs(normal[axes]) > np.cos(_SAME_DIRECTION[0])).all())

    def _summed(self, values: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(self._nodes), *values.shape[1:]))
        np.add.at(sums, self._places, values)
        return sums

    def _grams(self, weights: np.ndarray) -> np.ndarray:
        """Return Σ w d dᵀ at each node."""
        vectors = self.held.vectors
        return self._summed(weights[:, None, None] * vectors[:, None] * vectors[..., None])

    def _solve(self, weights: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Solve Σ w d dᵀ x = ``right`` at each node, within the span that is held."""
        span = self._axes * self._is_held[..., None]
        free = ~self._is_held[..., None] * np.eye(self.mesh.dimension)
        inverses = np.linalg.inv(span @ self._grams(weights) @ span.mT + free)
        return np.vecdot(span.mT @ inverses @ span, right[..., None, :])

    def _on_this_rank(self, values: np.ndarray) -> np.ndarray:
        own = np.zeros((len(self.mesh.source_nodes), self.mesh.dimension), values.dtype)
        own[self._own] = values[self._own_places]
        return own


def _along_axes(held: np.ndarray) -> Directions:
    nodes, axes = np.nonzero(held)
    return Directions(nodes, np.eye(held.shape[1])[axes], np.full(len(nodes), ROUNDING))
