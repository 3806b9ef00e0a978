"""What the commands that learn from a table do, once their options are checked."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from plomfx.cli import array_tasks
from plomfx.cli.array_files import ARRAY_SUFFIXES
from plomfx.cli.common import check_disk, named_or_default, say
from plomfx.cli.measured import Measurements
from plomfx.cli.points import Asked, Points
from plomfx.cli.source import LABEL, NUMBERS_ONLY, Source, as_written, resolve, with_whole_numbers
from plomfx.columns.factors import MOST_LEVELS
from plomfx.io import check_output, write_table
from plomfx.io.names import listed
from plomfx.io.ownership import withdraw
from plomfx.learning import ArrayModel, Conditional, PLoM, with_intervals
from plomfx.runs import Progress

SENSITIVITY_TABLE = Path("sensitivity.csv")
_QUERIES_AT_ONCE = 2000


def learn(
    source: Source,
    seed: int,
    partition: bool,
    rows: int | None,
    output: Path,
    page: Path | None,
    save: Path | None,
    measured: Measurements | None,
) -> list[Path]:
    """Return the files that were written beside the ``output``."""
    model = source.model(seed, partition)
    posterior = measured.update(model, source) if measured else None
    if study := _with_arrays(source, output):
        study = replace(study, posterior=posterior)
        return array_tasks.learn(study, source, rows, output, page, save)
    rows, width = rows or array_tasks.ROWS, len(model.columns_)
    check_output(output, rows, width)
    check_disk(output.parent, 8 * rows * width)
    if save:
        (source.study or model).save(save)
    whole = {name: "Int64" for name in model.whole_columns_ if name not in model.factors_}

    def blocks() -> Iterator[pd.DataFrame]:
        with Progress(rows, unit="rows") as progress:
            for block in (posterior or model).stream(rows):
                yield pd.DataFrame(block).astype(whole)
                progress.advance(len(block))

    _write(output, blocks(), rows, source)
    if page:
        array_tasks.report(model, source, page)
    return []


def predict(
    source: Source,
    seed: int,
    at: Asked,
    outputs: Sequence[str],
    samples: int | None,
    output: Path,
    page: Path | None,
) -> list[Path]:
    """Return the files that were written beside the ``output``."""
    given = list(at.table.frame)
    needed = [name for name in given if not LABEL.fullmatch(name)] or given
    model = source.model(seed, needed=[*needed, *outputs])
    y = _learned(model, outputs, source.study.layout.arrays if source.study else ()) or None
    points = Points.match(at, model, source, y or [], output)
    if source.study:
        y = array_tasks.outputs_at(source.study, source, points, y)
    if study := _with_arrays(source, output):
        return array_tasks.predict(study, source, points, y or [], samples, output, page)
    if samples is not None:
        raise ValueError("--samples is for a study's curves and fields, or its numbers in .npz")
    count = len(points.table)
    if not (names := y or list(model.columns_.drop(points.inputs))):
        raise ValueError(f"{at} has every column of the data, so name some with --outputs")
    check_output(output, count, 7 * len(names) + points.table.shape[1])
    marked: list[int] = []

    def blocks() -> Iterator[pd.DataFrame]:
        with Progress(count, unit="points") as progress:
            for start in range(0, count, _QUERIES_AT_ONCE):
                some = points.table.iloc[start : start + _QUERIES_AT_ONCE]
                given = model.given(some[points.inputs], outputs=names, **source.kernel)
                marked.extend(some.index[given.extrapolation])
                new = pd.concat([_predictions(given, model, names), given.extrapolation], axis=1)
                # A file of earlier predictions gets the new ones in their place.
                yield pd.concat([some.drop(columns=new.columns, errors="ignore"), new], axis=1)
                progress.advance(len(some))

    _write(output, blocks(), count, source)
    points.note_extrapolation(marked, source)
    if page:
        array_tasks.report(
            model, source, page, inputs=points.inputs, outputs=y, at=points.table[points.inputs]
        )
    return []


def impute(source: Source, seed: int, output: Path) -> None:
    """Write the whole table again. Beside a filled cell stands how sure it is."""
    if source.folder:
        raise ValueError(
            f"impute fills a table's gaps; for a study's, give its {source.folder / 'runs.csv'}"
        )
    model = source.model(seed, ends=False)
    if source.study and source.study.layout.ending(source.study.layout.arrays):
        raise ValueError("this model's curves are stretched to their ends; give impute the table")
    found = model.impute()
    filled = pd.DataFrame(found.table)
    table = filled if source.is_model else source.table.frame.copy()
    if not source.is_model and output.suffix.lower() not in NUMBERS_ONLY:
        copied = table.columns.difference(filled.columns)
        table = as_written(table, copied, source.path, sheet=source.sheet, decimal=source.decimal)
    for name, cells in found.cells.groupby("column", sort=False):
        table.loc[filled.index, name] = filled[name]
        doubts = cells.set_index("row")[["low", "high", "probability"]].dropna(axis=1, how="all")
        for kind in doubts.columns[::-1]:
            if (new := f"{name}_{kind}") in table:
                raise ValueError(f"the table has a column {new!r} already; rename it")
            table.insert(table.columns.get_loc(name) + 1, new, doubts[kind])
    _write(output, iter([with_whole_numbers(table, table)]), len(table), source)
    say(f"Filled {len(found.cells):,} cells.")


def sensitivity(
    source: Source,
    seed: int,
    inputs: Sequence[str],
    outputs: Sequence[str],
    output: Path | None,
    page: Path | None,
) -> None:
    model = source.model(seed, needed=[*inputs, *outputs], ends=False)
    arrays = source.study.layout.arrays if source.study else ()
    x, y = _learned(model, inputs, arrays), _learned(model, outputs, arrays)
    if source.study:
        x, y = array_tasks.roles(source.study, source, x, y)
    if not x:
        raise ValueError("name the input columns with --inputs")
    others = [name for name in model.columns_ if name not in x]
    y = y or [name for name in others if name not in model.factors_] or others
    with Progress(len(y), unit="outputs") as progress:
        indices = model.sensitivity(x, y, advance=progress.advance)
    with named_or_default(output, SENSITIVITY_TABLE) as target:
        write_table(target, [indices.reset_index()], len(indices))
    _withdraw_report(output or SENSITIVITY_TABLE)
    say(with_intervals(indices).to_string(max_rows=60))
    source.note(*indices.attrs["notices"])
    if page:
        array_tasks.report(model, source, page, inputs=x, indices=indices)


def _with_arrays(source: Source, output: Path) -> ArrayModel | None:
    """Return the model of a study that has arrays, or whose results go into a file of arrays."""
    has_arrays = source.study and source.study.layout.arrays
    return source.study if has_arrays or output.suffix.lower() in ARRAY_SUFFIXES else None


def _learned(model: PLoM, words: Sequence[str], arrays: Iterable[str]) -> list[str]:
    """Return the columns and arrays that a user's words name, which the model must have learned."""
    names = resolve(words, [*arrays, *model.columns_, *model.skipped_])
    for name in (name for name in names if name in model.skipped_):
        raise ValueError(
            f"column {name!r} is not learned: text must repeat, with up to {MOST_LEVELS} levels "
            "in twice as many rows, and a column needs 5 values"
        )
    return names


