"""What the commands that learn from a table do, once their options are checked."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from plomfx.cli.common import check_disk, named_or_default, say
from plomfx.cli.points import Points
from plomfx.cli.source import LABEL, NUMBERS_ONLY, Source, as_written, resolve, with_whole_numbers
from plomfx.columns.factors import MOST_LEVELS
from plomfx.io import check_output, read_table, write_table, writing_into
from plomfx.io.names import listed
from plomfx.io.ownership import withdraw
from plomfx.learning import Conditional, PLoM, with_intervals
from plomfx.runs import Progress

SENSITIVITY_TABLE = Path("sensitivity.csv")
_QUERIES_AT_ONCE = 2000


def learn(
    source: Source,
    seed: int,
    partition: bool,
    rows: int,
    output: Path,
    page: Path | None,
    save: Path | None,
) -> None:
    model = source.model(seed, partition)
    width = len(model.columns_)
    check_output(output, rows, width)
    check_disk(output.parent, 8 * rows * width)
    if save:
        model.save(save)
    whole = {name: "Int64" for name in model.whole_columns_ if name not in model.factors_}

    def blocks() -> Iterator[pd.DataFrame]:
        with Progress(rows, unit="rows") as progress:
            for block in model.stream(rows):
                yield pd.DataFrame(block).astype(whole)
                progress.advance(len(block))

    _write(output, blocks(), rows, source)
    if page:
        _report(model, source, page)


def predict(
    source: Source, seed: int, at: Path, outputs: Sequence[str], output: Path, page: Path | None
) -> None:
    table = read_table(at, decimal=source.decimal)
    needed = [name for name in table.frame if not LABEL.fullmatch(name)] or list(table.frame)
    model = source.model(seed, needed=[*needed, *outputs])
    y = _learned(model, outputs) or None
    points = Points.match(table, at, model, source, y or [], output)
    count = len(points.table)
    if not (names := y or list(model.columns_.drop(points.inputs))):
        raise ValueError(f"{at} has every column of the data, so name some with --outputs")
    check_output(output, count, 7 * len(names) + points.table.shape[1])
    marked: list[int] = []

    def blocks() -> Iterator[pd.DataFrame]:
        with Progress(count, unit="points") as progress:
            for start in range(0, count, _QUERIES_AT_ONCE):
                some = points.table.iloc[start : start + _QUERIES_AT_ONCE]
                given = model.given(some[points.inputs], outputs=names)
                marked.extend(some.index[given.extrapolation])
                new = pd.concat([_predictions(given, model, names), given.extrapolation], axis=1)
                # A file of earlier predictions gets the new ones in their place.
                yield pd.concat([some.drop(columns=new.columns, errors="ignore"), new], axis=1)
                progress.advance(len(some))

    _write(output, blocks(), count, source)
    if marked:
        source.note(
            f"{len(marked):,} of {count:,} points are extrapolation, and marked so. "
            f"Their rows in {at.name}: {listed(marked)}."
        )
    if page:
        _report(
            model, source, page, inputs=points.inputs, outputs=y, at=points.table[points.inputs]
        )


def impute(source: Source, seed: int, output: Path) -> None:
    """Write the whole table again. Beside a filled cell stands how sure it is."""
    found = source.model(seed).impute()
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
    model = source.model(seed, needed=[*inputs, *outputs])
    x, y = _learned(model, inputs), _learned(model, outputs)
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
        _report(model, source, page, inputs=x, indices=indices)


def _learned(model: PLoM, words: Sequence[str]) -> list[str]:
    """Return the columns that a user's words name, which the model must have learned."""
    names = resolve(words, [*model.columns_, *model.skipped_])
    for name in (name for name in names if name in model.skipped_):
        raise ValueError(
            f"column {name!r} is not learned: text must repeat, with up to {MOST_LEVELS} levels "
            "in twice as many rows, and a column needs 5 values"
        )
    return names


def _predictions(given: Conditional, model: PLoM, names: Sequence[str]) -> pd.DataFrame:
    low, high = given.interval("mean")
    kinds = {"mean": given.mean(), "std": given.std()}
    kinds |= {f"q{percent:02}": given.quantile(percent / 100) for percent in (5, 50, 95)}
    kinds |= {"mean_low": low, "mean_high": high}
    columns = {}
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


def _report(model: PLoM, source: Source, page: Path, **question: Any) -> None:
    from plomfx.report import write_learning_report

    title = f"Learned from {source.path.name}"
    with writing_into(page.parent) as new:
        check = write_learning_report(model, new / page.name, title, notes=source.notes, **question)
    say(str(check))
