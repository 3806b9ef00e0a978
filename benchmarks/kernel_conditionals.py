"""How near the kernel conditionals come to known laws, and how often their intervals hold them.

python -m benchmarks.kernel_conditionals
"""

import numpy as np
import pandas as pd
from scipy import stats

import plomfx
from plomfx.surrogates import silverman_bandwidth

ROWS, TABLES, POINTS = 200, 10, 40
#: Each output is normal. These give the inputs' number, and its mean and standard deviation.
LAWS = {
    "a line": (1, lambda w: stats.norm(w[:, 0], 0.3)),
    "a wave": (1, lambda w: stats.norm(np.sin(4 * w[:, 0]), 0.2 + 0.1 * w[:, 0])),
    "a saddle": (2, lambda w: stats.norm(w[:, 0] * w[:, 1] + w[:, 0] / 2, 0.15)),
    "5 inputs": (5, lambda w: stats.norm(w[:, 0] + w[:, 1] ** 2 + w[:, 2] / 2, 0.3)),
}
#: The settings of the model, and the method and whether it takes Silverman's bandwidth.
METHODS = {
    "published": ({"method": "paper"}, "kde", False),
    "published, normalized": ({"method": "paper", "normalize": True}, "kde", False),
    "default, Silverman's": ({}, "kde", True),
    'default, `"kde"`': ({}, "kde", False),
    'default, `"auto"`': ({}, "auto", False),
}


def scores(size, law, settings, method, is_silverman, seed):
    rng = np.random.default_rng(seed)
    inputs, points = rng.uniform(-1, 1, (ROWS, size)), rng.uniform(-1, 1, (POINTS, size))
    table = pd.DataFrame(inputs).assign(q=law(inputs).rvs(ROWS, rng))
    model, truth = plomfx.PLoM(**settings, random_state=seed).fit(table), law(points)
    bandwidth = silverman_bandwidth(10_000, size + 1) if is_silverman else None
    given = model.given(pd.DataFrame(points), method, bandwidth=bandwidth)
    low, high = (end["q"] for end in given.band(0.9))
    found = {
        "mean's error": np.sqrt(np.mean((given.mean()["q"] - truth.mean()) ** 2)),
        "slope": np.polyfit(truth.mean(), given.mean()["q"], 1)[0],
        "90 % band holds": np.mean(truth.cdf(high) - truth.cdf(low)),
        "its width": np.mean((high - low) / (truth.ppf(0.95) - truth.ppf(0.05))),
    }
    level = table["q"].median()
    asked = {
        ("mean",): truth.mean(),
        ("std",): truth.std(),
        ("quantile", 0.9): truth.ppf(0.9),
        ("exceedance", level): truth.sf(level),
    }
    for statistic, exact in asked.items():
        low, high = (end["q"] for end in given.interval(*statistic))
        found[statistic[0]] = np.mean((low <= exact) & (exact <= high))
        if statistic == ("mean",):
            found["half-width"] = np.mean(high - low) / 2
    return found


def main():
    rows = {
        (name, method): pd.DataFrame([scores(*law, *how, seed) for seed in range(TABLES)]).mean()
        for name, law in LAWS.items()
        for method, how in METHODS.items()
    }
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
