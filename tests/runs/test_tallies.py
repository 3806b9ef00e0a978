import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import plomfx
from plomfx.estimate import estimate_share
from plomfx.runs import Tally, forget_failures, realization_rng, succeeded
from plomfx.runs.tallies import estimates
from plomfx.runs.tallies.offers import Offer, offer
from plomfx.runs.tallies.sketch import BINS, ENTRY_BYTES, TAIL, Sketch


def sample(seed, count):
    """Each column has another law: far from zero, heavy-tailed, tiny, tied, constant, drifting."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=count)
    columns = [x, 2e8 + 1e5 * x, np.exp(2 * x), rng.standard_cauchy(count), -1e-12 * np.abs(x)]
    columns += [x.round(), 0 * x, 0 * x + 0.1, np.arange(count) ** 2]
    return np.column_stack(columns).astype(np.float32).astype(float)


def sketch_of(rows):
    sketch = Sketch(rows.shape[1])
    for row in rows:
        sketch.add(row)
    return sketch


def summary(sketch):
    return np.array([*estimates.mean_and_std(sketch), estimates.quantile(sketch, 0.7)])


SEEDS, PROBABILITIES = st.integers(0, 1000), st.floats(0.001, 0.999)


@given(SEEDS, st.integers(2, 2 * TAIL), PROBABILITIES)
def test_few_runs_give_the_estimates_of_a_single_output(seed, count, probability):
    rows = sample(seed, count)
    sketch = sketch_of(rows)
    found = [*estimates.mean_and_std(sketch), estimates.quantile(sketch, probability)]
    for j, column in enumerate(rows.T):
        single = [x._nominal(column, 0.95) for x in (plomfx.mean("y"), plomfx.std("y"))]
        single.append(plomfx.quantile("y", probability).estimate(column))
        expected = [[x.value, x.low, x.high] for x in single]
        scale = np.abs(column).max()
        np.testing.assert_allclose(np.array(found)[..., j], expected, 1e-6, 1e-8 * scale)


@given(SEEDS, st.integers(2 * TAIL + 1, 900))
def test_many_runs_keep_exact_moments_and_tails_and_enclose_the_rest(seed, count):
    rows = sample(seed, count)
    sketch, rising = sketch_of(rows), np.sort(rows, axis=0)
    mean, variance = sketch.mean_and_variance()
    np.testing.assert_allclose(mean, rows.mean(axis=0), rtol=1e-10)
    np.testing.assert_allclose(variance, rows.var(axis=0, ddof=1), rtol=1e-7)
    ranks = np.unique([*range(0, count, 7), TAIL - 1, TAIL, count - TAIL - 1, count - TAIL])
    value, low, high = sketch.ordered(ranks)
    assert (low <= rising[ranks]).all() and (rising[ranks] <= high).all()
    assert (low <= value).all() and (value <= high).all()
    assert (high - low <= 2 / (BINS - 1) * (rising[-TAIL - 1] - rising[TAIL])).all()
    assert (high == low)[(ranks < TAIL) | (ranks >= count - TAIL)].all()


@given(SEEDS, st.integers(2, 500), st.floats(0, 1))
def test_neither_the_order_nor_a_stop_changes_any_bit(seed, count, share):
    rows, stop = sample(seed, count), round(share * count)
    shuffled = np.random.default_rng(seed).permutation(rows)
    resumed = Sketch.of_state(sketch_of(shuffled[:stop]).state())
    for row in shuffled[stop:]:
        resumed.add(row)
    np.testing.assert_array_equal(summary(resumed), summary(sketch_of(rows)))


def test_memory_is_fixed_and_intervals_cover(rng):
    law, size, count = stats.lognorm(0.5), 1500, 2500
    tracemalloc.start()
    sketch = Sketch(size)
    for _ in range(count):
        sketch.add(np.exp(0.5 * rng.normal(size=size)))
    assert tracemalloc.get_traced_memory()[0] < 1.1 * size * ENTRY_BYTES
    tracemalloc.stop()
    found = [*estimates.mean_and_std(sketch), estimates.quantile(sketch, 0.95)]
    for x, true in zip(found, [law.mean(), law.std(), law.ppf(0.95)], strict=True):
        assert np.mean((x.low <= true) & (true <= x.high)) > 0.95 - 4 * np.sqrt(0.05 / size)
    error = np.sqrt(0.05 * 0.95 / count) / law.pdf(law.ppf(0.95))
    assert np.sqrt(np.mean((found[2].value - law.ppf(0.95)) ** 2)) < 1.1 * error


@given(SEEDS, st.integers(20, 100), st.integers(1, 15), PROBABILITIES)
def test_intervals_allow_for_anything_in_the_runs_that_failed(seed, count, missing, probability):
    rows = sample(seed, count)
    found = estimates.quantile(sketch_of(rows[missing:]), probability, missing)
    shares = estimates.share((rows[missing:] > 0).sum(axis=0), count - missing, missing)
    for j, column in enumerate(rows.T):
        whole, share = (
            plomfx.quantile("y", probability).estimate(column),
            estimate_share(column > 0),
        )
        assert found.low[j] <= whole.low and whole.high <= found.high[j]
        assert shares.low[j] <= share.low and share.high <= shares.high[j]


class Curve:
    """Offers three random numbers, times the design's. It counts its calls in this process."""

    calls, mesh, fails_above, killed_at = 0, len, np.inf, None

    def __call__(self, design, rng):
        STATE.calls += 1
        if STATE.calls == STATE.killed_at:
            os.kill(os.getpid(), 9)
        values = design["x"] * rng.normal(size=3)
        if values[0] > STATE.fails_above:
            raise ValueError("too large")
        offer(lambda: Offer({"mesh": np.array([STATE.mesh(values)])}, {"a": values}))
        return {"y": values[0], "cost": (design["x"] - 1.5) ** 2 + 0.1 * values[1]}


