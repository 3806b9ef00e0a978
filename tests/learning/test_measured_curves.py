import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plomfx
from plomfx.learning import ArrayLayout, Layout
from plomfx.learning.dataset import Dataset

GRID = np.linspace(5, 15, 21)
LAYOUT = Layout(["mass"], {"gain": ArrayLayout("gain", (21,), GRID, "frequency")})


def read(named):
    return LAYOUT.restored(LAYOUT.flattened(named))["gain"]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(0, 9), st.floats(11, 20), st.integers(8, 60), st.booleans())
def test_a_line_at_any_places_keeps_its_values_and_gains_none(start, end, count, falls):
    places = np.linspace(start, end, count)[:: -1 if falls else 1]
    lines = np.outer([1, 2], places)
    table = pd.DataFrame(lines, columns=places)
    found = read({"gain": lines, "frequency": places})
    is_known = ~np.isnan(found[0])
    assert 0 < is_known.sum() <= count
    assert start - 0.01 <= GRID[is_known].min() and GRID[is_known].max() <= end + 0.01
    np.testing.assert_allclose(found[:, is_known], np.outer([1, 2], GRID[is_known]), atol=0.011)
    for same in (table, table.T.rename_axis("frequency")):
        np.testing.assert_array_equal(read({"gain": same}), found)
    np.testing.assert_array_equal(read({"gain": table.iloc[0]}), found[:1])


def test_labels_that_only_count_are_no_places_and_other_units_are_refused():
    for labels in (range(21), [f"s{k + 1}" for k in range(21)], [f"{x} Hz" for x in GRID]):
        assert (read({"gain": pd.DataFrame([GRID], columns=labels)}) == GRID).all()
    with pytest.raises(ValueError, match="check the units"):
        read({"gain": GRID, "frequency": 1000 * GRID})
    with pytest.raises(ValueError, match="give 'frequency' too"):
        read({"gain": GRID[::2]})
    with pytest.warns(UserWarning, match="read in order"):
        ArrayLayout("gain", (21,)).flattened(pd.Series(GRID, GRID))


def test_masked_cells_are_gaps_wherever_arrays_come_in(rng):
    masked = np.ma.masked_greater(rng.random((40, 21)), 0.95)
    gaps, dataset = masked.mask, Dataset.read(masked, plain=True)
    column, own = masked[:, gaps.sum(axis=0).argmax()], gaps[:, gaps.sum(axis=0).argmax()]
    for found in (dataset.values, read({"gain": masked}), read({"gain": list(masked)})):
        assert (np.isnan(found) == gaps).all()
    for found in (
        dataset.split({0: column})[0],
        plomfx.Samples({0: column}).table(dataset),
        LAYOUT.flattened({"mass": column}),
        Dataset.read({"x": column}, plain=True).values,
    ):
        assert (np.isnan(np.ravel(found)) == own).all()
