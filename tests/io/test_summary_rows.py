import itertools

import numpy as np
import pandas as pd
import pytest

from plomfx.io import read_table

RNG = np.random.default_rng(0)
TESTS = pd.DataFrame(RNG.lognormal(3, 0.5, (12, 3)).round(1), columns=["a", "b", "c"])
TESTS.index = pd.Index([f"S{i}" for i in range(12)], name="specimen")


def read(folder, *parts):
    pd.concat(parts).round(2).to_csv(folder / "t.csv", index_label="specimen")
    return read_table(folder / "t.csv")


def rows(table, **statistics):
    return table.agg(list(statistics.values())).set_axis(list(statistics))


@pytest.mark.parametrize(
    "statistics",
    [
        {"Mean": "mean", "SD": "std", "n": "count"},
        {"Min": "min", "Median": "median", "Max": "max"},
        {"Mittelwert:": "mean", "Standardabweichung": "std"},
        {"ÉCART-TYPE": "std"},
        {"合计": "sum"},
        {"Keskiarvo": "mean", "Keskihajonta": "std"},
        {"": "sum"},
    ],
)
@pytest.mark.parametrize("numbered", [False, True])
def test_summaries_below_the_specimens_are_left_out_and_named(statistics, numbered, tmp_path):
    tests = TESTS.reset_index(drop=True) if numbered else TESTS
    table = read(tmp_path, tests, rows(tests, **statistics))
    np.testing.assert_array_equal(table.numbers[["a", "b", "c"]], TESTS)
    assert ("specimen" in table.numbers) == numbered
    assert all(str(14 + i) in table.notes[0] for i in range(len(statistics)))


def test_summaries_of_groups_and_at_the_top_are_left_out(tmp_path):
    groups = [TESTS[:4], TESTS[4:8], TESTS[8:]]
    parts = [part for group in groups for part in (group, rows(group, Mean="mean", SD="std"))]
    table = read(tmp_path, rows(TESTS, Total="sum"), *parts, rows(TESTS, Mean="mean"))
    np.testing.assert_array_equal(table.numbers, TESTS)


def test_summaries_of_each_level_are_left_out(tmp_path):
    tests = TESTS.set_axis(["A", "B", "N"] * 4)
    means = tests.groupby(level=0).mean().rename("Mean of {}".format)
    np.testing.assert_array_equal(read(tmp_path, tests, means[:2]).numbers, TESTS)


def test_a_stale_summary_goes_by_its_label(tmp_path):
    table = read(tmp_path, TESTS, rows(TESTS[:6], Average="mean", Max="min"))
    assert len(table.numbers) == 12 and "14 ('Average'), 15 ('Max')" in table.notes[0]


@pytest.mark.parametrize(
    ("name", "position"), [("Max", 11), ("SD", 11), ("N", 0), ("Mean", 5), ("Total oil", 11)]
)
def test_a_specimen_with_the_name_of_a_statistic_is_kept(name, position, tmp_path):
    table = read(tmp_path, TESTS.rename({f"S{position}": name}))
    np.testing.assert_array_equal(table.numbers, TESTS)


@pytest.mark.parametrize("levels", [[1.25, 2.35], [1.11, 1.22, 1.33, 1.77, 1.88, 1.99]])
def test_the_centre_of_a_planned_design_is_a_specimen(levels, tmp_path):
    plan = pd.DataFrame(itertools.product(levels, repeat=3), columns=["a", "b", "c"])
    plan.loc[len(plan)] = plan.mean()
    assert len(read(tmp_path, plan).numbers) == len(plan)


@pytest.mark.parametrize("names", [["95% CI"], ["Wsp. zm."], ["LSL", "USL", "Target"]])
@pytest.mark.parametrize("groups", [1, 3])
def test_rows_below_a_summary_go_with_it(names, groups, tmp_path):
    size, parts = 12 // groups, []
    for group in (TESTS[i : i + size] for i in range(0, 12, size)):
        parts += [group, rows(group, Mean="mean"), TESTS[: len(names)].set_axis(names) / 7]
    table = read(tmp_path, *parts)
    np.testing.assert_array_equal(table.numbers, TESTS)
    assert names[0] in " ".join(table.notes)


@pytest.mark.parametrize("names", [["S20"], ["B-1", "B-2"], ["B", "B"]])
def test_specimens_below_a_summary_stay(names, tmp_path):
    later = TESTS[: len(names)].set_axis(names) * 2
    table = read(tmp_path, TESTS, rows(TESTS, Mean="mean"), later)
    np.testing.assert_array_equal(table.numbers, pd.concat([TESTS, later]))


@pytest.mark.parametrize(
    ("label", "at_end"),
    [("", False), ("{}", False), ("{}-avg", False), ("{} (n=4)", False), ("{}", True)],
)
def test_means_of_groups_need_no_label(label, at_end, tmp_path):
    groups = [TESTS[4 * k : 4 * k + 4].set_axis([name] * 4) for k, name in enumerate("ABC")]
    means = [rows(group, **{label.format(group.index[0]): "mean"}) for group in groups]
    parts = groups + means if at_end else itertools.chain(*zip(groups, means, strict=True))
    np.testing.assert_array_equal(read(tmp_path, *parts).numbers, TESTS)


def test_replicates_and_pending_centres_are_no_means(tmp_path):
    plan = pd.DataFrame({"a": [1.25, 2.75, 2, 2], "b": [10.5, 30.1, 20.3, 20.3]})
    plan["y"] = [5.12, 7.31, 6.05, np.nan]
    parts = [(plan + k).set_axis([name] * 4) for k, name in enumerate("ABC")]
    assert len(read(tmp_path, *parts).numbers) == 12
