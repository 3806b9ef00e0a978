"""Pictures of learned and predicted curves and fields, for the report of a learned model."""

import textwrap
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plomfx.learning import ArrayLayout, ArrayModel, DataNotice
from plomfx.report.arrays import draw_band, field_picture
from plomfx.report.page import Picture, Section
from plomfx.report.plots import LEARNED, REAL, label, panels
from plomfx.runs.run import describe_design
from plomfx.surrogates import evenly_spaced
from plomfx.units import Units

_MOST_ARRAYS, _MOST_POINTS, _CURVES = 8, 3, 10
#: An axis of up to this length holds components, and a longer one makes an image.
_MOST_COMPONENTS = 9
#: A picture's statistics are of as many new runs as have so many values, within these bounds.
_VALUES, _LEAST_RUNS, _MOST_RUNS = 20_000_000, 50, 1000

#: Positive curves whose values differ by this factor get a logarithmic axis.
_DECADES = 50


@dataclass(frozen=True)
class _View:
    """What is drawn of an array: all, or else the component or the slice that varies most."""

    array: ArrayLayout
    #: For each axis, all of it or one position.
    index: tuple[slice | int, ...]
    units: Units
    is_logarithmic: bool

    @classmethod
    def of(cls, array: ArrayLayout, real: np.ndarray, units: Units) -> "_View":
        lengths = np.array(array.shape)
        is_long = (lengths > _MOST_COMPONENTS) & (array.mesh is None)
        is_long[0] |= array.mesh is not None or array.abscissa is not None
        kept = tuple(np.flatnonzero(is_long)[:2]) or (lengths.argmax(),)
        real = real[evenly_spaced(len(real), _LEAST_RUNS)]
        variances = np.nan_to_num(real).var(axis=0).sum(axis=kept, keepdims=True)
        largest = np.unravel_index(variances.argmax(), variances.shape)
        index = tuple(slice(None) if k in kept else int(x) for k, x in enumerate(largest))
        values = real[(..., *index)]
        return cls(array, index, units, 0 < _DECADES * np.nanmin(values) < np.nanmax(values))

    @property
    def name(self) -> str:
        words = [":" if isinstance(each, slice) else str(each) for each in self.index]
        return self.array.name + f"[{','.join(words)}]" * (set(words) != {":"})

    @property
    def is_field(self) -> bool:
        return bool(self.array.mesh) or self.index.count(slice(None)) > 1

    def part(self, values: np.ndarray) -> np.ndarray:
        return values[(..., *self.index)]

    def panels(self, count: int) -> tuple[Figure, list[Axes]]:
        figure = Figure(figsize=(min(4 + 3 * count, 10), 3.8), layout="constrained")
        axes = list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
        figure.supxlabel(label(self.array.abscissa_name or "entry", self.units), size="medium")
        axes[0].set_ylabel(label(self.array.name, self.units))
        axes[0].set_yscale("log" if self.is_logarithmic else "linear")
        return figure, axes

    def field(self, layers: Mapping[str, np.ndarray], caption: str) -> Picture | str:
        if self.array.mesh:
            return field_picture(self.array.mesh, layers, caption, self.units.of(self.array.name))
        figure, axes = panels(len(layers))
        for panel, (title, values) in zip(axes, layers.items(), strict=True):
            figure.colorbar(panel.imshow(values, aspect="auto"))
            panel.set_title(title)
        return Picture.of(figure, caption)

    def compared(self, real: np.ndarray, new: np.ndarray) -> Picture | str:
        both = {"real": self.part(real), "new": self.part(new)}
        counts = f"{len(real):,} real runs and {len(new):,} new ones"
        if self.is_field:
            layers: dict[str, np.ndarray] = {}
            for kind, x in reversed(both.items()):
                layers |= {f"a {kind} field": x[0], f"mean of the {kind}": x.mean(axis=0)}
                layers |= {f"deviation of the {kind}": x.std(axis=0)}
            return self.field(layers, f"Of {counts}.")
        figure, axes = self.panels(2)
        for panel, (kind, x), colour in zip(axes, both.items(), (REAL, LEARNED), strict=True):
            low, median, high = pd.DataFrame(x).quantile([0.05, 0.5, 0.95]).to_numpy()
            bands, some = {"90 % of values": (low, high)}, x[evenly_spaced(len(x), _CURVES)]
            draw_band(panel, self.array.abscissa, {"median": median}, bands, some, colour)
            panel.set_title(kind)
        return Picture.of(figure, f"Some of {counts}, with the median and the 90 % band of all.")

    def held_out(self, predictions: pd.DataFrame) -> list[Picture]:
        """Draw the held-out runs with the least, the median and the largest error."""
        names = self.part(self.array.columns.to_numpy().reshape(self.array.shape)).ravel()
        if not (is_checked := pd.Index(names).isin(predictions["real"].columns)).any():
            return []
        real, mean, low, high = (
            predictions[kind][names[is_checked]].to_numpy()
            for kind in ("real", "mean", "q05", "q95")
        )
        order = np.argsort(np.nansum((real - mean) ** 2, axis=1))
        rows = {"least": order[0], "median": order[len(order) // 2], "largest": order[-1]}
        figure, axes = self.panels(3)
        x = np.arange(len(names)) if self.array.abscissa is None else self.array.abscissa
        for panel, (kind, k) in zip(axes, rows.items(), strict=True):
            own = x
            if (extent := self.array.extent) and len(x) == len(extent.places):
                sources = extent.sources(self.array.spans(predictions["real"])[k])
                own = np.interp(sources, np.arange(len(x)), x)
            if self.is_field:
                panel.vlines(mean[k], low[k], high[k], color=LEARNED, alpha=0.4, linewidth=1)
                panel.plot(mean[k], real[k], ".", color=REAL, ms=3)
                panel.set_xscale(panel.get_yscale())
                figure.supxlabel("predicted mean, with its 90 % interval", size="medium")
            else:
                band = {"90 % of values": (low[k], high[k])}
                draw_band(panel, own[is_checked], {"mean": mean[k]}, band)
                panel.plot(own[is_checked], real[k], color=REAL, linewidth=1.2)
            panel.set_title(f"{kind} error")
        caption = f"Three of {len(real)} held-out runs, in black, as the others predict them."
        caption += " Each run's range is given." * bool(self.array.extent)
        return [Picture.of(figure, caption)]


def array_sections(
    model: ArrayModel,
    at: pd.DataFrame | None,
    outputs: Sequence[Hashable] | None,
    held_out: pd.DataFrame | None,
) -> Iterator[Section]:
    """Show each array's new runs beside the real ones or, ``at`` some points, its prediction.

    Args:
        held_out: The ``predictions`` of a validation.
    """
    at = None if at is None else model.layout.flattened(at)
    wanted = set(model.layout.arrays if at is None else model.outputs_given(at, outputs))
    arrays = [
        x for x in model.layout.arrays.values() if x.name in wanted or x.columns[0] in wanted
    ][:_MOST_ARRAYS]
    if not arrays:
        return
    real = model.runs()
    views = [_View.of(array, real[array.name], model.layout.units) for array in arrays]
    if at is None or at.empty:
        new = model.sample(
            int(np.clip(_VALUES // len(model.plom.columns_), _LEAST_RUNS, _MOST_RUNS))
        )
        items = [[x.compared(real[x.array.name], new[x.array.name])] for x in views]
    else:
        items = [[*pictures] for pictures in _predicted(model, at, views)]
    for view, own in zip(views, items, strict=True):
        checked = [] if held_out is None else view.held_out(held_out)
        yield Section(view.name, [*own, *checked])


def _predicted(
    model: ArrayModel, at: pd.DataFrame, views: Sequence[_View]
) -> Iterator[list[Picture | str]]:
    points = at.iloc[evenly_spaced(len(at), _MOST_POINTS)]
    points = points[:1] if all(view.is_field for view in views) else points
    with warnings.catch_warnings(action="ignore", category=DataNotice):
        given = model.given(points, outputs=[view.array.name for view in views])
    designs = points.iloc[:, :4].to_dict("records")
    titles = [
        describe_design(design, model.layout.units) + " (extrapolation)" * bool(is_outside)
        for design, is_outside in zip(designs, given.extrapolation, strict=True)
    ]
    mean, std, drawn, band = given.mean(), given.std(), given.sample(5), given.band()
    whole = band if all(view.is_field for view in views) else given.band(simultaneous=True)
    for view in views:
        name = view.array.name
        ends = [[view.part(end[name]) for end in each] for each in (band, whole)]
        samples = [view.part(x) for x in drawn[name]]
        if view.is_field:
            layers = {
                "mean": view.part(mean[name])[0],
                "standard deviation": view.part(std[name])[0],
            }
            layers |= {"5 % quantile": ends[0][0][0], "95 % quantile": ends[0][1][0]}
            layers |= {f"sample {k + 1}": samples[0][k] for k in range(2)}
            yield [view.field(layers, f"Predicted at {titles[0]}.")]
            continue
        figure, axes = view.panels(len(points))
        for k, panel in enumerate(axes):
            edges = [(low[k], high[k]) for low, high in ends]
            bands = dict(zip(["90 % of values", "90 % of whole curves"], edges, strict=True))
            middle = {"mean": view.part(mean[name])[k]}
            draw_band(panel, view.array.abscissa, middle, bands, samples[k])
            if view.array.extent:
                _draw_reach(panel, view, view.part(given.reach()[name])[k], panel is axes[-1])
            panel.set_title(
                textwrap.fill(titles[k], 120 // len(axes)).replace("$", r"\$"), fontsize=9
            )
        caption = (
            f"Predicted at {len(points)} of the {len(at):,} points."
            if len(at) > len(points)
            else "Predicted."
        )
        caption += " The thin lines are new curves."
        if view.array.extent:
            caption += " The mean and the bands are of the curves that reach each place."
        yield [Picture.of(figure, caption)]


def _draw_reach(panel: Axes, view: _View, reach: np.ndarray, is_labelled: bool) -> None:
    twin, x = panel.twinx(), view.array.abscissa
    twin.plot(np.arange(len(reach)) if x is None else x, reach, ":", color="grey")
    twin.set(ylim=(0, 1.3), yticks=[0, 0.5, 1] if is_labelled else [])
    twin.set_ylabel("chance to reach, dotted" * is_labelled, color="grey")
