"""Pictures of curves with their bands, and of fields on their meshes."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from plomfx.io import FieldMesh
from plomfx.report.page import Picture
from plomfx.report.plots import REAL

_BAND = "#2463b5"
#: An axis is logarithmic if its values are positive, and their steps or sizes differ this much.
_LOGARITHMIC = 300


def draw_band(
    axes: Axes,
    abscissa: np.ndarray | None,
    middle: Mapping[str, np.ndarray],
    bands: Mapping[str, Sequence[np.ndarray]],
    samples: Sequence[np.ndarray] | np.ndarray = (),
    colour: str = _BAND,
) -> None:
    """Draw lines, the bands around them as their lower and upper edges, and thin sample curves.

    Each line and band has its label as its key, and the widest band comes last.
    """
    lines = np.array([*middle.values()])
    x = np.arange(lines.shape[1]) if abscissa is None else abscissa
    for k, (name, edges) in enumerate(bands.items()):
        if np.isfinite(edges).all(axis=0).any():
            axes.fill_between(x, *edges, color=colour, alpha=0.3 / (1 + k), linewidth=0, label=name)
    for k, sample in enumerate(samples):
        axes.plot(x, sample, color=REAL, linewidth=0.5, alpha=0.55, label="" if k else "samples")
    for (name, line), style in zip(middle.items(), ("-", "--", ":"), strict=False):
        axes.plot(x, line, style, color=colour, linewidth=1.8, label=name)
    steps = np.diff(np.log(x)) if len(x) > 2 and (x > 0).all() else np.zeros(1)
    if steps.sum() > np.log(_LOGARITHMIC) and steps.max() < 0.1 * steps.sum():
        axes.set_xscale("log")
    axes.legend(fontsize=8)


def field_picture(
    mesh: FieldMesh, fields: Mapping[str, np.ndarray], caption: str, unit: str = ""
) -> Picture | str:
    """Draw some fields that the reader switches between, or else say why they are not drawn.

    Each has a row for each node or cell. Of a field with components, the magnitude is drawn.
    """
    try:
        from plomfx.report.viewer import Layer, scene
        from plomfx.report.views import pyvista
    except ImportError:
        return "Drawing a field needs PyVista, which is not installed."
    grid = pyvista.UnstructuredGrid(*mesh.vtk_arrays())
    if grid.max_cell_dimensionality < 2:
        return "A field on points or lines is not drawn."
    layers = [
        Layer(title, x if x.ndim == 1 else np.linalg.norm(x.reshape(len(x), -1), axis=1), unit)
        for title, x in fields.items()
    ]
    return scene(grid, layers, caption)
