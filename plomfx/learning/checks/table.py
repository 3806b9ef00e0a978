"""Checks of the table itself: its gaps, outliers and scales."""

import numpy as np

from plomfx.columns import find_outliers
from plomfx.io.names import listed
from plomfx.learning.checks.validation import HeldOutCheck
from plomfx.learning.dataset import Dataset
from plomfx.learning.notices import ending


def check_table(dataset: Dataset, columns: np.ndarray) -> list[HeldOutCheck]:
    """Judge some columns. A check that has nothing to look at is left out."""
    names, checks = dataset.columns[columns], []
    own = dataset.columns[np.intersect1d(columns, dataset.outside_arrays)]
    if aside := [each for each in dataset.outliers if each.column in names]:
        finding = (
            f"These cells are taken as gaps: {listed(aside)}. Check them against your records."
        )
        checks.append(HeldOutCheck("Are outliers set aside?", finding, True))
    elif kept := [x for x in find_outliers(dataset.frame(dataset.scalars)) if x.column in own]:
        finding = f"These cells lie far from all others, and are learned from: {listed(kept)}."
        checks.append(HeldOutCheck("Are outliers set aside?", finding, False))
    if (gaps := np.isnan(dataset.values[:, columns]).mean(axis=0)).any():
        finding = (
            f"The emptiest column, {names[gaps.argmax()]}, lacks {gaps.max():.1%} of its values. "
            "A gap is taken to be like the cells of similar rows."
        )
        checks.append(HeldOutCheck("Are gaps few?", finding, bool(gaps.max() <= 0.5)))
    if sentences := ending(dataset):
        checks.append(HeldOutCheck("Are curves whole?", " ".join(sentences), False))
    return checks
