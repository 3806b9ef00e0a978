"""From a command's data options to a fitted model."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.cli.common import say
from plomfx.io import Table, read_table
from plomfx.io.names import find_name, listed, unknown_name
from plomfx.learning import MAX_ROWS, ArrayModel, DataNotice, PLoM, Runs, without_bookkeeping
from plomfx.surrogates import check_bandwidth

MODEL_SUFFIX = ".npz"
_LEAST_COUNTER_ROWS = 10
_SET_ELSEWHERE = ("method", "supports", "keep_outliers", "plain", "random_state")
#: The names of columns that number the rows.
LABEL = re.compile(r"(.*[\W_])?(id|no|nr|num|number|index|row|run|sample|specimen|test)\W*", re.I)
#: The suffixes of tables that hold no text.
NUMBERS_ONLY = (".npy", ".mat")


def resolve(words: Sequence[str], columns: Sequence[object]) -> list[str]:
    """Return the columns that a user's words name. A word may list several, with commas."""
    found = []
    for word in words:
        for name in [word] if find_name(word, columns) else word.split(","):
            if (column := find_name(name, columns)) is None:
                raise ValueError(unknown_name("column", name, map(str, columns)))
            found.append(column)
    return found


def study_folder(path: Path) -> Path | None:
    """Return the folder that a path is, or that in which a study file's runs are by default."""
    if path.suffix.lower() != ".toml" or path.is_dir():
        return path if path.is_dir() else None
    usual = [path.parent / "results" / name for name in (f"{path.stem}-run", path.stem)]
    if not (found := [folder for folder in usual if folder.is_dir()]):
        raise ValueError(
            f"{path} has no runs in {usual[0]}; name the folder that has them, or make some with "
            f"plomfx run {path} --spread 100"
        )
    if found[1:]:
        raise ValueError(f"{path} has runs in both {found[0]} and {found[1]}; name one of those")
    return found[0]


