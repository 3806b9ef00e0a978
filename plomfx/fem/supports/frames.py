"""Axes of their own for the nodes that are held along a slant."""

from typing import NamedTuple

import numpy as np


class Frames(NamedTuple):
    """Some of a rank's nodes, and for each the matrix Q whose rows are its axes.

    A solver's unknowns there are Q u, of which each is wholly held or wholly free.
    """

    nodes: np.ndarray
    axes: np.ndarray

    def of_all(self, count: int) -> np.ndarray:
        """Return Q for each of a rank's ``count`` nodes."""
        axes = np.tile(np.eye(self.axes.shape[1]), (count, 1, 1))
        axes[self.nodes] = self.axes
        return axes


def in_own_axes(vectors: np.ndarray, frames: Frames | None) -> np.ndarray:
    """Return Q u for (..., nodes, dimension) vectors u."""
    if frames is None:
        return vectors
    turned = np.array(vectors, dtype=float)
    turned[..., frames.nodes, :] = np.vecdot(frames.axes, turned[..., frames.nodes, None, :])
    return turned


def in_mesh_axes(vectors: np.ndarray, frames: Frames | None) -> np.ndarray:
    return in_own_axes(vectors, frames and Frames(frames.nodes, frames.axes.mT))


def components(vectors: np.ndarray, kept: np.ndarray, frames: Frames | None) -> np.ndarray:
    """Return the part of some vectors that lies along the ``kept`` (nodes, dimension) own axes."""
    return in_mesh_axes(np.where(kept, in_own_axes(vectors, frames), 0.0), frames)
