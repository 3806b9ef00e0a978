"""What ``learn``, ``predict`` and ``sensitivity`` do with a study's runs, curves and fields."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.cli.array_files import SHOWN_ROWS, ArrayFiles, Results, joined
from plomfx.cli.common import prepare_outputs, say
from plomfx.cli.points import Points
from plomfx.cli.source import Source
from plomfx.io import writing_into
from plomfx.io.names import listed
from plomfx.learning import ArrayConditional, ArrayLayout, ArrayModel, Conditional, PLoM
from plomfx.runs import Progress

#: Unless a user says how many: the new rows, the most values in those, and the samples at a point.
ROWS, _VALUES, _SAMPLES = 10_000, 20_000_000, 10
#: The entries, of all points, that are predicted at once; and the cells of a table's block.
_ENTRIES_AT_ONCE, _CELLS_AT_ONCE = 100_000, 1_000_000
#: An entry of a curve that ends takes as much memory as so many others.
_ENDING_COST = 10
_KINDS = ("mean", "std", "q05", "q50", "q95", "mean_low", "mean_high", "whole_low", "whole_high")


def statistics(given: Conditional | ArrayConditional) -> dict[str, Any]:
    """Return what ``predict`` gives of any output, by the ending of its name."""
    low, high = given.interval("mean")
    kinds = {"mean": given.mean(), "std": given.std()}
    kinds |= {f"q{percent:02}": given.quantile(percent / 100) for percent in (5, 50, 95)}
    return kinds | {"mean_low": low, "mean_high": high}


def learn(
    model: ArrayModel,
    source: Source,
    rows: int | None,
    output: Path,
    page: Path | None,
    save: Path | None,
) -> list[Path]:
    """A table has a row for each new run, and a curve's entries are named by their abscissae."""
    plom, arrays = model.plom, list(model.layout.arrays.values())
    if rows is None:
        most = SHOWN_ROWS if output.suffix.lower() == ".vtu" else ROWS
        rows = int(np.clip(float(f"{_VALUES / len(plom.columns_):.1g}"), 1, most))
    count, files = rows, ArrayFiles(output, arrays, rows)
    scalars = [str(name) for name in model.layout.scalars]
    if output.suffix.lower() == ".npy" and plom.factors_:
        source.note(f"{output.name} can hold only numbers, so it lacks {listed(plom.factors_)}.")
        scalars = [name for name in scalars if name not in plom.factors_]
    width = len(scalars) + sum(array.size for array in files.tabled)
    files.check(count, width)
    prepare_outputs([source.path, *filter(None, [save])], files.beside)
    if save:
        model.save(save)
    whole = {x: "Int64" for x in scalars if x in plom.whole_columns_ and x not in plom.factors_}

    def blocks() -> Iterator[Results]:
        with Progress(count, unit="rows") as progress:
            for block in model.stream(count):
                yield block
                progress.advance(len(next(iter(block.values()))))

    def table() -> Iterator[pd.DataFrame]:
        for some in _slices(count, _CELLS_AT_ONCE // (width + 1)):
            numbers = pd.DataFrame({name: new[name][some] for name in scalars}).astype(whole)
            curves = (
                pd.DataFrame(new[x.name][some].reshape(-1, x.size), columns=headings(x))
                for x in files.tabled
            )
            yield pd.concat([numbers, *curves], axis=1)

    def fields(name: str, row: int) -> Iterator[tuple[str, np.ndarray]]:
        yield f"{name}_{row + 1:0{len(str(count))}}", new[name][row]

    new = files.collected(blocks())
    files.write(new, table(), count, fields)
    say(f"Drew {count:,} new runs.")
    if page:
        report(model, source, page)
    return files.beside


def outputs_at(
    model: ArrayModel, source: Source, points: Points, named: list[str] | None
) -> list[str]:
    """Return what to predict, and tell of the inputs that are not what a user may think."""
    table, layout = points.table[points.inputs], model.layout
    source.note(*model.check_points(table))
    if layout.variables and (measured := [x for x in points.inputs if x in layout.outputs]):
        source.note(
            f"Outputs that are given, and so used to predict the others: {listed(measured)}."
        )
    if not (outputs := model.outputs_given(table, named)):
        raise ValueError("the points have every output of the study, so name some with --outputs")
    return [*map(str, outputs)]


def predict(
    model: ArrayModel,
    source: Source,
    points: Points,
    outputs: Sequence[str],
    samples: int | None,
    output: Path,
    page: Path | None,
) -> list[Path]:
    """A table has a row for each point and each number or entry of a curve."""
    layout, count = model.layout, len(points.table)
    draws = _SAMPLES if samples is None else samples
    if output.suffix.lower() == ".npy":
        raise ValueError("predicted curves and fields have names, so use .npz in place of .npy")
    for name in (name for name in outputs if name in model.plom.factors_):
        raise ValueError(f"{name!r} is text; predict it from a table that has no arrays")
    for name in (x for x in outputs if x not in layout.arrays and x not in layout.scalars):
        raise ValueError(f"an array is predicted as a whole, so name it in place of {name!r}")
    arrays = [layout.arrays[name] for name in outputs if name in layout.arrays]
    numbers = [ArrayLayout(name, ()) for name in outputs if name not in layout.arrays]
    ending = layout.ending(outputs)
    files = ArrayFiles(output, arrays, count, len(_KINDS) + bool(ending) + draws)
    entries = sum(array.size for array in (*numbers, *files.tabled))
    files.check(count * entries, points.table.shape[1] + files.depth + 5)
    prepare_outputs([source.path, *filter(None, [points.path])], files.beside)
    inputs = points.table[points.inputs]

    def blocks() -> Iterator[Results]:
        width = sum(x.size * (_ENDING_COST if x.extent else 1) for x in (*numbers, *arrays))
        with Progress(count, unit="points") as progress:
            for some in _slices(count, _ENTRIES_AT_ONCE // width):
                given = model.given(inputs.iloc[some], outputs=outputs, **source.kernel)
                kinds = statistics(given)
                kinds["whole_low"], kinds["whole_high"] = given.band(simultaneous=True)
                kinds |= {"samples": given.sample(draws)} if draws else {}
                each = ({f"{y}_{kind}": x[y] for kind, x in kinds.items()} for y in outputs)
                reach = {f"{y}_reach": x for y, x in given.reach().items()}
                yield joined({"extrapolation": given.extrapolation}, *each, reach)
                progress.advance(len(given.extrapolation))

    def of_output(name: str, some: slice | int) -> dict[str, np.ndarray]:
        axis = int(isinstance(some, slice))
        drawn = np.moveaxis(found[f"{name}_samples"][some], axis, 0) if draws else ()
        numbered = {f"sample_{k + 1:0{len(str(draws))}}": x for k, x in enumerate(drawn)}
        kinds = {kind: found[f"{name}_{kind}"][some] for kind in _KINDS}
        if name in ending:
            kinds["reach"] = found[f"{name}_reach"][some]
        elif ending and isinstance(some, slice):
            kinds["reach"] = np.ones(kinds["mean"].shape)
        return kinds | numbered

    def table() -> Iterator[pd.DataFrame]:
        places = _entries([*numbers, *files.tabled])
        for some in _slices(count, _CELLS_AT_ONCE // (files.depth * entries + 1)):
            own = points.table.iloc[some].assign(extrapolation=found["extrapolation"][some])
            each = [of_output(array.name, some) for array in (*numbers, *files.tabled)]
            values = {
                kind: np.hstack([x[kind].reshape(len(own), -1) for x in each]).ravel()
                for kind in (each[0] if each else ())
            }
            point, entry = np.divmod(np.arange(len(own) * max(entries, 1)), max(entries, 1))
            labels = (own.iloc[point], places.reindex(entry))
            yield pd.DataFrame(joined(*(dict(x.reset_index(drop=True)) for x in labels), values))

    def fields(name: str, row: int) -> Iterator[tuple[str, np.ndarray]]:
        point = f"_point_{row + 1:0{len(str(count))}}" * (count > 1)
        return ((f"{name}{point}_{kind}", x) for kind, x in of_output(name, row).items())

    say(f"Predicting {listed(outputs)}.")
    found = files.collected(blocks())
    copied = {name: x.to_numpy() for name, x in points.table.items() if name not in found}
    files.write(copied | found, table(), count * entries, fields)
    points.note_extrapolation(list(inputs.index[found["extrapolation"]]), source)
    if page:
        report(model, source, page, at=inputs, outputs=outputs)
    return files.beside


def roles(
    model: ArrayModel, source: Source, inputs: list[str], outputs: list[str]
) -> tuple[list[str], list[str]]:
    """Return the inputs and the outputs of ``sensitivity``, by default the study's own numbers."""
    layout = model.layout
    for name in (name for name in (*inputs, *outputs) if name in layout.arrays):
        entry = layout.arrays[name].columns[0]
        raise ValueError(f"sensitivity is of single numbers; name entries of {name}, as {entry!r}")
    layout.columns([*inputs, *outputs], model.plom.columns_)
    if not inputs:
        own = [x for x in (*layout.variables, *layout.random_inputs) if x in layout.scalars]
        inputs = [name for name, x in model.plom.real_rows(own).items() if x.nunique() > 1]
    if not outputs:
        outputs = [str(x) for x in layout.outputs if x not in (*layout.arrays, *inputs)]
        if not outputs:
            raise ValueError(
                "no output is a single number; name entries, as in --outputs curve[17]"
            )
        if layout.arrays:
            source.note(f"Left out, as arrays: {listed(layout.arrays)}. --outputs takes entries.")
    return inputs, outputs


def _slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + max(size, 1)) for start in range(0, count, max(size, 1)))


def headings(array: ArrayLayout) -> list[str]:
    """Name each entry as ``curve[17]``, and add its abscissa where there is one."""
    if array.abscissa is None or array.names is not None:
        return list(array.columns)
    places = np.repeat(array.abscissa, array.size // len(array.abscissa))
    return [f"{name} at {x:.7g}" for name, x in zip(array.columns, places, strict=True)]


def _entries(arrays: Sequence[ArrayLayout]) -> pd.DataFrame:
    """Return the output, the position and the abscissa of each entry of some numbers and arrays."""
    parts = [pd.DataFrame()]
    for array in arrays:
        part = pd.DataFrame({"output": [array.name] * array.size})
        if array.shape:
            entry, component = np.divmod(np.arange(array.size), array.size // array.shape[0])
            part["entry"] = pd.array(entry)
            if array.shape[1:]:
                part["component"] = pd.array(component)
            if array.abscissa is not None:
                part[array.abscissa_name or "abscissa"] = array.abscissa[entry]
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def report(model: PLoM | ArrayModel, source: Source, page: Path, **question: Any) -> None:
    from plomfx.report import write_learning_report

    title = f"Learned from {source.name}"
    say("Checking on held-out rows, for the report.")
    with writing_into(page.parent) as new:
        check = write_learning_report(model, new / page.name, title, notes=source.notes, **question)
    say(str(check))
