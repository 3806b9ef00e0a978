import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx.columns import find_relations

seeds = st.integers(0, 2**32 - 1)
quick = settings(max_examples=15, deadline=None, derandomize=True)


def sentences(table):
    relations = find_relations(table)
    assert all(relation.holds(table).all() for relation in relations)
    return sorted(map(str, relations))


def mixture(rng, rows=60, parts=3):
    shares = pd.DataFrame(rng.dirichlet([2] * parts, rows), columns=list("abcdef")[:parts])
    return shares.assign(heat=rng.uniform(300, 400, rows))


@quick
@given(seeds, st.sampled_from([(1, 16), (1, 3), (1, 2), (100, 1), (100, 0)]), st.integers(12, 200))
def test_shares_are_found_to_sum_to_the_whole_however_they_are_rounded(seed, typed, rows):
    (whole, decimals), table = typed, mixture(np.random.default_rng(seed), rows)
    table[list("abc")] = (whole * table[list("abc")]).round(decimals)
    assert f"a + b + c = {whole}" in sentences(table)


def test_a_row_whose_shares_miss_the_whole_breaks_the_sum():
    (relation,) = find_relations(mixture(np.random.default_rng(0)).round(2))
    rows = pd.DataFrame({"a": [0.5, 0.5, np.nan], "b": 0.25, "c": [0.25, 0.3, 0.9]})
    assert relation.holds(rows).tolist() == [True, False, True]


def test_a_sum_keeps_only_the_terms_that_it_needs():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("xyz"))
    assert sentences(table.assign(f=1.8 * table.y + 320)) == ["1.8 × y = f − 320"]


def test_a_sum_is_found_despite_gaps():
    table = mixture(rng := np.random.default_rng(0))
    assert sentences(table.mask(rng.random(table.shape) < 0.1)) == ["a + b + c = 1"]


def test_flags_of_one_factor_sum_to_one():
    rng = np.random.default_rng(0)
    flags = pd.get_dummies(rng.choice(list("pqr"), 50), dtype=float)
    assert sentences(flags.assign(x=rng.normal(5, 0.1, 50))) == ["p + q + r = 1"]


def test_shares_without_their_remainder_never_exceed_the_whole():
    table = mixture(np.random.default_rng(0), parts=4).drop(columns="d")
    assert sentences(table) == ["a + b + c ≤ 1"]


def test_only_the_links_of_a_chain_of_orderings_are_listed():
    rng = np.random.default_rng(0)
    low = rng.normal(400, 80, 50)
    middle = low + rng.exponential(30, 50)
    table = pd.DataFrame({"low": low, "high": middle + rng.exponential(30, 50), "middle": middle})
    assert sentences(table) == ["low ≤ middle", "middle ≤ high"]


def test_a_grade_fixes_its_density_and_its_maker():
    rng = np.random.default_rng(0)
    grades = pd.DataFrame({"grade": 1000 + 7 * np.arange(12), "density": rng.uniform(2, 9, 12)})
    grades["maker"] = rng.choice(["north", "south"], 12)
    table = grades.sample(80, replace=True, random_state=0).assign(x=rng.normal(50, 1, 80))
    (pairing,) = find_relations(table)
    assert str(pairing) == "grade fixes density, maker"
    assert not pairing.holds(table.assign(density=table.density + 0.01)).any()


def test_repeated_designs_and_full_factorials_have_no_relations():
    designs = pd.DataFrame(np.random.default_rng(0).random((20, 3)) + np.array([0, 5, 10]))
    assert sentences(pd.concat([designs] * 3)) == []
    levels = [[6, 8, 10], [0, 50, 100], [1.5, 2], ["p", "q"]]
    assert sentences(pd.MultiIndex.from_product(levels).to_frame(index=False)) == []


@pytest.mark.parametrize("rows", [10, 20, 100])
def test_independent_columns_seldom_seem_related(rows):
    rng = np.random.default_rng(rows)

    def table():
        smooth = rng.random((rows, 4)) * rng.uniform(0.3, 2, 4) + rng.random(4) * [0, 0, 1, 1]
        return pd.DataFrame(np.hstack([smooth.round(2), rng.integers(1, 4, (rows, 2))]))

    assert sum(bool(find_relations(table())) for _ in range(100)) <= 5


def test_a_close_correlation_is_no_sum():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 80)
    assert sentences(pd.DataFrame({"x": x, "y": 3 * x + rng.normal(0, 1, 80) - 500}).round(2)) == []


def test_a_sum_is_found_where_a_few_cells_have_more_digits():
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 80)
    table = pd.DataFrame(shares.round(2), columns=list("abc"))
    table.loc[:2] = shares[:3].round(4)
    assert [str(each) for each in find_relations(table)] == ["a + b + c = 1"]


@quick
@given(seeds, st.sampled_from(["%.3g", "%.4g", "%.6g", "float32"]), st.integers(30, 300))
def test_a_sum_is_found_in_significant_digits(seed, form, rows):
    table = pd.DataFrame(np.random.default_rng(seed).lognormal(size=(rows, 3)), columns=list("abc"))
    table["t"] = table.sum(axis=1)
    table = table.astype(form) if form == "float32" else table.map(lambda x: float(form % x))
    assert "a + b + c = t" in sentences(table)


@quick
@given(seeds, st.sampled_from([1, 100, 2400]))
def test_scattered_shares_are_found_among_columns_with_many_gaps(seed, whole):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet([3] * 6, 100)
    table = pd.DataFrame(whole * shares, columns=list("acegik")).round(3)
    table[list("bdfhjl")] = shares @ rng.normal(size=(6, 6)) + rng.normal(0, 0.1, (100, 6))
    table = table.sort_index(axis=1).mask(rng.random((100, 12)) < 0.2)
    assert f"a + c + e + g + i + k = {whole}" in sentences(table)


def test_parts_never_exceed_their_total(rng):
    total, shares = rng.uniform(10, 300, 200), rng.dirichlet([2, 2, 1], 200)
    table = pd.DataFrame({"t": total, "b": total * shares[:, 0], "c": total * shares[:, 1]})
    assert "b + c ≤ t" in sentences(table)


@pytest.mark.parametrize("factor", [1.3, 10])
def test_a_mistyped_share_keeps_the_sum_and_a_rare_ingredient_is_no_slip(factor, rng):
    table = mixture(rng, 100).round(3)
    table.loc[5, "a"] *= factor
    (found,) = find_relations(table, slips=True)
    assert str(found) == "a + b + c = 1" and np.flatnonzero(~found.holds(table)).tolist() == [5]
    table["d"] = (1 - table.a - table.b - table.c) * (table.index == 5)
    assert all(each.holds(table).all() for each in find_relations(table, slips=True))


def test_constants_are_as_round_as_the_rows_allow(rng):
    heat = rng.normal(100, 30, 120)
    table = pd.DataFrame({"C": heat.round(1), "F": (1.8 * heat + 32).round()})
    assert sentences(table.assign(K=(heat + 273.15).round(2))) == [
        "1.8 × C = F − 32",
        "C = K − 273.15",
    ]


def test_columns_that_barely_overlap_are_ordered_only_if_that_binds(rng):
    height = rng.choice([3.5, 7], 800)
    load = height * 3 - 4.5 + rng.uniform(0, 10, 800)
    assert sentences(pd.DataFrame({"height": height, "load": load})) == []
