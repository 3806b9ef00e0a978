"""From a mesh to the one that is solved: of another order, and of one kind of cell."""

from plomfx.fem.conversion.order import mesh_of_order

__all__ = ["mesh_of_order"]