def with_whole_numbers(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Return a table in which those of some columns that are whole are written without ".0"."""
    numbers = table[list(names)].select_dtypes("float").fillna(0)
    is_whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
    return table.astype(dict.fromkeys(numbers.columns[is_whole], "Int64"))


def as_written(
    table: pd.DataFrame, names: Iterable[str], path: Path, **reading: Any
) -> pd.DataFrame:
    """Return a file's table with text in those of some columns that numbers would alter, as 007."""
    numbers = table[list(names)].select_dtypes("float")
    if numbers.empty or path.suffix.lower() in NUMBERS_ONLY:
        return table
    written = read_table(path, labels=dict.fromkeys(numbers, ()), **reading).frame
    table = table.copy()
    for name, values in numbers.items():
        cells = written[name].reindex(table.index)
        pairs = zip(cells[values.notna()], values.dropna(), strict=True)
        if any(str(cell).replace(",", ".") not in (repr(x), f"{x:.0f}") for cell, x in pairs):
            table[name] = cells
    return table


def _row_counter(numbers: pd.DataFrame) -> set[str]:
    """Return the first column's name, if it only counts the rows."""
    if len(numbers) < _LEAST_COUNTER_ROWS or numbers.shape[1] < 2:
        return set()
    first = numbers.iloc[:, 0].to_numpy()
    return {numbers.columns[0]} if first[0] % 1 == 0 and (np.diff(first) == 1).all() else set()


@dataclass
class Source:
    """A table, a study or a saved model, how to read it, and all that the user was told of it."""

    path: Path
    groups: str | None
    ignore: list[str]
    supports: list[str]
    drop_missing: bool
    keep_outliers: bool
    sheet: str | None
    decimal: str | None
    #: The sentences that a report repeats.
    notes: list[str] = field(default_factory=list)
    #: The parameters of :class:`plomfx.PLoM` that the user gave.
    settings: dict[str, Any] = field(default_factory=dict)
    #: And those of its ``given``.
    kernel: dict[str, Any] = field(default_factory=dict)
    #: Once there is a ``model`` of a study's runs, the same with their roles and arrays.
    study: ArrayModel | None = None

    def configure(self, method: str, normalize: bool, assignments: Sequence[str]) -> None:
        """Take the sampler's settings, of which ``assignments`` are NAME=VALUE."""
        self.settings = {} if method == "auto" else {"method": method}
        if normalize:
            self.settings["normalize"] = True
        known = [name for name in PLoM().get_params() if name not in _SET_ELSEWHERE]
        for text in assignments:
            name, _, value = (word.strip() for word in text.partition("="))
            if not value:
                raise ValueError(f"--set takes NAME=VALUE, such as basis_size=20, not {text!r}")
            if (name := name.replace("-", "_")) not in known:
                raise ValueError(unknown_name("setting", name, known))
            self.settings[name] = value
            with suppress(ValueError, SyntaxError):
                self.settings[name] = ast.literal_eval(
                    value.title() if value in ("true", "false") else value
                )

    def configure_kernel(self, bandwidth: float | None, rows: int | None, report: bool) -> None:
        """Take the settings of the kernel conditional. Either one asks for that method."""
        check_bandwidth(bandwidth)
        if bandwidth or rows:
            if report:
                raise ValueError("a report checks the default conditional, so leave out --report")
            self.kernel = {"method": "kde", "bandwidth": bandwidth, "learned_rows": rows}

    @property
    def is_model(self) -> bool:
        return self.path.suffix.lower() == MODEL_SUFFIX and not self.folder

    @cached_property
    def folder(self) -> Path | None:
        return study_folder(self.path)

    @property
    def name(self) -> str:
        return self.path.resolve().name if self.folder else self.path.name

    @cached_property
    def table(self) -> Table:
        return read_table(self.path, sheet=self.sheet, decimal=self.decimal, max_rows=MAX_ROWS)

    @property
    def columns(self) -> list[str]:
        """All that the file has, learned or not."""
        if self.is_model or self.folder:
            return []
        return [*self.table.numbers, *self.table.text]

    def note(self, *sentences: str) -> None:
        for sentence in sentences:
            self.notes.append(sentence)
            say(sentence)

    @contextmanager
    def noting_warnings(self) -> Iterator[None]:
        """Keep each warning among the notes too. The model's notices are there already."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataNotice)
            show = warnings.showwarning

            def keep(message: Warning | str, *where: Any, **options: Any) -> None:
                self.notes.append(f"Warning: {message}")
                show(message, *where, **options)

            warnings.showwarning = keep
            yield

    def model(
        self, seed: int, partition: bool = False, needed: Sequence[str] = (), *, ends: bool = True
    ) -> PLoM:
        """Fit or load the model. A ``needed`` column is never taken for a row counter.

        With ``ends``, a table whose curves end at different columns is learned as a ``study``.
        """
        if self.folder:
            self.study = self._fit_study(self.folder, seed, partition)
            model = self.study.plom
        elif not self.is_model:
            model = self._fit(seed, partition, needed, ends)
        elif self.groups or self.ignore or self.supports or self.keep_outliers or partition:
            raise ValueError("a saved model is already fitted, so it takes no data options")
        elif self.settings:
            raise ValueError("a saved model keeps its method and settings, so it takes no others")
        else:
            loaded = ArrayModel.load(self.path)
            model, layout = loaded.plom.reseed(seed).rename(str), loaded.layout
            if layout.arrays or layout.variables or layout.random_inputs:
                self.study = ArrayModel(model, replace(layout, scalars=[*map(str, layout.scalars)]))
        self.note(*model.notices_)
        if model.outliers_ and not self.is_model:
            say("--keep-outliers takes the cells that lie far from the rest as they are.")
        return model

    def _fit(self, seed: int, partition: bool, needed: Sequence[str], ends: bool) -> PLoM:
        table = self.table
        groups = resolve([self.groups], self.columns)[0] if self.groups else None
        supports = dict(self._support(text, self.columns) for text in self.supports)
        wanted = {table.find(name) for word in needed for name in [word, *word.split(",")]}
        data, labels, notes = without_bookkeeping(
            table.frame, table.column(groups) if groups else None
        )
        reasons = dict.fromkeys(_row_counter(table.numbers) - {*wanted, *supports}, "a row counter")
        reasons |= dict.fromkeys(resolve(self.ignore, self.columns), "ignored")
        reasons |= {groups: "the groups"} if groups else {}
        if reasons := {name: why for name, why in reasons.items() if name in data}:
            data = data.drop(columns=list(reasons))
            notes.append(
                f"Not learned: {listed([f'{x} ({why})' for x, why in reasons.items()], 20)}."
            )
        data, labels = self._whole_rows(data, labels, notes)
        say(f"Learning from {len(data):,} rows of {self.path.name}.")
        self.note(*table.notes, *notes)
        model = self._unfitted(seed, partition, supports)
        if ends and (runs := Runs.of_table(data, labels, [])).layout.arrays:
            self.study = ArrayModel.fit(runs, model)
            return model
        return model.fit(data, groups=labels)

    def _fit_study(self, folder: Path, seed: int, partition: bool) -> ArrayModel:
        if self.sheet:
            raise ValueError("--sheet is for a workbook, not for a study's folder")
        runs = Runs.of_study(folder, [name for word in self.ignore for name in word.split(",")])
        names = [*runs.layout.scalars, *runs.layout.arrays]
        if self.groups:
            (name,) = resolve([self.groups], runs.layout.scalars)
            runs = replace(runs, table=runs.table.drop(columns=name), groups=runs.table[name])
        table, groups = self._whole_rows(runs.table, runs.groups, runs.notes)
        runs = replace(runs, table=table, groups=groups)
        supports = dict(self._support(text, names) for text in self.supports)
        shapes = [f"{name} {array.shape}" for name, array in runs.layout.arrays.items()]
        arrays = f", with {listed(shapes)}" * bool(shapes)
        say(f"Learning from {len(runs.table):,} runs in {folder}{arrays}.")
        return ArrayModel.fit(runs, self._unfitted(seed, partition, supports))

    def _whole_rows(self, data: pd.DataFrame, labels: Any, notes: list[str]) -> tuple[Any, Any]:
        """Return the rows and their groups that ``--drop-missing`` leaves."""
        if not self.drop_missing:
            return data, labels
        is_whole = np.isfinite(data.select_dtypes("number")).all(axis=1).to_numpy()
        if len(rows := data.index[~is_whole]):
            notes.append(f"Left out {len(rows):,} rows with missing values: {listed(list(rows))}.")
        return data[is_whole], None if labels is None else np.asarray(labels)[is_whole]

    def _unfitted(self, seed: int, partition: bool, supports: dict[str, Any]) -> PLoM:
        model = PLoM(
            partition=partition,
            supports=supports,
            keep_outliers=self.keep_outliers,
            random_state=seed,
        )
        return model.set_params(**self.settings)

    @staticmethod
    def _support(text: str, columns: Sequence[object]) -> tuple[str, Any]:
        name, _, kind = text.rpartition("=")
        if not name:
            raise ValueError(
                f"--support takes NAME=KIND, such as cost=positive or share=0:1, not {text!r}"
            )
        ends = kind.split(":")
        support = tuple(float(end) if end else None for end in ends) if len(ends) > 1 else kind
        return resolve([name], columns)[0], support