# A study knows a simulator from plomfx by its description alone, so the settings may change.
Curve.__module__, Curve.description = "plomfx.tests", "a curve"
STATE = Curve()


@pytest.fixture(autouse=True)
def _fresh_state():
    vars(STATE).clear()


def tally_above(level, follows=lambda run: True, chosen=lambda result: result.runs):
    events = {f"a > {level}": lambda offer, _: offer.arrays["a"] > level}
    return Tally(["a"], events, follows, chosen)


def check(tally, runs, level, x=1.0):
    """The totals are those of the runs that succeeded, each once."""
    numbers = runs["realization"][succeeded(runs)]
    rows = np.array([x * realization_rng(0, k).normal(size=3) for k in numbers], np.float32)
    np.testing.assert_array_equal(summary(tally.totals.sketches["a"]), summary(sketch_of(rows)))
    np.testing.assert_array_equal(tally.totals.hits[f"a > {level}"], (rows > level).sum(axis=0))
    assert tally.missing == len(runs) - len(rows)


def solves(folder, count, level=1, x=1.0):
    tally, STATE.calls = tally_above(level), 0
    options = {"random_state": 0, "workers": 1, "progress": False, "folder": folder}
    result = plomfx.propagate(Curve(), {"x": x}, count, tally=tally, **options)
    check(tally, result.runs, level, x)
    assert not result.arrays
    return STATE.calls


def test_a_folder_solves_only_what_its_totals_lack(tmp_path):
    assert [solves(tmp_path, n) for n in (30, 30, 100, 20)] == [30, 0, 70, 0]
    assert solves(tmp_path, 100, level=0.5) == 0
    assert [solves(tmp_path, n) for n in (200, 140, 140, 200)] == [100, 120, 0, 0]
    assert solves(tmp_path, 200, level=2) == 200
    assert [solves(tmp_path, 5, x=x) for x in (2.0, 3.0, 4.0, 5.0, 4.0)] == [5, 5, 5, 5, 0]
    assert len(list((tmp_path / ".plomfx" / "tallies").iterdir())) == 3
    assert solves(None, 7) == 7


def test_totals_that_are_lost_damaged_or_of_other_runs_are_made_again(tmp_path):
    solves(tmp_path, 10)
    (path,) = (tmp_path / ".plomfx" / "tallies").iterdir()
    path.write_bytes(path.read_bytes()[:900])
    assert solves(tmp_path, 10) == 10
    shutil.rmtree(tmp_path / ".plomfx")
    assert solves(tmp_path, 12) == 12
    STATE.mesh = np.ndim
    assert solves(tmp_path, 13) == 13
    (tmp_path / "runs.sqlite").unlink()
    tally = tally_above(1)
    other = {"random_state": 1, "workers": 1, "progress": False, "folder": tmp_path}
    result = plomfx.propagate(Curve(), {"x": 1.0}, 13, tally=tally, **other)
    mean = tally.totals.sketches["a"].mean_and_variance()[0][0]
    assert mean == pytest.approx(result.runs["y"].mean(), rel=1e-5)


def test_failed_runs_are_missing_until_they_are_repeated(tmp_path):
    STATE.fails_above = 1
    assert solves(tmp_path, 40) == 40
    failed = sum(realization_rng(0, k).normal() > 1 for k in range(40))
    STATE.fails_above = np.inf
    forget_failures(tmp_path)
    assert solves(tmp_path, 40) == failed > 0


def test_runs_on_different_frames_have_no_totals(tmp_path):
    STATE.mesh, options = sum, {"workers": 1, "progress": False, "folder": tmp_path}
    for calls in (20, 2):
        tally, STATE.calls = tally_above(1), 0
        plomfx.propagate(Curve(), {"x": 1.0}, 20, tally=tally, **options)
        assert tally.is_mixed and not tally.totals.runs and calls == STATE.calls


def test_a_killed_study_goes_on_from_its_last_save(tmp_path):
    script = f"""
import runpy
from plomfx.runs.tallies import tally
tally._SAVE_SECONDS, tally._SAVE_RATIO = 0, 3
test = runpy.run_path({__file__!r})
test["STATE"].killed_at = 170
test["solves"]({str(tmp_path)!r}, 200)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert 31 <= solves(tmp_path, 200) < 200


def test_an_optimum_s_totals_are_of_its_verification_runs(tmp_path):
    def verified(result):
        runs = result.runs
        return runs[(runs["stage"] == "verify") & (runs["x"] == result.design["x"])]

    tally = tally_above(1, lambda run: run.stage == "verify", verified)
    problem = plomfx.DesignProblem(bounds={"x": (1, 2)}, objective=plomfx.mean("cost"))
    options = {"random_state": 0, "workers": 1, "progress": False, "folder": tmp_path}
    result = plomfx.optimize(problem, Curve(), budget=40, tally=tally, **options)
    check(tally, verified(result), 1, result.design["x"])
    assert len(tally.totals.runs) == result.verification_runs
    assert len(result.runs) == STATE.calls
