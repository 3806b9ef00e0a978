"""PyVista pictures of fields on a mesh, rendered without a display, and files for ParaView."""

import io
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.image
import numpy as np

from plomfx.io import replacing
from plomfx.report.page import Picture

if sys.platform == "linux":
    # VTK's default window needs an X server, and crashes without one.
    os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
    os.environ.setdefault("EGL_LOG_LEVEL", "fatal")

import pyvista

#: VTK's own font has no Greek letters.
_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


def paraview_tensor(components: np.ndarray) -> np.ndarray:
    """Reorder (n, 6) components from 11 22 33 23 13 12 to ParaView's 11 22 33 12 23 13."""
    return components[:, [0, 1, 2, 5, 3, 4]]


def field_mesh(
    vtk_arrays: Sequence[np.ndarray],
    cell_data: Mapping[str, np.ndarray],
    point_data: Mapping[str, np.ndarray] | None = None,
) -> pyvista.UnstructuredGrid:
    """Attach named fields to the cells, cell types and points of a mesh."""
    mesh = pyvista.UnstructuredGrid(*vtk_arrays)
    mesh.cell_data.update(dict(cell_data))
    mesh.point_data.update(dict(point_data or {}))
    return mesh


def write_for_paraview(mesh: pyvista.UnstructuredGrid, path: str | Path) -> None:
    with replacing(path) as scratch:
        mesh.save(scratch)


def _digits(low: float, high: float) -> int:
    """Return the significant digits that tell a colour bar's labels apart."""
    ratio = max(abs(low), abs(high)) / (high - low) if high > low else 1
    return int(np.clip(2 + np.log10(ratio), 3, 8))


def _plain(text: str) -> str:
    """VTK reads text between dollar signs as a formula, and a bar as the end of a table's cell."""
    return text.replace("$", "＄").replace("|", "¦")


def view(
    mesh: Any,
    scalars: str,
    caption: str,
    *,
    title: str = "",
    categories: Mapping[str, str] | None = None,
    context: Any = None,
    outline: Any = None,
    labels: Sequence[tuple[np.ndarray, str]] = (),
    heading: str = "",
    direction: tuple[float, float, float] = (1, 0.55, 0.4),
    up: tuple[float, float, float] = (0, 0, 1),
    **style: Any,
) -> Picture:
    """Colour a mesh by one field.

    Args:
        title: The colour bar's title.
        categories: The name and the colour of the field's values 0, 1, ..., in place of a bar.
        context: Another mesh to draw in grey.
        outline: Lines to draw in black.
        labels: Points, each with its text.
        direction: Where the camera stands.
        style: Passed to ``pyvista.Plotter.add_mesh``.
    """
    plotter: Any = pyvista.Plotter(off_screen=True, window_size=[1000, 820])
    try:
        plotter.set_background("white")
        style = {"show_scalar_bar": not categories} | style
        if categories:
            style |= {"cmap": list(categories.values()), "clim": (0, len(categories) - 1)}
            plotter.add_legend(
                [(_plain(name), colour) for name, colour in categories.items()],
                bcolor=None,
                face="rectangle",
                size=(0.16, 0.12),
            )
        bar = {
            "title": f"{_plain(title)}\n",
            "color": "black",
            "vertical": True,
            "fmt": f"%.{_digits(*mesh.get_data_range(scalars))}g",
            "position_x": 0.85,
        }
        bar |= {"position_y": 0.2, "height": 0.6, "title_font_size": 20, "label_font_size": 18}
        plotter.add_mesh(
            mesh,
            scalars=scalars,
            scalar_bar_args=bar,
            ambient=0.25,
            **style,
        )
        if context is not None:
            plotter.add_mesh(context, color="#b9bec7", ambient=0.25)
        if outline is not None and outline.n_lines:
            plotter.add_mesh(outline, color="black")
        if labels:
            points, texts = np.array([x for x, _ in labels]), [_plain(x) for _, x in labels]
            plotter.add_point_labels(
                points,
                texts,
                font_size=16,
                font_file=_FONT,
                shape_color="white",
                always_visible=True,
            )
        plotter.add_text(_plain(heading), font_size=10, font_file=_FONT, color="black")
        plotter.add_axes(xlabel="x1", ylabel="x2", zlabel="x3", color="black")
        plotter.view_vector(direction, viewup=up)
        plotter.camera.zoom(0.92)
        plotter.camera.SetWindowCenter(0.1, 0)
        buffer = io.BytesIO()
        matplotlib.image.imsave(buffer, np.ascontiguousarray(plotter.screenshot()), format="png")
    finally:
        plotter.close()
    return Picture(buffer.getvalue(), caption)
