"""A statistic that defines only ``estimate`` works wherever the built-in ones do."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import plomfx
from plomfx.design import STATISTICS, Statistic
from plomfx.design.randomness import Randomness
from plomfx.design.verification import Verification
from plomfx.estimate import CONFIDENCE, Estimate, estimate_mean

QUIET = {"random_state": 0, "workers": 1, "progress": False}


class variance(Statistic):
    """E[(Y − E[Y])²]."""

    range = (0, np.inf)

    def estimate(self, sample, confidence=CONFIDENCE):
        squares = (sample - sample.mean()) ** 2 * len(sample) / (len(sample) - 1)
        return estimate_mean(squares, confidence)


def with_influences(value, influences, confidence):
    """The delta method's interval."""
    error = influences.std(ddof=1) / np.sqrt(len(influences))
    half_width = special.stdtrit(len(influences) - 1, (1 + confidence) / 2) * error
    return Estimate(value, value - half_width, value + half_width)


class variation(Statistic):
    def estimate(self, sample, confidence=CONFIDENCE):
        ratio, scores = sample.std() / sample.mean(), (sample - sample.mean()) / sample.std()
        return with_influences(ratio, ratio * (scores**2 / 2 - ratio * scores), confidence)


@dataclass(frozen=True)
class mean_plus(Statistic):
    deviations: float

    def estimate(self, sample, confidence=CONFIDENCE):
        spread, offsets = sample.std(), sample - sample.mean()
        influences = offsets + self.deviations * offsets**2 / (2 * spread or 1)
        return with_influences(sample.mean() + self.deviations * spread, influences, confidence)


class overload(Statistic):
    def estimate(self, sample, confidence=CONFIDENCE):
        return estimate_mean((sample - 12).clip(0), confidence)


def simulate(design, rng):
    """The mean falls with x, and the scatter grows."""
    x = design["x"]
    return {"y": rng.normal(12 - 4 * x, 0.2 + 2 * x**2), "cost": 1 - x}


def cheap(design, rng):
    return {name: 1.1 * value for name, value in simulate(design, rng).items()}


def true_variance(x):
    return (0.2 + 2 * x**2) ** 2


LIMITED = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("cost"), [variance("y") <= 1])
SHAPES = stats.norm.ppf((np.arange(400) + 0.5) / 400)


@pytest.mark.parametrize(
    "statistic", [variance("y"), variation("y"), mean_plus("y", 3), overload("y")], ids=str
)
@pytest.mark.parametrize("is_logged", [False, True])
def test_its_surfaces_are_its_values_for_each_law(statistic, is_logged, rng):
    location, scale = rng.uniform(1, 20, (50, 40)), rng.uniform(0.01, 3, (50, 40))
    if is_logged:
        location, scale = np.log(location), scale / 10
    found = (statistic.of_log_family if is_logged else statistic.of_family)(location, scale, SHAPES)
    samples = location[0, :, None] + scale[0, :, None] * SHAPES
    exact = [statistic.estimate(np.exp(x) if is_logged else x).value for x in samples]
    np.testing.assert_allclose(found[0], exact, rtol=0.01, atol=1e-3 * np.std(exact))


def test_a_large_offset_does_not_coarsen_its_surfaces(rng):
    class offset_variance(Statistic):
        def estimate(self, sample, confidence=CONFIDENCE):
            return Estimate(1e6 + sample.var(), -np.inf, np.inf)

    scale = rng.uniform(0, 1, 1000)
    found = offset_variance("y").of_family(np.zeros(1000), scale, SHAPES)
    np.testing.assert_allclose(found - 1e6, scale**2 * SHAPES.var(), atol=2e-3)


@given(st.floats(-1e9, 1e9))
def test_an_output_that_does_not_scatter_has_its_own_values(value):
    assert variance("y").of_constants(np.array([value])) == 0
    assert mean_plus("y", 3).of_constants(np.array([value])) == value


@pytest.mark.parametrize("more", [{}, {"cheap": cheap}], ids=["full", "cheap"])
def test_a_limit_on_it_is_met_and_is_active(more):
    result = plomfx.optimize(LIMITED, simulate, budget=300, **more, **QUIET)
    truth, (found,) = true_variance(result.design["x"]), result.constraints
    assert result.feasible and 0.3 < truth <= 1 and found.low <= truth <= found.high


def test_it_is_minimized():
    problem = plomfx.DesignProblem({"x": (0, 1)}, mean_plus("y", 3))
    result = plomfx.optimize(problem, simulate, budget=200, **QUIET)
    x = result.design["x"]
    truth = 12.6 - 4 * x + 6 * x**2
    # The least is 11.93. The design with the least mean has 14.6.
    assert truth < 12.1 and result.objective.low <= truth <= result.objective.high


def test_four_runs_of_a_noisy_design_seldom_outdo_a_steady_one_in_a_tail(rng):
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.quantile("y", 0.99))

    def series(centre, spread, count):
        values = {"y": rng.normal(centre, spread, count), "realization": np.arange(count)}
        runs = pd.DataFrame(values).assign(x=0.5, mirrored=False)
        return Verification(problem, runs, Randomness.of(runs, ["x"], ["y"], draws=True))

    steady = series(10.3, 0.55, 30)
    assert np.mean([series(8, 2.2, 4).outdoes(steady) for _ in range(50)]) < 0.2
    assert series(5, 0.55, 4).outdoes(steady)


