"""Benchmarks 1 to 6: learning without targets, and then each one's own task."""

import math
import time

import numpy as np

import plomfx
from benchmarks.soize.checkout import POSITIVE
from benchmarks.soize.table import Row, basis_rows

NORMALIZATIONS = {1: "squares", 2: "variances", 3: "covariance"}
#: The stated inputs that the listings leave out: the values of W, and the outputs with a density.
POINTS = {
    1: {"w1": [-21.4, -9.4, -7.1, -4.0, -11.3], "w5": [-21.3, -10.8, -6.0, -1.7, -9.4]},
    4: {"w1": [1, 1.05], "w2": [0.005, 0.004]},
    6: {"w1": [0.122, -0.038], "w2": [0.037, -0.038]},
}
DENSITIES = {1: [3, 4, 35], 4: [34, 40, 57, 245, 256], 6: [1, 11]}
OBSERVED = {1: [1, 2, 3, 4, 35], 4: [*range(1, 101), *range(201, 301)], 6: [1, 11, 18, 26]}


def run(benchmark):
    start = time.process_time()
    model = fit(benchmark)
    matrices = model.matrices(int(benchmark.last("nbMC")))
    seconds = time.process_time() - start
    if len(model.partition_) > 1:
        yield from _partition_rows(benchmark, model)
    yield from basis_rows(benchmark, model)
    yield from _learning_rows(benchmark, model, matrices)
    yield Row("CPU-seconds to fit and learn", round(seconds, 1))
    for task in TASKS.get(benchmark.number, []):
        yield from task(benchmark, model, model.restore(matrices))


def training_set(benchmark):
    """Return the data in their own units."""
    data, positive = benchmark.data.copy(), POSITIVE.get(benchmark.number, [])
    data[positive] = np.exp(data[positive])
    return data


def fit(benchmark):
    return plomfx.PLoM(
        **benchmark.settings(),
        supports=dict.fromkeys(POSITIVE.get(benchmark.number, []), "positive"),
        partition="Task4_Partition" in benchmark.listing,
        normalize=NORMALIZATIONS[benchmark.last("ind_constraints")],
        # His iteration stops at a miss of 1 − minVarH, and ours at a quarter of the tolerance.
        normalize_tolerance=4 * (1 - benchmark.last("minVarH")),
    ).fit(training_set(benchmark))


def conditional(benchmark, model, points=None):
    """Return the kernel conditional of the observed outputs, by default at the stated points."""
    return model.given(
        POINTS[benchmark.number] if points is None else points,
        "kde",
        outputs=_outputs(OBSERVED[benchmark.number]),
        learned_rows=int(benchmark.last("n_ar")),
    )


def densities(benchmark, given, learned):
    """Yield each stated output's densities at all points, on a grid that spans the learned rows."""
    for name in _outputs(DENSITIES[benchmark.number]):
        low, high = learned[name].min(), learned[name].max()
        margin, size = (high - low) / 5, int(benchmark.last("nbpoint_pdf"))
        yield given.density(name, np.linspace(low - margin, high + margin, size))


def _outputs(numbers):
    return [f"q{k}" for k in numbers]


def _partition_rows(benchmark, model):
    ours = [[k + 1 for k in group] for group in model.partition_]
    his = [[int(k) for k in line[1:]] for line in benchmark.table("OPTIMAL PARTITION IN GROUPS")]
    yield Row("groups", str(ours)[1:-1], str(his)[1:-1], ours == his)
    curve = model.partition_curve()
    level, optimal = curve["tau"].idxmax(), "used for constructing the optimal partition"
    yield Row("i_ref of the highest τ", level, benchmark.last(optimal))
    yield Row(
        "that τ", curve["tau"][level], benchmark.last("construction of the optimal partition")
    )


def _learning_rows(benchmark, model, matrices):
    each = np.mean((matrices - model.scores_) ** 2, axis=(1, 2)) / np.mean(model.scores_**2)
    row = Row.within("d²", each.mean(), benchmark.last("d^2(m_opt)_ar"), 0.25)
    error = each.std(ddof=1) / np.sqrt(len(each))
    yield Row(row.figure, f"{each.mean():.4g} ± {error:.1g}", row.his, row.met)
    found = model.normalization_ if len(model.partition_) > 1 else [model.normalization_]
    histories = [x.history for x, group in zip(found, model.partition_, strict=True) if group[1:]]
    ends = [x.split("err_iter")[1] for x in benchmark.listing.split("Convergence of the it")[1:]]
    ours = [history["relative_error"].iloc[-1] for history in histories]
    yield Row("error of the constraints", ours, [float(x.split()[1]) for x in ends])
    yield Row("iterations", [len(x) for x in histories], benchmark.listed("iter"))
    variances = matrices.var(axis=(0, 1))
    yield Row("least and largest variance of new H", [variances.min(), variances.max()])


def _density_rows(benchmark, model, learned):
    tables = densities(benchmark, conditional(benchmark, model), learned)
    masses = np.concatenate([np.trapezoid(table, table.columns) for table in tables])
    yield Row(f"least and largest mass of {len(masses)} densities", [masses.min(), masses.max()])


def _region_rows(benchmark, model, learned):
    """His region of 0.95 lies between the quantiles of 0.05 and 0.95."""
    real = training_set(benchmark).head(20)
    given = conditional(benchmark, model, real[list(POINTS[benchmark.number])])
    low, high = given.quantile(0.05), given.quantile(0.95)
    inside = ((low <= real[low.columns]) & (real[low.columns] <= high)).mean(axis=1)
    figure = f"{inside.mean():.2f} ± {inside.sem():.2f}"
    yield Row(f"share of {len(real)} real rows' outputs in their 90 % regions", figure)


def _chaos_of_outputs(benchmark, model, learned):
    inputs = [name for name in learned if name.startswith("w")]
    chaos = model.chaos(inputs, degree=int(benchmark.last("Ndeg")))
    expanded = chaos(learned)
    real = learned[expanded.columns]
    yield Row.within("terms of the chaos in W", len(chaos.coefficients), benchmark.last("K0"), 0)
    for statistic in ("mean", "std"):
        his, his_chaos = np.transpose(benchmark.table(f"{statistic}(QQ_PolChaos_ar0)"))
        yield Row(f"{statistic} of learned Q", real.agg(statistic).round(3), his.round(3))
        yield Row(f"{statistic} of its chaos", expanded.agg(statistic).round(3), his_chaos.round(3))


def _chaos_in_noise(benchmark, model, learned):
    """His germ explains as much as any K terms do of so few matrices. plomfx expands in W."""
    count, germ, degree = (int(benchmark.last(x)) for x in ("nbMC", "mu_PCE", "M_PCE"))
    by_chance = 1 - (math.comb(germ + degree, degree) - 1) / (count - 1)
    his = benchmark.table("Values of the cost function")[-1][2]
    yield Row(
        "variance that a chaos in the chains' noise leaves", f"by chance {by_chance:.4f}", his
    )
    outputs = _outputs(OBSERVED[1])
    chaos = model.chaos(list(POINTS[1]), outputs, degree)
    left = (chaos.held_out_error / learned[outputs].std()) ** 2
    yield Row("variance of held-out Q that a chaos in W leaves", left.round(3))


TASKS = {
    1: [_density_rows],
    2: [_chaos_of_outputs],
    3: [_chaos_in_noise],
    4: [_density_rows, _region_rows],
    6: [_density_rows],
}
