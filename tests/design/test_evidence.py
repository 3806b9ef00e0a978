"""Only independent, complete evidence bounds a statistic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import plomfx
from benchmarks import adverse
from plomfx.estimate import CONFIDENCE

HOW = {"random_state": 0, "workers": 1, "progress": False}
AVERAGES = [plomfx.mean("y"), plomfx.rms("y"), plomfx.std("y"), plomfx.cvar("y", 0.9)]
ALL = [*AVERAGES, plomfx.quantile("y", 0.9), plomfx.exceedance("y", 1)]


def lightest(limit):
    return plomfx.DesignProblem({"x": (1, 9)}, plomfx.mean("mass"), [limit])


def summary(simulate, count=60):
    result = plomfx.propagate(simulate, {"x": 1}, count, **HOW)
    return result.summary.set_index("statistic"), str(result)


@pytest.mark.parametrize("statistic", AVERAGES, ids=str)
@pytest.mark.parametrize("value", [0, 1, 0.1, 7e-9])
def test_equal_values_bound_no_average(statistic, value):
    assert statistic.estimate(np.full(100, float(value))).high == np.inf


@given(st.sampled_from(ALL), st.integers(0, 999), st.integers(1, 5), st.floats(-1e6, 1e6))
def test_the_interval_with_failures_holds_the_estimate_whatever_they_would_have_given(
    statistic, seed, failed, value
):
    sample = np.random.default_rng(seed).normal(size=80)
    found = statistic.estimate_with_gaps(np.append(sample, [np.nan] * failed), 1, CONFIDENCE)
    assert found.low <= statistic.estimate(np.append(sample, [value] * failed)).value <= found.high


@pytest.mark.parametrize("events", [0, 1, 3, 10])
def test_the_mean_of_an_event_is_bounded_no_tighter_than_its_probability(events):
    sample = 1.0 * (np.arange(120) < events)
    found = plomfx.mean("y").estimate_with_gaps(sample, 1, CONFIDENCE, unseen=[0, 1])
    exact = stats.binomtest(events, 120).proportion_ci().high
    assert exact <= found.high < 1.3 * exact


def test_a_heavy_tails_mean_is_seldom_above_its_interval(rng):
    law = stats.lognorm(1)
    missed = sum(plomfx.mean("y").estimate(x).high < law.mean() for x in law.rvs((1000, 120), rng))
    assert missed <= stats.binom.ppf(0.999, 1000, 0.025)


@pytest.mark.parametrize("size", [1, 1e6])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_an_event_that_never_happened_confirms_no_limit_below_what_the_runs_resolve(size, noise):
    def simulate(design, rng):
        loss = size * (rng.normal() > 3 + design["x"])
        return {"mass": design["x"] + noise * rng.normal(), "y": loss}

    result = plomfx.optimize(lightest(plomfx.mean("y") <= 1e-5 * size), simulate, budget=100, **HOW)
    assert result.feasible is None and "Nothing varied" in result.conclusion
    assert len(result.runs) == 100 and result.runs_needed is None


def test_a_probability_of_an_event_that_never_happened_is_still_confirmed():
    def simulate(design, rng):
        return {"mass": design["x"], "y": rng.normal() > 9}

    result = plomfx.optimize(
        lightest(plomfx.exceedance("y", 0.5) <= 0.1), simulate, budget=100, **HOW
    )
    assert result.feasible and result.objective == plomfx.Estimate(1, 1, 1)


def test_a_limit_on_an_output_that_is_not_random_needs_no_margin():
    def simulate(design, rng):
        return {"mass": 2 * design["x"], "y": rng.normal(10, 1) / design["x"]}

    problem = plomfx.DesignProblem({"x": (1, 9)}, plomfx.mean("y"), [plomfx.mean("mass") <= 10])
    result = plomfx.optimize(problem, simulate, budget=100, **HOW)
    assert result.feasible and 4.95 < result.design["x"] <= 5
    assert result.constraints[0].low == result.constraints[0].high == 2 * result.design["x"]


@pytest.mark.parametrize("seen", [False, True])
def test_a_rare_loss_never_ends_the_study_early_or_has_an_exact_mean(seen):
    """The loss strikes one run of the search, or none, and never a fresh run."""

    def simulate(design, rng, run):
        rng.random()
        spike = seen and run.number == 25
        return {"y": (1 + (design["x"] - 0.3) ** 2) * (100 if spike else 1), "z": rng.normal()}

    simulate.takes_run = True
    limits = [plomfx.mean("z") <= 9] * seen
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y"), limits)
    result = plomfx.optimize(problem, simulate, budget=150, **HOW)
    assert len(result.runs) == 150 and result.objective.high > 1 + 99 / 150


@pytest.mark.parametrize("statistic", AVERAGES, ids=str)
@pytest.mark.parametrize("failure", [np.nan, np.inf, "error"])
def test_failures_in_the_tail_confirm_no_average(statistic, failure):
    def simulate(design, rng):
        load = rng.lognormal(0, 0.5)
        return {"mass": design["x"], "y": load / design["x"] if load < 1.9 else 1 * float(failure)}

    result = plomfx.optimize(lightest(statistic <= 1), simulate, budget=80, **HOW)
    assert result.failed_runs and result.feasible is None and result.runs_needed is None
    assert "could have had any value" in result.conclusion and result.objective.high < 10


def test_failures_count_with_a_cheap_model_and_in_a_table_too():
    def cheap(design, rng):
        return {"mass": design["x"], "y": rng.lognormal(0, 0.5) / design["x"]}

    def full(design, rng):
        outputs = cheap(design, rng)
        assert outputs["y"] * design["x"] < 1.5
        return outputs

    problem = lightest(plomfx.mean("y") <= 0.5)
    result = plomfx.optimize(problem, full, cheap=cheap, budget=200, **HOW)
    assert result.failed_runs and result.feasible is None
    own = result.runs.query(f"stage == 'verify' and x == {result.design['x']!r}")
    assert f"{len(own)} of them with the full" in str(result)
    table = plomfx.propagate(full, [{"x": x} for x in np.linspace(1, 9, 150)], 1, **HOW).runs
    assert plomfx.optimize(problem, table, random_state=0).feasible is None


@pytest.mark.parametrize("statistic", ALL[2:], ids=str)
@pytest.mark.parametrize("draws", [False, True])
def test_a_model_that_seeds_itself_confirms_nothing_about_its_scatter(statistic, draws):
    def simulate(design, rng):
        mass = design["x"] + (0.01 * rng.normal() if draws else 0)
        return {"mass": mass, "y": np.random.default_rng(42).normal(2, 1) / design["x"]}

    result = plomfx.optimize(lightest(statistic <= 0.5), simulate, budget=80, **HOW)
    assert result.feasible is None and "Nothing varied" in str(result)


def test_replayed_draws_count_once():
    own = adverse.Replaying(0)
    table, text = summary(lambda design, rng: {"y": own().normal()}, 80)
    once = plomfx.mean("y").estimate(np.array([own().normal() for _ in range(8)]))
    assert table.loc["mean(y)", "high"] == pytest.approx(once.high) and "Only 8 of the 80" in text


def test_equal_draws_from_rng_all_count():
    table, text = summary(lambda design, rng: {"y": rng.choice([np.e, np.pi, 4.1234567])}, 300)
    assert table.loc["mean(y)", "high"] - table.loc["mean(y)", "low"] < 0.2 and "Only" not in text


def test_a_global_seed_replays_nothing_on_resuming(tmp_path):
    def simulate(design, rng):
        return {"y": np.random.normal()}  # noqa: NPY002

    for count in (20, 40):
        np.random.seed(0)  # noqa: NPY002
        runs = plomfx.propagate(simulate, {"x": 1}, count, folder=tmp_path, **HOW).runs
    assert runs["y"].nunique() == 40
    assert runs["y"].equals(plomfx.propagate(simulate, {"x": 1}, 40, **HOW).runs["y"])


def test_a_summary_takes_equal_values_as_exact_only_with_a_reason():
    table, text = summary(lambda design, rng: {"y": 1.5 + 100 * (rng.random() < 1e-9)})
    assert table.loc["mean(y)", "high"] == np.inf and "rare event" in text
    table, text = summary(lambda design, rng: {"y": 1.5})
    assert table.loc["mean(y)", "high"] == 1.5 and "Nothing varied" in text
    table, _ = summary(lambda design, rng: {"y": 1.5, "z": rng.normal(), "broke": False})
    assert list(table.loc[["mean(y)", "mean(broke)"], "high"]) == [1.5, np.inf]


def noisy(row, rng):
    return {"y": (row["x"] - 0.4) ** 2 + 0.1 * rng.normal()}


@pytest.mark.parametrize("dropped", [[], ["realization"]])
def test_rows_that_are_told_twice_count_once(dropped, rng):
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y"))
    search = plomfx.Search(problem, budget=60, random_state=0)
    while len(batch := search.ask(12)):
        rows = pd.DataFrame([row | noisy(row, rng) for row in batch.to_dict("records")])
        search.tell(rows := rows.drop(columns=dropped))
    before = search.result().objective
    search.tell(rows)
    search.tell(rows[::-1])
    after = search.result().objective
    assert after.low <= before.low + 1e-12 and after.high >= before.high - 1e-12
    assert dropped or (after == before and len(search.runs) == 60)


@pytest.mark.parametrize("digits", [2, 12])
def test_a_table_pasted_twice_gives_the_same_answer_and_is_not_taken_as_deterministic(digits, rng):
    table = pd.DataFrame([{"x": x} | noisy({"x": x}, rng) for x in rng.random(40)])
    table["y"] = table["y"].round(digits)
    problem, twice = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y")), pd.concat([table] * 2)
    once = plomfx.optimize(problem, table, random_state=0)
    again = plomfx.Search(problem, random_state=0, runs=twice).result()
    assert not again.deterministic
    assert (again.design, again.objective, len(again.runs)) == (once.design, once.objective, 40)


def test_what_the_search_cannot_do_is_said():
    def simulate(design, rng):
        return {"mass": design["x"], "y": rng.normal() / design["x"]}

    result = plomfx.optimize(
        lightest(plomfx.exceedance("y", 9) <= 1e-4), simulate, budget=40, **HOW
    )
    assert "No search has that many" in result.conclusion
    decades = plomfx.DesignProblem({"x": (1e-6, 0.1)}, plomfx.mean("mass"))
    assert "log scale" in str(plomfx.optimize(decades, simulate, budget=20, **HOW))
    with pytest.warns(UserWarning, match="GB"), pytest.raises(plomfx.runs.SimulationError):
        plomfx.optimize(decades, lambda design, rng: {}, budget=8000, **HOW)


def test_a_table_of_passes_and_failures_gives_each_designs_own_probability(rng):
    x, limit = np.repeat(np.linspace(0, 1, 5), 40), plomfx.exceedance("y", 0.5) <= 0.3
    problem, covered = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("mass"), [limit]), 0
    for _ in range(6):
        table = pd.DataFrame({"x": x, "mass": x, "y": 1.0 * (rng.random(200) < 0.5 * 50**-x)})
        result = plomfx.optimize(problem, table, random_state=0)
        truth, found = 0.5 * 50 ** -result.design["x"], result.constraints[0]
        assert truth <= 0.3 or not result.feasible
        covered += found.low <= truth <= found.high
    assert covered >= 5


@pytest.mark.parametrize("seed", range(4))
def test_scatter_from_a_models_own_generator_is_found_even_if_it_is_often_clipped(seed):
    own = np.random.default_rng(seed)

    def simulate(design, rng):
        return {"mass": design["x"], "y": 1 / design["x"] + max(own.normal(2, 2) - design["x"], 0)}

    result = plomfx.optimize(lightest(plomfx.mean("y") <= 0.7), simulate, budget=60, **HOW)
    assert not result.deterministic


def test_verification_runs_that_were_never_told_count_as_failed(rng):
    search = plomfx.Search(lightest(plomfx.mean("y") <= 0.5), budget=60, random_state=0)
    while len(batch := search.ask(12)) and len(search.runs) < 50:
        loads = rng.lognormal(0, 0.5, len(batch))
        search.tell(batch.assign(mass=batch["x"], y=loads / batch["x"])[loads < 1.4])
    result = search.result()
    assert result.failed_runs and result.feasible is None


def test_rows_that_are_told_without_their_labels_still_verify(rng):
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y"))
    search = plomfx.Search(problem, budget=60, random_state=0)
    while len(batch := search.ask(12)):
        search.tell([{"x": x} | noisy({"x": x}, rng) for x in batch["x"]])
    assert search.result().verification_runs >= 30


def test_a_design_that_fails_its_verification_is_not_called_the_nearest():
    def simulate(design, rng, run):
        return {"mass": design["x"], "y": rng.normal(5 + 5 * (run.stage == "verify")) / design["x"]}

    simulate.takes_run = True
    result = plomfx.optimize(lightest(plomfx.mean("y") <= 2), simulate, budget=30, **HOW)
    assert result.feasible is False and "a larger budget may find one" in result.conclusion