def test_a_table_gives_it_an_interval_that_holds_the_truth(rng):
    runs = pd.DataFrame([{"x": x} | simulate({"x": x}, rng) for x in rng.random(300)])
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("cost"), [variation("y") <= 0.1])
    result = plomfx.optimize(problem, runs, random_state=0)
    x, (found,) = result.design["x"], result.constraints
    truth = np.sqrt(true_variance(x)) / (12 - 4 * x)
    assert 0.04 < truth <= 0.1 and found.low <= truth <= found.high


def test_it_spans_a_pareto_front():
    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("y"))
    front = plomfx.pareto_front(problem, variance("y"), simulate, points=3, budget=200, **QUIET)
    xs = np.array([point.design["x"] for point in front.points])
    assert len(xs) == 3 and true_variance(xs.min()) < 0.1 * true_variance(1) and xs.max() > 0.9
    found = [each.value for each in front.second_values]
    np.testing.assert_allclose(found, true_variance(xs), rtol=3 * np.sqrt(2 / 40))


def test_it_is_searched_by_ask_and_tell():
    search = plomfx.Search(LIMITED, budget=200, random_state=0)
    while len(batch := search.ask(50)):
        rows = batch.to_dict("records")
        search.tell([x | simulate(x, np.random.default_rng(x["realization"])) for x in rows])
    assert 0.2 < true_variance(search.result().design["x"]) <= 1


def test_a_study_file_can_name_it_once_it_is_registered(command, monkeypatch, tmp_path):
    monkeypatch.setitem(STATISTICS, "variance", variance)
    monkeypatch.setitem(STATISTICS, "mean_plus", mean_plus)
    (tmp_path / "model.py").write_text(
        "def simulate(design, rng):\n"
        "    return {'y': rng.normal(12 - 4 * design['x'], 0.2 + 2 * design['x'] ** 2)}\n"
    )
    (tmp_path / "study.toml").write_text(
        'minimize = "mean_plus(y, 3)"\nconstraints = ["variance(y) <= 2"]\nbudget = 100\n'
        '[variables]\nx = [0, 1]\n[model]\npython = "model.py:simulate"\n'
    )
    status, printed = command("optimize", "study.toml", "--workers", 1)
    assert status == 0 and "variance(y) <= 2" in printed and "is feasible" in printed, printed
    (report,) = tmp_path.rglob("report.html")
    assert "minimize mean_plus(y, 3)" in report.read_text()


def test_a_ratio_is_searched_though_it_has_no_value_without_scatter():
    class signal_to_noise(Statistic):
        def estimate(self, sample, confidence=CONFIDENCE):
            value = float(sample.mean()) / float(sample.std())
            scores = (sample - sample.mean()) / sample.std()
            return with_influences(value, scores - value * scores**2 / 2, confidence)

    problem = plomfx.DesignProblem({"x": (0, 1)}, plomfx.mean("cost"), [signal_to_noise("y") >= 10])
    result = plomfx.optimize(problem, simulate, budget=120, **QUIET)
    x = result.design["x"]
    assert result.feasible and 10 <= (12 - 4 * x) / np.sqrt(true_variance(x)) < 25


def test_failures_and_equal_values_leave_it_unbounded(rng):
    for sample in np.append(rng.random(50), np.nan), np.zeros(50):
        assert variance("y").estimate_with_gaps(sample, 1, CONFIDENCE).high == np.inf
    unseen = variance("y").estimate_with_gaps(np.zeros(50), 1, CONFIDENCE, unseen=[0, 1])
    assert 1 / 51 < unseen.high < 0.25


def test_an_interval_that_is_not_a_number_gives_no_verdict(rng):
    class vague(Statistic):
        def estimate(self, sample, confidence=CONFIDENCE):
            return Estimate(sample.mean(), np.nan, np.nan)

    found = vague("y").estimate_with_gaps(rng.random(20), 1, CONFIDENCE)
    assert (vague("y") <= 5).holds(found) is None


def test_parameters_tell_statistics_apart_without_a_dataclass():
    class shifted(Statistic):
        def __init__(self, output, shift):
            super().__init__(output)
            self.shift = shift

        def estimate(self, sample, confidence=CONFIDENCE):
            return estimate_mean(sample + self.shift, confidence)

    assert len({shifted("y", 1), shifted("y", 1), shifted("y", 2)}) == 2


def test_what_cannot_be_right_is_refused():
    class bare(Statistic):
        def estimate(self, sample, confidence=CONFIDENCE):
            return sample.var()

    class undefined(Statistic):
        def estimate(self, sample, confidence=CONFIDENCE):
            return estimate_mean(np.log(-sample), confidence)

    for statistic, words in (bare("y"), r"plomfx\.Estimate"), (undefined("y"), "not a finite"):
        with pytest.raises(ValueError, match=words):
            plomfx.optimize(
                plomfx.DesignProblem({"x": (0, 0.3)}, statistic), simulate, budget=40, **QUIET
            )
    with pytest.raises(ValueError, match="only conditional means"):
        plomfx.optimize(LIMITED, simulate, method="paper", **QUIET)
    with pytest.raises(TypeError, match="would still treat it as std"):
        type("squared", (plomfx.std,), {"estimate": variance.estimate})
