"""Benchmarks 7 to 9: learning under targets for half of the outputs and for both parameters."""

import time
import warnings

import numpy as np
import pandas as pd

import plomfx
from benchmarks.soize.table import Row

MEASURED = [f"q{k}" for k in (*range(101, 201), *range(301, 401))] + ["w1", "w2"]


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
