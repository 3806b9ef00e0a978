import numpy as np
import pandas as pd
import pytest

from plomfx.columns import Factor, find_outliers, is_logarithmic, resolution

LAWS = {
    "normal": lambda rng, n: rng.normal(400, 80, n),
    "uniform": lambda rng, n: rng.random(n),
    "exponential": lambda rng, n: rng.exponential(1, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "pareto": lambda rng, n: 1 + rng.pareto(1.5, n),
    "student": lambda rng, n: rng.standard_t(4, n),
    "mostly zero": lambda rng, n: rng.exponential(1, n) * (rng.random(n) < 0.15),
    "a rare flag": lambda rng, n: 1.0 * (rng.random(n) < 0.02),
    "two clusters": lambda rng, n: rng.normal(size=n) + 100 * (np.arange(n) % 5 == 0),
}


def test_spellings_of_a_level_are_one_level_with_its_commonest_spelling():
    column = pd.Series(["Steel", "steel ", "Steel", "cast  iron", "Cast iron", None, "", "Steel"])
    factor = Factor.find(column)
    assert factor.levels == ("Cast iron", "Steel")
    codes = factor.codes(column)
    np.testing.assert_array_equal(codes, [1, 1, 1, 0, 0, np.nan, np.nan, 1])
    assert list(factor.labels(codes)[3:6]) == ["Cast iron", "Cast iron", None]
    np.testing.assert_array_equal(factor.indicators(codes)[4:6], [[1, 0], [np.nan] * 2])
    with pytest.raises(ValueError, match="in 'alloy', there is no level 'Steal'; did you mean"):
        factor.codes(["Steal"], "alloy")


def test_a_categorical_keeps_levels_that_differ_in_case_and_names_are_no_factor():
    factor = Factor.find(pd.Series(["Co", "CO"] * 3, dtype="category"))
    assert factor.labels(factor.codes(["Co", "CO"])).tolist() == ["Co", "CO"]
    assert Factor.find(pd.Series([f"specimen {i}" for i in range(30)])) is None


@pytest.mark.parametrize("unit", [1e-12, 1, 1e9])
def test_only_columns_that_are_more_even_in_their_logarithm_are_logarithmic(unit):
    rng = np.random.default_rng(0)
    assert is_logarithmic(unit * 10 ** rng.uniform(-3, 3, 20))
    assert is_logarithmic(unit * np.repeat([1.0, 10, 100, np.nan], 5))
    assert not is_logarithmic(unit * np.linspace(0.001, 1, 50))
    assert not is_logarithmic(unit * np.append(rng.normal(10, 1, 50), 1e10))
    assert not is_logarithmic(unit * np.append(10 ** rng.uniform(-3, 3, 20), 0))


@pytest.mark.parametrize("decimals", [0, 1, 2, 5, 9])
def test_the_resolution_is_that_of_the_last_digit(decimals):
    values = np.random.default_rng(0).normal(0, 30, 40)
    assert resolution(np.append(values.round(decimals), np.nan)) == 10.0**-decimals
    assert resolution(values) == resolution(1e-20 * values) == 0


@pytest.mark.parametrize("law", LAWS)
def test_clean_columns_seldom_have_an_outlier(law):
    rng = np.random.default_rng(0)
    columns = [LAWS[law](rng, rows) for rows in [15, 30, 100, 1000] * 50]
    assert sum(bool(find_outliers(pd.DataFrame(column))) for column in columns) <= 4


@pytest.mark.parametrize(
    ("law", "cells"),
    [
        ("normal", [4000]),
        ("normal", [4000, 5e6]),
        ("normal", [-5000, 7000]),
        ("normal", [-999] * 12),
        ("uniform", [9999] * 8 + [-999] * 3 + [25]),
        ("lognormal", [1e10, 1e10]),
        ("lognormal", [-99]),
        ("a rare flag", [9999]),
    ],
)
def test_slips_and_codes_are_named_and_become_gaps(law, cells):
    values = np.append(cells, LAWS[law](np.random.default_rng(3), 60))
    table = pd.DataFrame({"name": "x", "y": values}, 2 + np.arange(len(values)))
    table.loc[70 + len(cells), "y"] = 1.0 if law != "normal" else 400.0
    outliers = find_outliers(table)
    assert [(x.row, x.value) for x in outliers] == list(enumerate(cells, 2))
    assert str(outliers[0]) == f"{cells[0]:.6g} in row 2, column 'y'"


def polymers(rng, rows=200):
    return pd.DataFrame({"E": rng.normal(3, 0.15, rows), "heat": rng.normal(20, 2, rows)})


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("levels", [("polymer", "steel"), (0, 1), (False, True), (1.2, 7.85)])
def test_a_rare_level_explains_its_values_but_no_slip_or_code(levels, count, rng):
    table = polymers(rng).assign(kind=[levels[1]] * count + [levels[0]] * (200 - count))
    table.loc[: count - 1, "E"] *= 70
    table.loc[[50, 60], "E"] = 300, 9999
    assert [(x.row, x.column) for x in find_outliers(table)] == [(50, "E"), (60, "E")]


@pytest.mark.parametrize("length", [15, 60])
def test_a_large_specimen_is_no_outlier_but_a_failed_test_is(length, rng):
    table = pd.DataFrame({"length": np.append(length, rng.uniform(9, 11, 99))})
    table["mass"] = table.length**5 * rng.normal(1, 0.02, 100)
    assert not find_outliers(table)
    table = polymers(rng) + 100
    table.loc[7] = 0, -1
    assert [x.row for x in find_outliers(table)] == [7, 7]


@pytest.mark.parametrize("top", [0, 1, 100])
def test_a_tail_below_a_ceiling_holds_no_outliers(top, rng):
    columns = [top - rng.lognormal(-5, 1.1, rows) * max(top, 1) for rows in [20, 100] * 50]
    assert sum(bool(find_outliers(pd.DataFrame(column))) for column in columns) <= 2


def test_a_code_may_fill_most_of_a_column(rng):
    values = np.append([9999] * 70, rng.normal(50, 5, 30))
    assert [x.row for x in find_outliers(pd.DataFrame(values))] == list(range(70))
