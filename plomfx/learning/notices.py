"""Sentences that tell what a model made of its table."""

from collections.abc import Iterable

import numpy as np

from plomfx.learning.arrays.layout import ending_curves
from plomfx.learning.dataset import MAX_COLUMNS_WITH_GAPS, Dataset

_MOST_LISTED = 10


class DataNotice(UserWarning):
    """Some of a table was not learned as it stands. ``PLoM.notices_`` has the same sentence."""


def left_out(dataset: Dataset) -> list[str]:
    """Name the columns that were skipped, the outliers and the gaps."""
    sentences = list(dataset.notes)
    if dataset.skipped:
        sentences.append(
            "These columns are not learned, since they hold labels, dates, numbers as text, or "
            f"next to no values: {_listed(map(repr, dataset.skipped))}."
        )
    if far := [each for each in dataset.outliers if not each.missed and each.expected is None]:
        sentences.append(
            "These cells lie far from the rest of their columns, and are taken as gaps: "
            f"{_listed(far, '; ')}."
        )
    if odd := [f"{x} (about {x.expected:.3g})" for x in dataset.outliers if x.expected is not None]:
        sentences.append(
            "These cells lie far from what the other rows predict for them, and are taken as gaps: "
            f"{_listed(odd, '; ')}."
        )
    if slips := [f"row {x.row} misses {x.missed}" for x in dataset.outliers if x.missed]:
        sentences.append(
            "These rows miss a sum that all others keep, so its terms there are taken as gaps: "
            f"{_listed(dict.fromkeys(slips), '; ')}."
        )
    if len(dataset.columns) <= MAX_COLUMNS_WITH_GAPS:
        named = {(each.row, each.column) for each in dataset.outliers}
        is_empty, absent = np.isnan(dataset.values), []
        for column, k, code in dataset.inapplicable:
            is_empty[dataset.values[:, k] == code, column] = False
            level = dataset.factors[k].levels[code]
            absent.append(f"{dataset.columns[column]} where {dataset.columns[k]} is {level}")
        if absent:
            sentences.append(
                f"Always empty, and so empty in learned rows too: {_listed(absent, '; ')}."
            )
        rows, columns = np.nonzero(is_empty)
        cells = zip(dataset.index[rows], dataset.columns[columns], strict=True)
        if gaps := [f"row {cell[0]}, column {cell[1]!r}" for cell in cells if cell not in named]:
            sentences.append(
                f"These cells are empty: {_listed(gaps, '; ')}. The rest of each row is used; "
                "to leave such rows out, drop them first or give --drop-missing."
            )
    return sentences + ending(dataset)


def ending(dataset: Dataset) -> list[str]:
    """Name the curves that some rows stop short of."""
    if not (dataset.arrays and np.isnan(dataset.values).any()):
        return []
    return [
        f"Rows of {array.columns[0]} to {array.columns[-1]} start or end at different columns, and "
        "the rest are taken as gaps. If that is an outcome, such as fracture, use plomfx.learn."
        for array, _ in ending_curves(dataset.frame(slice(None)))
    ]


def recognised(dataset: Dataset) -> list[str]:
    """Name the factors, the logarithmic scales and the relations."""
    factors = [f"{dataset.columns[k]} ({_listed(x.levels)})" for k, x in dataset.factors.items()]
    relations: list[object] = [*dataset.telling_relations]
    if count := len(dataset.relations) - len(relations):
        relations.append(f"{count:,} orderings within curves or fields")
    found = {
        "Text that is learned as levels": _listed(factors),
        "On a logarithmic scale": _listed(dataset.columns[dataset.logarithmic]),
        "True of every row, and so of every learned row": _listed(relations, "; "),
    }
    return [f"{what}: {which}." for what, which in found.items() if which]


def _listed(items: Iterable[object], separator: str = ", ") -> str:
    words = list(map(str, items))
    more = [f"and {len(words) - _MOST_LISTED:,} more"] * (len(words) > _MOST_LISTED)
    return separator.join(words[:_MOST_LISTED] + more)
