"""Benchmarks 7 to 9: learning under targets for half of the outputs and for both parameters."""

import time
import warnings

import numpy as np
import pandas as pd

import plomfx
from benchmarks.soize.table import Row, basis_rows

MEASURED = [f"q{k}" for k in (*range(101, 201), *range(301, 401))] + ["w1", "w2"]


def run(benchmark):
    start, target = time.process_time(), target_of(benchmark)
    model = plomfx.PLoM(**benchmark.settings()).fit(benchmark.data)
    yield from basis_rows(benchmark, model)
    with warnings.catch_warnings(action="ignore", category=plomfx.learning.DataNotice):
        posterior = model.constrain(
            target, chains=int(benchmark.last("n_ar")), tolerance=benchmark.last("epsc")
        )
    matrices = posterior.matrices(int(benchmark.last("nbMC")))
    seconds = time.process_time() - start

    table, history = posterior.targets_, posterior.history_
    first, last, wanted = (
        his_moments(benchmark, x.to_numpy(), table["target"].to_numpy())
        for x in (history[table.index].iloc[0], table["reached"], table["target"])
    )
    first, last = (np.linalg.norm(x - wanted) / np.linalg.norm(wanted) for x in (first, last))
    his = benchmark.listed("err_iter")
    yield Row("error with no multipliers", first, his[0])
    yield Row("error of the constraints", last, his[-1], bool(last <= his[-1]))
    yield Row("iterations", len(history), benchmark.last("iter"))
    each = np.mean((matrices - model.scores_) ** 2, axis=(1, 2)) / np.mean(model.scores_**2)
    error = each.std(ddof=1) / np.sqrt(len(each))
    yield Row("d²", f"{each.mean():.4g} ± {error:.1g}", benchmark.last("d^2(m_opt)_ar"))
    yield Row("effective real rows", round(posterior.effective_rows_))
    yield Row("CPU-seconds to fit and learn", round(seconds, 1))
    for sentence in posterior.notices_:
        yield Row("notice", sentence)


def his_moments(benchmark, values, targets):
    """He holds E[H²], where plomfx holds the mean square about the target mean."""
    if benchmark.last("ind_type_targ") != 3:
        return values
    (means, squares), centres = np.split(values, 2), np.split(targets, 2)[0]
    return np.append(means, squares + 2 * centres * means - centres**2)


def target_of(benchmark):
    kind = int(benchmark.last("ind_type_targ"))
    arrays = benchmark.matrices(f"FileMatRxxTarget{kind}")
    if kind == 1:
        rows = np.hstack([arrays["MatRqq_target_data"], arrays["MatRww_target_data"]])
        return plomfx.Samples(benchmark.frame(rows[: int(benchmark.last("N_r"))])[MEASURED])
    names = benchmark.data.columns
    mean = pd.Series(arrays["Rmeanxx_targ_data"].ravel(), names)[MEASURED]
    if kind == 2:
        return plomfx.Moments(mean)
    covariance = pd.DataFrame(arrays["MatRcovxx_targ_data"], names, names)
    return plomfx.Moments(mean, covariance=covariance.loc[MEASURED, MEASURED])