def _predictions(given: Conditional, model: PLoM, names: Sequence[str]) -> pd.DataFrame:
    kinds, columns = array_tasks.statistics(given), {}
    for name in names:
        if name in model.factors_:
            chances = given.probabilities(name)
            columns[f"{name}_likeliest"] = chances.idxmax(axis=1)
            columns |= {f"{name}_p_{level}": chances[level] for level in chances}
        else:
            columns |= {f"{name}_{kind}": table[name] for kind, table in kinds.items()}
    return pd.DataFrame(columns)


def _write(output: Path, blocks: Iterator[pd.DataFrame], rows: int, source: Source) -> None:
    """Write a table, without its text where the format has no place for that."""
    first = next(blocks)
    blocks, text = itertools.chain([first], blocks), first.select_dtypes(exclude=["number", "bool"])
    if output.suffix.lower() in NUMBERS_ONLY and len(text.columns):
        source.note(f"{output.name} can hold only numbers, so it lacks {listed(list(text))}.")
        blocks = (block.drop(columns=text.columns) for block in blocks)
    write_table(output, blocks, rows)
    _withdraw_report(output)


def _withdraw_report(table: Path) -> None:
    """The page beside a table that has been replaced describes the earlier one."""
    withdraw(table.parent, [table.with_suffix(".html").name])
