"""A known error of the mesh, in the search, the intervals and the verdict."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import plomfx
from plomfx.design import STATISTICS
from plomfx.design.discretization import CheckedRun, Convergence, MeshError, OutputError
from plomfx.estimate import Estimate
from plomfx.runs import SimulationError

QUIET = {"random_state": 0, "workers": 1, "progress": False}
SCATTER = 0.05


def bar(design, rng):
    return {"mass": design["area"], "stress": (100 + 100 * SCATTER * rng.normal()) / design["area"]}


def exact_bar(design, rng):
    return {"mass": design["area"], "stress": 100 / design["area"]}


class Finer:
    """The stress on a converged mesh is higher by ``share(design)``, give or take ``doubt``."""

    def __init__(self, share=lambda design: 0.1, doubt=0.005, convergence=Convergence.CONVERGES):
        self.share, self.doubt, self.convergence, self.calls = share, doubt, convergence, []

    def __call__(self, campaign, design, realizations):
        self.calls.append((design, realizations))
        share = self.share(design)
        error = Estimate(share, share - min(self.doubt, 1), share + self.doubt)
        outputs = {"stress": MeshError([1, 1 + share], error, self.convergence, True)}
        return [CheckedRun(design, number, [10, 40], outputs) for number in realizations]


def lightest(limit):
    return plomfx.DesignProblem({"area": (0.5, 3)}, plomfx.mean("mass"), [limit])


@pytest.mark.parametrize(
    "limit",
    [plomfx.quantile("stress", 0.8) <= 80, plomfx.exceedance("stress", 80) <= 0.2],
    ids=str,
)
def test_a_search_leaves_room_for_the_error_and_resumes_without_a_check(limit, tmp_path):
    finer, how = Finer(), {"budget": 100, "folder": tmp_path, **QUIET}
    result = plomfx.optimize(lightest(limit), bar, finer=finer, **how)
    least = 1.1 * 100 * (1 + SCATTER * stats.norm.ppf(0.8)) / 80
    assert result.feasible and least < result.design["area"] < 1.12 * least
    assert len(finer.calls) == 2 and finer.calls[-1][0] == result.design
    written = json.loads(json.dumps(result.to_dict()))["constraints"][0]
    assert written["sampling"]["high"] <= written["high"] <= limit.limit
    assert written["mesh"]["value"] >= 0 and "would change stress by +10 [" in str(result)
    again = plomfx.optimize(lightest(limit), bar, finer=finer, **how)
    assert len(finer.calls) == 2 and str(again) == str(result)


def test_a_search_learns_of_a_large_error_in_time_and_says_what_it_costs():
    limit = plomfx.quantile("stress", 0.8) <= 80
    result = plomfx.optimize(lightest(limit), bar, budget=100, finer=Finer(lambda _: 0.5), **QUIET)
    least = 1.5 * 100 * (1 + SCATTER * stats.norm.ppf(0.8)) / 80
    assert result.feasible and least < result.design["area"] < 1.12 * least
    refining = result.runs["area"][result.runs["stage"] == "refine"]
    assert refining.median() == pytest.approx(result.design["area"], rel=0.1)
    assert "stress may be 50 % higher" in result.conclusion


def test_a_doubt_that_all_runs_share_only_scales_a_standard_deviation():
    asked = [plomfx.std("stress")]
    result = plomfx.propagate(
        bar, {"area": 1}, 20, statistics=asked, finer=Finer(doubt=0.05), **QUIET
    )
    (row,) = result.headline.to_dict("records")
    assert row["high"] == pytest.approx(1.15 * row["sampling high"])


def test_errors_by_chance_are_no_bias():
    errors = [
        MeshError([1, 1 + x], Estimate(x, x, x), Convergence.CONVERGES, True, is_scatter=True)
        for x in (-0.06, -0.1, -0.13)
    ]
    assert str(OutputError.of(errors)) == "up to ±13 % from run to run"
    assert OutputError.of(errors).error.value == 0


def test_a_deterministic_search_heeds_an_error_that_grows_towards_its_answer():
    finer = Finer(lambda design: 0.05 if not finer.calls[1:] else 0.15)
    result = plomfx.optimize(
        lightest(plomfx.mean("stress") <= 80), exact_bar, budget=60, finer=finer, **QUIET
    )
    assert result.feasible and 1.15 < result.design["area"] / 1.25 < 1.3


def test_each_point_of_a_front_is_checked():
    problem, second = lightest(plomfx.mean("stress") <= 80), plomfx.mean("stress")
    front = plomfx.pareto_front(problem, second, bar, points=2, budget=60, finer=Finer(), **QUIET)
    for point, value in zip(front.points, front.second_values, strict=True):
        assert point.feasible and point.mesh_check.runs[0].design == point.design
        assert value.low < 110 / point.design["area"] < value.high


def failing(campaign, design, realizations):
    raise SimulationError("it does not fit")


@pytest.mark.parametrize(
    ("finer", "cause"),
    [
        (Finer(doubt=np.inf, convergence=Convergence.SINGULAR), "stress is singular"),
        (failing, "the mesh could not be checked"),
    ],
)
def test_a_limit_on_an_output_without_a_bound_never_holds(finer, cause):
    limit = plomfx.mean("stress") >= 1
    result = plomfx.optimize(lightest(limit), exact_bar, budget=12, finer=finer, **QUIET)
    assert result.feasible is None and cause in result.verdict and result.runs_needed is None
    runs = plomfx.propagate(bar, {"area": 1}, 5, constraints=[limit], finer=finer, **QUIET)
    assert runs.limits[0].holds is None and cause in runs.verdict


def test_the_checked_runs_are_those_at_the_limit_and_of_few_designs():
    finer, limit = Finer(), plomfx.quantile("stress", 0.95) <= 112
    result = plomfx.propagate(bar, {"area": 1}, 200, constraints=[limit], finer=finer, **QUIET)
    first = result.runs["stress"].rank(pct=True)[finer.calls[0][1][0]]
    assert first == pytest.approx(0.95, abs=0.01)
    assert limit.holds(result.limits[0].finding.parts.sampling) and result.limits[0].holds is None
    designs = [{"area": x} for x in (2, 1, 1.5, 9, 2.5)]
    many = plomfx.propagate(exact_bar, designs, 1, finer=Finer(), **QUIET)
    assert "at area = 2; area = 1; area = 9," in str(many)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.floats(-0.3, 0.3))
def test_every_interval_holds_the_statistic_of_the_converged_runs(share):
    arguments = {"quantile": [0.7], "cvar": [0.5], "exceedance": [100.0]}
    asked = [kind("stress", *arguments.get(name, [])) for name, kind in STATISTICS.items()]
    result = plomfx.propagate(
        bar, {"area": 1}, 20, statistics=asked, finer=Finer(lambda _: share), **QUIET
    )
    for statistic, row in zip(asked, result.headline.itertuples(), strict=True):
        for factor in 1, 1 + share:
            true = statistic.estimate(factor * result.runs["stress"].to_numpy())
            assert row.low - 1e-9 <= true.low and true.high <= row.high + 1e-9
