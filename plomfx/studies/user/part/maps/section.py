"""The maps in the report, and in a file for ParaView."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.design import quantile
from plomfx.design.numbers import with_interval
from plomfx.estimate import Estimate
from plomfx.io.names import listed
from plomfx.report import Picture, Section
from plomfx.report.viewer import Layer, Mark, scene
from plomfx.report.views import pyvista, write_for_paraview
from plomfx.runs.tallies import estimates
from plomfx.runs.tallies.estimates import Estimates
from plomfx.runs.tallies.sketch import TAIL
from plomfx.studies.user import schema
from plomfx.studies.user.part.maps.fields import ANYWHERE, IN_PLACE, STRAYS, Field, Level
from plomfx.studies.user.part.maps.plan import Maps
from plomfx.studies.user.part.model import FiniteElementModel

HEADING = "Fields as statistics"


@dataclass(frozen=True)
class _Map:
    #: Its array's name in ParaView.
    name: str
    #: Such as "Displacement" and "mean". A probability has only the first.
    subject: str
    statistic: str
    unit: str
    estimates: Estimates
    #: The point at which it is worst.
    worst: int
    is_drawn: bool = True

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.subject, self.statistic]))

    @property
    def worst_value(self) -> str:
        estimate = Estimate(*(x[self.worst] for x in self.estimates))
        return with_interval(estimate) if self.statistic else f"{estimate:.3g}"

    @property
    def at_worst(self) -> str:
        return f"{self.worst_value} {self.unit}".rstrip()


def maps_sections(maps: Maps, model: FiniteElementModel, path: Path) -> list[Section]:
    """Write the ParaView file, and return the section, if there is anything to say."""
    totals, content = maps.tally.totals, model.content
    if maps.tally.is_mixed:
        shaping = model.shape.key(model.setting(model.typical))
        return [Section(HEADING, [_about_shapes([x for x in content.random if x in shaping])])]
    if len(totals.runs) < 2:
        return []
    frame = totals.frame
    mesh = pyvista.UnstructuredGrid({int(frame["type"]): frame["cells"]}, frame["points"])
    maps = _without_strays(maps)
    chances = [_probability_map(maps, level) for level in maps.levels]
    moments = [x for field in maps.fields for x in _field_maps(maps, field, content)]
    _write(mesh, frame["material"], [*chances, *moments], path)
    items: list[str | Picture | pd.DataFrame] = [_about_runs(maps), *_about_quantiles(maps)]
    items += [_picture(mesh, moments), _table(moments)]
    if any((x.estimates.value > 0).any() for x in chances):
        items += [_picture(mesh, chances), *_about_levels(maps, chances)]
    elif chances:
        items.append("No run reaches a limit at any point, so those maps are zero and not drawn.")
        items += (f"{x.title}: {x.at_worst} at each point." for x in chances)
    elif not maps.unmapped:
        items.append("No limit sets a level, so no probability is mapped. Give one under [maps].")
    if maps.unmapped:
        items.append(
            f"No probability is mapped for {listed(dict.fromkeys(maps.unmapped))}. A map can stand "
            "only for an output that is the worst value of one field, and not for a mean, a value "
            "at a point, or an expression of peaks that lie apart."
        )
    items.append(f"{path.name} holds all these maps for ParaView, with their intervals' ends.")
    return [Section(HEADING, items)]


def _without_strays(maps: Maps) -> Maps:
    """Drop the levels of the expressions whose local values did not give the output in some run."""
    strays = [x.subject for x in maps.levels if maps.tally.totals.hits[x.key][STRAYS]]
    levels = [x for x in maps.levels if not (x.is_output and x.subject in strays)]
    return replace(maps, levels=levels, unmapped=[*maps.unmapped, *strays])


def _probability_map(maps: Maps, level: Level) -> _Map:
    """Its worst point is in the limit's own place."""
    totals = maps.tally.totals
    found = estimates.share(totals.hits[level.key][:ANYWHERE], len(totals.runs), maps.tally.missing)
    reach, first = level.reach(totals.frame), next(iter(level.fields.values()))
    # Of points with equal counts, as when all are 0 or 1, the most loaded stands for the others.
    load = np.abs(totals.sketches[first.title].mean_and_variance()[0])
    worst = np.lexsort([load, found.value, reach == IN_PLACE])[-1]
    found = Estimates(*np.where(reach > 0, found, np.nan))
    return _Map(level.name, f"Probability that {level.title}", "", "", found, worst)


def _field_maps(maps: Maps, field: Field, content: schema.StudyFile) -> Iterator[_Map]:
    """Of the fields of single load cases that nothing names, only the quantiles are drawn."""
    sketch, quantity = maps.tally.totals.sketches[field.title], field.output.quantity
    unit = content.unit_of({"displacement": "length"}.get(str(quantity), "stress"))
    unit, title = unit * (quantity != "strain"), field.title[0].upper() + field.title[1:]
    title = title.replace("Von Mises", "von Mises")

    def of(suffix: str, words: str, found: Estimates, is_drawn: bool = True) -> _Map:
        is_signed = field.output.rule == "furthest" or suffix == "std"
        worst = (np.abs(found.value) if is_signed else field.side * found.value).argmax()
        return _Map(f"{field.name}_{suffix}", title, words, unit, found, int(worst), is_drawn)

    for p in maps.fields[field]:
        found = estimates.quantile(sketch, p, maps.tally.missing)
        yield of(f"q{100 * p:.10g}", f"{100 * p:.10g} % quantile", found)
    is_drawn = not any(x.noun == field.noun and x.rule for x in maps.fields if field.case)
    mean, std = estimates.mean_and_std(sketch)
    yield of("mean", "mean", mean, is_drawn)
    yield of("std", "standard deviation", std, is_drawn)


