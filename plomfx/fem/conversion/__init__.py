"""From one mesh to another of the same body: of another order, of one shape of cell, or finer."""

from plomfx.fem.conversion.order import mesh_of_order
from plomfx.fem.conversion.splitting import split_mesh

__all__ = ["mesh_of_order", "split_mesh"]
