"""Updating by a few measured rows, against a known truth.

Each problem has 100 runs, and specimens whose hidden inputs are shifted, or not. Distances are
energy distances to fresh specimens, with each column in the runs' standard deviations.
"""

import os
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import plomfx
from benchmarks.soize.checkout import Benchmark

RUNS, FRESH = 100, 600
FREQUENCIES = np.linspace(0.4, 1.8, 60)
MIXING = np.random.default_rng(0).standard_normal((4, 12))


def gaussian(count, shift, rng):
    """Twelve linear responses to four inputs. The shift moves two inputs and narrows one."""
    inputs = rng.standard_normal((count, 4)) * [1 - 0.3 * shift, 1, 1, 1]
    inputs += shift * np.array([1, -0.5, 0, 0])
    names = [*"abcd", *(f"y{k}" for k in range(12))]
    return pd.DataFrame(np.hstack([inputs, inputs @ MIXING]), columns=names)


def resonance(count, shift, rng):
    """An oscillator's gain at 60 frequencies. The shift makes it stiffer and less damped."""
    hidden = rng.standard_normal((count, 3)) * [1 - 0.3 * shift, 1, 1]
    hidden += shift * np.array([1, -0.5, 0])
    stiffness, damping, force = (np.exp(hidden * [0.15, 0.2, 0.1]) * [1, 0.2, 1]).T[..., None]
    gains = force / np.abs(stiffness - FREQUENCIES**2 + 1j * damping * FREQUENCIES)
    names = ["stiffness", "damping", "force", *(f"gain[{k}]" for k in range(len(FREQUENCIES)))]
    return pd.DataFrame(np.hstack([stiffness, damping, force, gains]), columns=names)


def bracket(count, shift, rng):
    """Cast brackets of uniform sizes and loads. The shift softens only the thicker half."""
    thickness, load = rng.uniform([0.8, 0.5], [1.2, 1.5], (count, 2)).T
    modulus = np.exp(0.08 * (rng.standard_normal(count) - 2 * shift * (thickness > 1)))
    sag, frequency = load / (modulus * thickness**3), thickness * np.sqrt(modulus)
    names = ["thickness", "load", "modulus", "sag", "frequency", "stress"]
    columns = [thickness, load, modulus, sag, frequency, load / thickness**2]
    return pd.DataFrame(np.column_stack(columns), columns=names)


#: Each problem's rows, the columns that are measured, and the standard deviation of their noise.
PROBLEMS = {
    "gaussian": (gaussian, [f"y{k}" for k in range(8)], 0.2),
    "resonance": (resonance, [f"gain[{k}]" for k in range(10, 40)], 0.05),
    "bracket": (bracket, ["thickness", "sag", "frequency"], 0.005),
}


def measure(problem, count, shift, gaps, rng):
    make, sensors, noise = PROBLEMS[problem]
    rows = make(count, shift, rng)[sensors]
    rows += rng.normal(0, noise, rows.shape)
    return rows.mask(rng.random(rows.shape) < gaps)


def energy_distance(rows, fresh, scale):
    """The ``rows`` are a law as they stand, and the ``fresh`` ones a sample of the truth."""
    x, y = (np.asarray(each / scale) / np.sqrt(len(scale)) for each in (rows, fresh))
    return 2 * cdist(x, y).mean() - cdist(x, x).mean() - cdist(y, y).sum() / len(y) / (len(y) - 1)


def trial(problem, runs, model, count, shift, gaps, rng):
    make, sensors, _ = PROBLEMS[problem]
    measured, truth = measure(problem, count, shift, gaps, rng), make(10_000, shift, rng)
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        posterior = model.constrain(plomfx.Samples(measured), chains=2000)
    seconds = time.process_time() - start
    rows, summary = posterior.sample(FRESH), posterior.summary(quantiles=(0.05, 0.95))
    fresh, scale, means, tops = truth[:FRESH], runs.std(), truth.mean(), truth.quantile(0.95)
    filled = measured.fillna(measured.mean()).fillna(runs.mean())
    laws = {"prior": model.sample(FRESH), "measured": filled, "updated": rows}
    return {
        **{x: energy_distance(laws[x][sensors], fresh[sensors], scale[sensors]) for x in laws},
        "prior, all": energy_distance(laws["prior"], fresh, scale),
        "updated, all": energy_distance(rows, fresh, scale),
        "band": ((summary.q05 <= truth) & (truth <= summary.q95)).mean(axis=None),
        "mean": means.between(summary.mean_low, summary.mean_high).mean(),
        "q95": tops.between(summary.q95_low, summary.q95_high).mean(),
        "runs": posterior.effective_rows_,
        "warned": bool(posterior.notices_),
        "seconds": seconds,
    }


def known_truths(repeats, cases):
    """``cases`` are the shift, the number of measured rows, and the share of gaps."""
    found = []
    for problem, (make, _, _) in PROBLEMS.items():
        for repeat in range(repeats):
            rng = np.random.default_rng(repeat)
            model = plomfx.PLoM(random_state=rng).fit(runs := make(RUNS, 0, rng))
            for shift, count, gaps in cases:
                case = {"problem": problem, "shift": shift, "rows": count, "gaps": gaps}
                found.append(case | trial(problem, runs, model, count, shift, gaps, rng))
    table = pd.DataFrame(found).groupby(["problem", "shift", "rows", "gaps"]).mean()
    print(table.to_string(float_format="%.3f"))


def soize():
    """His benchmark 7 measures part of 100 rows. Its file has them whole, and 100 more."""
    benchmark = Benchmark.find(7)
    arrays, runs = benchmark.matrices("FileMatRxxTarget1"), benchmark.data
    rows = benchmark.frame(np.hstack([arrays["MatRqq_target_data"], arrays["MatRww_target_data"]]))
    sensors = [f"q{k}" for k in (*range(101, 201), *range(301, 401))] + ["w1", "w2"]
    model, scale = plomfx.PLoM(random_state=0).fit(runs), runs.std()
    start = time.process_time()
    posterior = model.constrain(plomfx.Samples(rows[sensors][:100]))
    print(f"Benchmark 7: {time.process_time() - start:.1f} s, {posterior.effective_rows_:.0f} runs")
    summary, fresh = posterior.summary(), rows[100:]
    laws = {"prior": model.sample(1000), "measured": rows[:100], "updated": posterior.sample(1000)}
    is_inside = (summary.q05 <= fresh) & (fresh <= summary.q95)
    for kind, names in (("measured", sensors), ("other", runs.columns.drop(sensors))):
        found = (
            f"{x} {energy_distance(laws[x][names], fresh[names], scale[names]):.3f}" for x in laws
        )
        print(f"  {kind} columns: {', '.join(found)}, band {is_inside[names].mean(axis=None):.2f}")


if __name__ == "__main__":
    shifted = [(1, count, gaps) for count in (1, 3, 10, 30, 100) for gaps in (0, 0.5)]
    cases = [(0, 1, 0), (0, 10, 0), (0, 100, 0), *shifted, (2.5, 10, 0)]
    known_truths(int(sys.argv[1]) if sys.argv[1:] else 6, cases)
    if "PLOMFX_SOIZE" in os.environ:
        soize()