def _write(
    mesh: pyvista.UnstructuredGrid, materials: np.ndarray, maps: Sequence[_Map], path: Path
) -> None:
    """An end that the runs do not bound has no array."""
    mesh = mesh.copy(deep=False)
    mesh.cell_data["material"] = materials
    for each in maps:
        name = each.name
        while name in mesh.point_data:
            name += "_"
        for suffix, values in zip(("", "_low", "_high"), each.estimates, strict=True):
            if not np.isinf(values).any():
                mesh.point_data[name + suffix] = values.astype(np.float32)
    write_for_paraview(mesh, path)


def _picture(mesh: pyvista.UnstructuredGrid, maps: Sequence[_Map]) -> Picture:
    layers = [
        Layer(
            each.title,
            each.estimates.value,
            each.unit,
            limits=None if each.statistic else (0, np.nanmax(each.estimates.value) or 1),
            marks=[Mark(mesh.points[each.worst], each.at_worst)],
        )
        for each in maps
        if each.is_drawn
    ]
    caption = (
        f"{maps[0].title}, at worst {maps[0].at_worst}. "
        "Each map's label gives its worst value, with the 95 % interval at that point."
    )
    return scene(mesh, layers, caption)


def _table(maps: Sequence[_Map]) -> pd.DataFrame:
    """A field's quantiles share a column, since each field may have its own."""
    rows: dict[str, dict[str, list[str]]] = {}
    for each in maps:
        share, _, statistic = each.statistic.rpartition(" % ")
        heading = ", ".join(filter(None, [each.subject, each.unit]))
        column = rows.setdefault(heading, {}).setdefault(f"worst {statistic}", [])
        column.append(f"{share} %: " * bool(share) + each.worst_value)
    return pd.DataFrame.from_dict(rows, orient="index").map("; ".join)


def _about_runs(maps: Maps) -> str:
    count, missing = len(maps.tally.totals.runs), maps.tally.missing
    text = (
        f"Each map is a statistic at each point, over {count:,} runs of the full model at this "
        "design, so no single run looks like it. The intervals are those of sampling, and leave "
        "out the error of the mesh."
    )
    if missing:
        text += (
            f" Another {missing:,} failed, and are in no map. The intervals of the quantiles and "
            "the probabilities allow for any value in those runs. The others do not."
        )
    if count > 2 * TAIL:
        text += (
            f" A quantile beyond the {TAIL} most extreme runs comes from a histogram at each "
            "point, and its interval allows for that."
        )
    return text


def _about_quantiles(maps: Maps) -> Iterator[str]:
    count, missing = len(maps.tally.totals.runs), maps.tally.missing
    for p in sorted({p for each in maps.fields.values() for p in each}):
        _, _, first, last = estimates.quantile_ranks(count, p, missing)
        if first < 0 or last >= count:
            needed = quantile("", p).runs_to_bound(is_upper=p >= 0.5)
            yield (
                f"These runs cannot support a {100 * p:.10g} % quantile: its maps have no "
                f"{'upper' if last >= count else 'lower'} bound, and the true values may lie far "
                f"beyond them. That takes at least {needed:,} runs"
                + (", and fewer failures." if missing else ".")
            )


def _about_levels(maps: Maps, chances: Sequence[_Map]) -> Iterator[str]:
    totals = maps.tally.totals
    yield (
        "The largest probability at a point is not the part's probability, since the worst point "
        "may move from run to run. Each run is judged with its own inputs."
    )
    for level, chance in zip(maps.levels, chances, strict=True):
        if level.case:
            continue
        hits = totals.hits[level.key][[ANYWHERE]]
        anywhere = Estimate(*np.ravel(estimates.share(hits, len(totals.runs), maps.tally.missing)))
        terms = [f"{name} = {x.text}" for name, x in reversed(list(level.expressions.items()))]
        terms += [f"{name} is the local {x.quantity}" for name, x in level.fields.items()]
        places = [x.output.on for x in level.fields.values()]
        place = "in the part"
        if None not in places:
            place = "on " + " or ".join(dict.fromkeys(map(str, places)))
        yield (
            f"In the map of {level.title}, {' and '.join(terms)}. The probability is "
            f"{chance.at_worst} at the worst point {place}, and {anywhere:.3g} that it happens "
            f"anywhere {place}, as it did in {hits[0]:,} of {len(totals.runs):,} runs."
            + " The limit does not apply where the part is grey."
            * np.isnan(chance.estimates.value).any().item()
        )


def _about_shapes(names: Sequence[str]) -> str:
    return (
        "There are no maps, because the mesh or its places change from run to run, with "
        f"{' and '.join(names) or 'a random input'}. A node is then not the same point of the "
        "part in any two runs. The statistics of the outputs are not affected. For maps, give "
        "the shape fixed values."
    )
