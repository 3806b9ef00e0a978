"""Pictures of curves with their bands, and of fields on their meshes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from plomfx.design.bands import Band, Bands, band_files
from plomfx.io import FieldMesh
from plomfx.io.names import listed
from plomfx.report.page import Picture, Section
from plomfx.report.plots import REAL, label, panels
from plomfx.units import Units

HEADING = "Curves and fields"
_ABOUT = (
    "At each point by itself, {percent} of the runs lie in the narrower band, but far fewer stay "
    "in it all the way. The wider one holds {percent} of new runs at all points at once. The files "
    "give both, and the 95 % interval of each statistic."
)
_MOST_ARRAYS, _MOST_PANELS, _MOST_COLUMNS, _MOST_COMPONENTS = 12, 18, 9, 9
_BAND = "#2463b5"
#: An axis may be logarithmic if its values are positive, and differ by this factor.
_LOGARITHMIC = 300


def draw_band(
    axes: Axes,
    abscissa: np.ndarray | None,
    middle: Mapping[str, np.ndarray],
    bands: Mapping[str, Sequence[np.ndarray] | np.ndarray],
    samples: Sequence[np.ndarray] | np.ndarray = (),
    colour: str = _BAND,
) -> None:
    """Draw lines, the bands around them as their lower and upper edges, and thin sample curves.

    Each line and band has its label as its key, and the widest band comes last.
    """
    lines = np.array([*middle.values()])
    x = np.arange(lines.shape[1]) if abscissa is None else abscissa
    for k, (name, (low, high)) in enumerate(bands.items()):
        if (np.isfinite(low) & np.isfinite(high)).any():
            axes.fill_between(x, low, high, color=colour, alpha=0.3 / (1 + k), lw=0, label=name)
    for k, sample in enumerate(samples):
        axes.plot(x, sample, color=REAL, linewidth=0.5, alpha=0.55, label="" if k else "samples")
    for (name, line), style in zip(middle.items(), ("-", "--", ":"), strict=False):
        axes.plot(x, line, style, color=colour, linewidth=1.8, label=name)
    if _is_geometric(x):
        axes.set_xscale("log")
    elif x.min() == 0 and _is_geometric(x[x > 0]):
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(x[x > 0].min())))
        axes.set_xlim(left=0)
        axes.locator_params("x", numticks=7)
    edges = np.ravel(next(iter(bands.values()), lines))
    if _spans_decades(edges := edges[np.isfinite(edges)]) and np.median(edges) < edges.max() / 20:
        axes.set_yscale("log")
        axes.set_ylim(bottom=edges.min() / 3)
    axes.legend(fontsize=8)


def _is_geometric(x: np.ndarray) -> bool:
    """Many equal steps from near zero also span decades, but few of them lie in the lower half."""
    return _spans_decades(x) and bool(np.mean(x < np.sqrt(x.min() * x.max())) > 0.1)


def _spans_decades(values: np.ndarray) -> bool:
    return len(values) > 2 and 0 < _LOGARITHMIC * values.min() < values.max()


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


def band_sections(every: Sequence[Bands], units: Units) -> list[Section]:
    """Return the section on the arrays, with the bands of one design or of several."""
    if not every[0].names:
        return []
    items: list[str | pd.DataFrame | Picture] = []
    for name, stem in [*band_files(every[0].names).items()][:_MOST_ARRAYS]:
        if not (found := {bands.label: bands[name] for bands in every if name in bands}):
            continue
        for where, band in found.items():
            items.append(f"{name}{f', {where}' * bool(where)}: {band.describe(units)}")
        where, band = next(iter(found.items()))
        if band.mesh:
            files = f"{stem}.vtu" if len(every) == 1 else f"{stem}-0.vtu and the like"
            items.append(_field(band, f"{name} {where}".strip(), files, units.of(name)))
        elif band.counts.size <= _MOST_COLUMNS * len(band.counts):
            items.append(_curves(found, f"{stem}.csv", units))
        elif band.counts.ndim == 2:
            items.append(_image(band, f"{name} {where}".strip(), f"{stem}.csv", units))
    if undrawn := every[0].names[_MOST_ARRAYS:]:
        items.append(f"The folder also has the bands of {listed(undrawn)}.")
    if any(band.varies for bands in every for band in bands.values()):
        items.append(_ABOUT.format(percent=f"{100 * every[0].level:.10g} %"))
    items += dict.fromkeys(notice for bands in every for notice in bands.notices)
    return [Section(HEADING, items)]


def _curves(found: Mapping[str, Band], file: str, units: Units) -> Picture:
    """Draw a panel for each design, and for each column of an array that has several."""
    shown = [(x, band, k) for x, band in found.items() for k in np.ndindex(band.counts.shape[1:])]
    figure, axes = panels(min(len(shown), _MOST_PANELS), 3.2)
    if len(shown) == 1:
        figure.set_size_inches(8, 4.2)
    for panel, (where, band, k) in zip(axes, shown, strict=False):
        at, x = (slice(None), *k), band.abscissa
        if (is_partial := (band.counts[at] > 0) & (band.counts[at] < band.runs)).any():
            places = np.arange(len(is_partial)) if x is None else x
            style: dict[str, Any] = {"color": "#e4e4e4", "label": "not all runs"}
            panel.fill_between(
                places, 0, 1, is_partial, transform=panel.get_xaxis_transform(), **style
            )
        if band.varies:
            edges: dict[str, Any] = {
                f"{band.percent} at each point": [band.lower.value[at], band.upper.value[at]],
                f"{band.percent} of whole curves": band.simultaneous[:, *at],
            }
            draw_band(panel, x, {"mean": band.mean.value[at]}, edges, band.samples[:, *at])
        else:
            draw_band(panel, x, {"value": band.mean.value[at]}, {})
        unnamed = "entry" if x is None else "abscissa"
        panel.set(
            xlabel=label(band.abscissa_name or unnamed, units), ylabel=label(band.name, units)
        )
        titles = [label(where)] * (len(found) > 1) + [f"index {index}" for index in k]
        panel.set_title(", ".join(titles), fontsize=9)
        if panel is not axes[0]:
            panel.legend().remove()
    return Picture.of(figure, f"{file} has the numbers.")


def _image(band: Band, subject: str, file: str, units: Units) -> Picture:
    layers = _layers(band, ())
    figure, axes = panels(min(len(layers), 2), 3.2)
    for panel, (title, values) in zip(axes, layers.items(), strict=False):
        image = panel.imshow(values, aspect="auto", interpolation="nearest")
        figure.colorbar(image, label=label(band.name, units))
        panel.set(title=title, xlabel="second index", ylabel="first index")
    return Picture.of(figure, f"{subject}. {file} has the numbers.")


def _field(band: Band, subject: str, files: str, unit: str) -> Picture | str:
    assert band.mesh
    components = [*np.ndindex(band.counts.shape[1:])][:_MOST_COMPONENTS]
    layers = {title: x for k in components for title, x in _layers(band, k).items()}
    caption = f"{subject}: {next(iter(layers))}. All its statistics are in {files}, for ParaView."
    return field_picture(band.mesh, layers, caption, unit)


def _layers(band: Band, index: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Of one of several components, there are only the first two."""
    layers = {"mean": band.mean.value, "standard deviation": band.std.value}
    if not band.varies:
        layers = {"value": band.mean.value}
    elif not index:
        layers |= {f"{50 - 50 * band.level:.10g} % quantile": band.lower.value}
        layers |= {f"{50 + 50 * band.level:.10g} % quantile": band.upper.value}
        layers |= {"one run": band.samples[0]}
    suffix = "".join(f", index {k}" for k in index)
    at: Any = (slice(None), *index)
    return {title + suffix: x[at] for title, x in layers.items()}
