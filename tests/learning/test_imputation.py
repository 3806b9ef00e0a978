import numpy as np
import pandas as pd
import pytest

from benchmarks.datasets import lab_table
from plomfx import PLoM
from tests.learning.test_columns import assert_valid

pytestmark = pytest.mark.filterwarnings("ignore::plomfx.learning.DataNotice")


def gaussian(rng, rows):
    values = rng.multivariate_normal([0, 0, 0], 0.2 * np.eye(3) + 0.8, rows)
    return pd.DataFrame(values, columns=list("abc"))


def test_a_gap_gets_its_conditional_law_given_the_cells_that_its_row_has(rng):
    model = PLoM(random_state=0).fit(gaussian(rng, 200))
    table = pd.DataFrame({"a": [1, 1], "b": [1, None], "c": None, "note": "x"}, ["one", "two"])
    filled = model.impute(table)
    cells = filled.cells.set_index(["row", "column"])
    # E[c | a, b] = 4 (a + b) / 9 with a variance of 13 / 45, and E[c | a] = 0.8 a with 0.36.
    np.testing.assert_allclose(cells["value"].astype(float), [8 / 9, 0.8, 0.8], atol=0.25)
    np.testing.assert_allclose(cells["std"], np.sqrt([13 / 45, 0.36, 0.36]), rtol=0.25)
    assert filled.table.loc["two", "c"] == cells.loc[("two", "c"), "value"]
    assert list(filled.table) == list(table) and table["c"].isna().all()


def test_intervals_cover_the_hidden_values(rng):
    truth = gaussian(rng, 200).to_numpy()
    filled = PLoM(random_state=0).fit(np.where(rng.random((200, 3)) < 0.25, np.nan, truth)).impute()
    cells = filled.cells
    hidden = truth[cells["row"], cells["column"]]
    covered = np.mean((cells["low"] <= hidden) & (hidden <= cells["high"]))
    assert abs(covered - 0.9) < 3 * np.sqrt(0.09 / len(cells))
    assert np.sum(filled.table != truth) == len(cells)


def test_filled_rows_keep_the_relations(rng):
    truth = lab_table(rng, 60)
    table = truth.copy()
    table.loc[[30, 31], ["a", "c"]] = table.loc[32, "a"] = table.loc[[33, 34], "ultimate"] = np.nan
    table.loc[35, "grade"], table.loc[36, "ultimate"] = None, 9999999
    filled = PLoM(random_state=0).fit(table).impute()
    assert_valid(filled.table, truth)
    assert filled.table.a[32] == pytest.approx(truth.a[32]) and filled.table.ultimate[36] < 1000
    level = filled.cells.query("column == 'grade'").iloc[0]
    assert level["value"] == truth.grade[35] and level["probability"] > 0.8


def test_a_stretch_of_a_curve_is_filled_from_the_rest_of_it(rng):
    x = np.linspace(0, 3, 100)
    truth = rng.normal(size=(40, 3)) @ [np.sin(x), np.cos(x), x]
    curves = truth.copy()
    curves[0, 20:60] = np.nan
    filled = PLoM(random_state=0).fit(curves).impute().table
    assert np.abs(filled - truth).max() < 0.1 * truth.std()


def test_a_table_with_no_gaps_comes_back_and_one_that_lacks_a_column_is_refused(rng):
    model = PLoM(random_state=0).fit(table := gaussian(rng, 20))
    filled = model.impute()
    assert filled.table.equals(table) and filled.cells.empty
    with pytest.raises(ValueError, match="'b'"):
        model.impute(table.drop(columns="b"))
