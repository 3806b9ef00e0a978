"""Asking a table for its next experiments."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.spatial.distance import cdist, pdist

import plomfx
from plomfx.design.experiments.acquisition import log_improvement
from plomfx.studies.user import Study

NAMES = ["a", "b"]
SQUARE = plomfx.DesignProblem(dict.fromkeys(NAMES, (0, 1)), plomfx.mean("y"))


def measure(rows, rng, noise=0.01):
    y = 1 + (rows.a - 0.3) ** 2 + (rows.b - 0.6) ** 2
    return rows.assign(y=y + rng.normal(0, noise, len(rows)))


def table(rng, count=30):
    return measure(pd.DataFrame(rng.random((count, 2)), columns=NAMES), rng)


@pytest.mark.parametrize("z", [-30, -2, 0, 3])
def test_the_expected_improvement_is_its_integral(z):
    ratio = integrate.quad(lambda x: x * np.exp(x * z - x * x / 2), 0, np.inf)[0]
    assert log_improvement(np.array(z)) == pytest.approx(np.log(ratio) + stats.norm.logpdf(z))


def test_a_batch_is_spread_and_the_next_one_is_new_whatever_the_tables_size(rng):
    search = plomfx.Search(SQUARE, 20, 0, table(rng, 100))
    first, second = search.ask(6), search.ask(6)
    both = pd.concat([first, second])
    assert len(both) == both.realization.nunique() == 12 and pdist(both[NAMES]).min() > 0.05
    assert both[NAMES].equals(both[NAMES].round(2))
    assert cdist(first[NAMES], [[0.3, 0.6]]).min() < 0.1


def test_an_untried_half_of_the_bounds_is_explored(rng):
    rows = table(rng).assign(a=lambda rows: 0.4 * rows.a)
    rows["y"] = np.sin(25 * rows.a) * np.cos(5 * rows.b)
    assert plomfx.Search(SQUARE, 50, 0, rows).ask(6).a.max() > 0.6


def test_empty_rows_are_pending_until_they_are_told(rng):
    rows = table(rng)
    batch = plomfx.Search(SQUARE, 50, 0, rows).ask(4)
    search = plomfx.Search(SQUARE, 50, 0, pd.concat([rows, batch[NAMES]], ignore_index=True))
    assert cdist(search.ask(4)[NAMES], batch[NAMES]).min() > 0.05
    assert "Pending" in search.notices[0] and search.result().to_dict()["failed_solves"] == 0
    search.tell(measure(batch[NAMES], rng).assign(y=lambda rows: rows.y.mask(rows.index == 0)))
    assert len(search.runs) == 34 and search.result().to_dict()["failed_solves"] == 1


def test_a_region_that_fails_is_left(rng):
    rows = table(rng, 40).assign(y=lambda rows: -rows.a)
    rows["failure"] = np.where(rows.a > 0.7, "it burnt", "")
    assert plomfx.Search(SQUARE, 50, 0, rows).ask(5).a.max() < 0.75


def test_rules_choices_and_logarithms_hold_from_an_empty_table(rng):
    problem = plomfx.DesignProblem(
        {"a": (0, 1), "b": (0, 1), "rate": (1e-5, 0.1), "c": (2, 2)},
        plomfx.mean("y"),
        log=["rate"],
        choices={"gas": ["air", "argon"]},
        rules=["b <= a"],
    )
    search = plomfx.Search(problem, 24, 0, confirmations=0)
    while len(batch := search.ask(12)):
        search.tell(measure(batch, rng).assign(y=lambda rows: rows.y + (rows.gas == "air")))
    runs = search.runs
    assert len(runs.drop_duplicates(problem.variables)) == 24 and (runs.b <= runs.a).all()
    assert all(x == float(f"{x:.3g}") for x in runs.rate) and runs.rate.min() < 1e-4
    assert (runs.gas[12:] == "argon").mean() > 0.7 and search.result().design["gas"] == "argon"


def test_a_constrained_loop_repeats_only_to_confirm_and_says_so(rng):
    def run(rows):
        return measure(rows, rng).assign(z=rows.a + rng.normal(0, 0.01, len(rows)))

    problem = dataclasses.replace(SQUARE, constraints=[plomfx.mean("z") >= 0.6])
    search = plomfx.Search(problem, 22, 0, run(table(rng, 12)), confirmations=6)
    while len(batch := search.ask(8)):
        assert any("confirm" in x for x in search.notices) == (batch.stage == "verify").all()
        search.tell(run(batch))
    result, searched = search.result(), search.runs[search.runs.stage != "verify"]
    assert len(search.runs) == 34 and not searched.duplicated(NAMES).any()
    assert result.feasible and result.verification_runs == 6 and 0.6 < result.design["a"] < 0.66
    assert len(plomfx.Search(problem, 40, 0, search.runs).ask(3).drop_duplicates(NAMES)) == 3


def test_a_deterministic_table_spends_few_runs_on_repeats(rng):
    search = plomfx.Search(SQUARE, 20, 0, measure(table(rng), rng, 0), confirmations=10)
    while len(batch := search.ask(10)):
        search.tell(measure(batch, rng, 0))
    result = search.result()
    assert result.deterministic and result.objective.value == search.runs.y.min() < 1.001
    assert (search.runs.stage == "verify").sum() <= 4


def test_candidates_are_each_proposed_once_and_the_good_ones_first(rng):
    pool = table(rng, 100)
    problem = dataclasses.replace(SQUARE, rules=["a <= 0.9"])
    search, picked = plomfx.Search(problem, 200, 0, pool[:10], pd.concat([pool] * 2)[NAMES]), []
    for count in 8, 8, 200:
        picked += list((batch := search.ask(count)).index)
        search.tell(batch.assign(y=pool.y[batch.index]))
    assert sorted(picked) == list(pool[10:].query("a <= 0.9").index)
    assert len(set(pool.y.nsmallest(8).index) - {*range(10), *picked[:16]}) <= 1
    assert search.ask(1).empty and "every design has been tried" in search.notices[0]


def test_the_command_picks_candidates_by_name_and_knows_its_pending_rows(command):
    command("init", "table")
    grid = pd.MultiIndex.from_product([range(180, 261, 20), [50, 80, 110]]).to_frame(index=False)
    grid.set_axis(["Temperature", "pressure"], axis=1).assign(
        mould=[f"M{k}" for k in grid.index]
    ).to_csv("list.csv", index=False)
    batches = []
    for _ in range(2):
        status, text = command("suggest", "study.toml", "-n", 4, "--candidates", "list.csv")
        batches.append(batch := pd.read_csv("next.csv"))
        pd.concat([pd.read_csv("runs.csv"), batch]).to_csv("runs.csv", index=False)
    both = pd.concat(batches)
    assert status == 0 and "rows 26, 27, 28, 29" in text and both.mould.nunique() == 8
    assert (grid.loc[both.mould.str[1:].astype(int)].to_numpy() == both.iloc[:, :2]).all(axis=None)
    Path("list.csv").write_text("temperature,pressure\n500,50\n")
    assert (
        "none of the 1 candidates"
        in command("suggest", "study.toml", "--candidates", "list.csv")[1]
    )


@pytest.mark.parametrize("again", [0.11, 1.3])
def test_a_result_too_good_for_its_place_is_repeated_once_and_then_believed_or_not(again, rng):
    rows = table(rng, 40)
    rows.loc[7] = 0.85, 0.55, 0.1
    search = plomfx.Search(SQUARE, 50, 0, rows)
    assert search.result().design["a"] < 0.4
    batch = search.ask(2)
    assert list(batch.iloc[0, :3]) == [0.85, 0.55, "check"] and "row 7" in search.notices[0]
    search.tell(batch[:1].assign(y=again))
    assert (search.result().design["a"] > 0.8) == (again < 1)
    assert "check" not in set(search.ask(2).stage)


def test_equal_results_are_followed_by_designs_far_from_them(rng):
    rows = table(rng, 10).assign(y=0.0)
    batch = plomfx.Search(SQUARE, 50, 0, rows).ask(4)[NAMES]
    assert min(pdist(batch).min(), cdist(batch, rows[NAMES]).min()) > 0.15


@pytest.mark.parametrize("start", ["", "a;b;y;note\n", "a,b,y\n", "a,b,y\n0.5,0.5,1.05\n"])
def test_rows_can_be_pasted_below_a_table_that_is_empty_or_lacks_their_labels(start, command, rng):
    path, separator = Path("runs.csv"), ";" if ";" in start else ","
    path.write_text(start)
    Path("study.toml").write_text(
        'minimize = "mean(y)"\nbudget = 16\n[variables]\na = [0, 1]\nb = [0, 1]\n'
        '[model]\ntable = "runs.csv"\n'
    )
    while "Wrote" in (text := command("suggest", "study.toml", "-n", 6)[1]):
        batch = measure(pd.read_csv("next.csv", sep=separator), rng)
        batch.to_csv(path, sep=separator, index=False, mode="a", header=not path.read_text())
    assert "budget of 16 is spent" in text
    assert "4 fresh runs" in Study("study.toml").table().result().basis


@pytest.mark.parametrize("drift", [0, 0.1])
def test_a_confirmed_design_is_the_answer_and_a_refuted_one_gives_way(drift, rng):
    def run(rows, shift=0):
        noise = rng.normal(0, 0.02, len(rows))
        return rows.assign(cost=rows.a + noise / 20, y=rows.a - shift + rng.permutation(noise))

    problem = plomfx.DesignProblem({"a": (0, 1)}, plomfx.mean("cost"), [plomfx.mean("y") >= 0.5])
    rows = run(pd.DataFrame({"a": np.linspace(0, 1, 40)}))
    search = plomfx.Search(problem, 24, 0, rows, confirmations=24 if drift else 4)
    while len(batch := search.ask(6)):
        search.tell(run(batch, drift))
    result, confirmed = search.result(), search.runs.query("stage == 'verify'").a
    assert result.verification_runs >= 4 and result.design["a"] == confirmed.iloc[-1]
    assert (confirmed.nunique() > 1) == (drift > 0)
