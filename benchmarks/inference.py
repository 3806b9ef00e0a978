"""Constraints and partition against known answers."""

import time

import numpy as np
from scipy import optimize, special, stats

import plomfx
from benchmarks import datasets


def tilted_mixture(data, bandwidth, mean):
    """Return the exact distribution function of the kernel density, tilted to have this mean.

    A tilt exp(t x) moves each Gaussian kernel by t times its variance, and reweights it.
    """
    shrink = (bandwidth**2 + 1 - 1 / len(data)) ** -0.5
    centres, width = (
        data.mean() + shrink * (data - data.mean()),
        shrink * bandwidth * data.std(ddof=1),
    )
    tilt = optimize.brentq(
        lambda t: special.softmax(t * centres) @ centres + t * width**2 - mean, -50, 50
    )
    return lambda x: (
        stats.norm.cdf(x[:, None], centres + tilt * width**2, width)
        @ special.softmax(tilt * centres)
    )


def constraints(rng):
    data = np.concatenate([rng.normal(-2, 0.5, 120), rng.normal(1, 1, 80)])
    model = plomfx.PLoM(supports={0: "real"}, random_state=rng).fit(data)
    rows = model.constrain(plomfx.Moments(mean={0: 0.7})).sample(40_000)[:, 0]
    distance = stats.kstest(rows, tilted_mixture(data, model.bandwidth_, 0.7)).statistic
    print(f"Tilted mixture: the distribution functions differ by at most {distance:.4f}")
    if datasets.FOLDER.exists():
        frame = datasets.real("frame12_ida.csv")
        some = frame[["lnSa", "lnSDR1", "lnPFA12"]]
        means, stds = some.mean() + 0.4 * some.std(), 0.8 * some.std()
        start = time.perf_counter()
        posterior = (
            plomfx.PLoM(random_state=rng)
            .fit(frame)
            .constrain(plomfx.Moments(dict(means), dict(stds)))
        )
        rows = posterior.sample(40_000)[list(some)]
        error = max((abs(rows.mean() - means) / stds).max(), abs(rows.std() / stds - 1).max())
        print(f"Six moments of frame12_ida.csv: off by {error:.2%} of a standard deviation", end="")
        print(f", in {time.perf_counter() - start:.1f} s")


def partition(rng):
    data, labels = datasets.planted_groups(1200, rng)
    whole, parted = (
        plomfx.PLoM(partition=flag, random_state=rng).fit(data) for flag in (False, True)
    )
    pure = all(len(set(labels[columns])) == 1 for columns in parted.partition_)
    print(f"Partition: groups of {sorted(map(len, parted.partition_))}, all as planted: {pure}")
    print(
        "  d² is {:.3f} without it and {:.3f} with it".format(
            *(m.diagnostics().concentration for m in (whole, parted))
        )
    )


def published_partition(rng):
    """The sizes of the illustration in overview 7.2.4, whose own data are not given."""
    data = datasets.planted_groups(1200, rng)[0]
    cases = {
        "plain MCMC": {"basis_size": len(data)},
        "PLoM": {"normalize": True},
        "PLoM with partition": {"normalize": True, "partition": True},
    }
    for name, settings in cases.items():
        model = plomfx.PLoM(method="paper", random_state=rng, **settings).fit(data)
        found = model.diagnostics()
        print(f"As published, {name}: groups of {model.components_} components, ", end="")
        print(f"d² = {found.concentration:.4f} ± {found.concentration_error:.4f}")


if __name__ == "__main__":
    constraints(np.random.default_rng(0))
    partition(np.random.default_rng(0))
    published_partition(np.random.default_rng(0))
