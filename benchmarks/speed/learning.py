"""Learning beside pyplom, and conditional means beside statsmodels."""

import numpy as np

from benchmarks import datasets
from benchmarks.learning_quality import METHODS
from benchmarks.speed.rows import Row, cpu_seconds
from plomfx.learning import grid_means, silverman_bandwidth

ROWS, PEER_MATRICES, PEER_QUERIES = 100_000, 3, 20


def learning():
    """pyplom's time is linear in its matrices, so it is scaled from two shorter runs."""

    def seconds(method, data, count):
        return cpu_seconds(lambda _: METHODS[method](data, count, np.random.default_rng(0)))[0]

    for name in datasets.FILES:
        data = datasets.real(name).to_numpy()
        (
            seconds("plomfx", data, 10),
            seconds("pyplom", datasets.helix(60, np.random.default_rng(0)), 60),
        )
        one, some = (seconds("pyplom", data, count * len(data)) for count in (1, PEER_MATRICES))
        theirs = one + (some - one) * (-(-ROWS // len(data)) - 1) / (PEER_MATRICES - 1)
        yield Row(
            f"Fit and 100,000 rows: {name}",
            "pyplom, scaled",
            seconds("plomfx", data, ROWS),
            theirs,
            30,
        )


def grid():
    from statsmodels.nonparametric.kernel_regression import KernelReg

    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((10**6, 2))
    outputs = np.sin(inputs).sum(axis=1, keepdims=True) + rng.normal(0, 0.1, (10**6, 1))
    axis, widths = np.linspace(-2, 2, 200), [silverman_bandwidth(10**6, 2)] * 2
    grid_means(inputs[:99], outputs[:99], [axis[:2]] * 2, widths)
    ours, (found,) = cpu_seconds(lambda _: grid_means(inputs, outputs, [axis] * 2, widths))
    places, peer = (
        rng.integers(200, size=(PEER_QUERIES, 2)),
        KernelReg(outputs, inputs, "cc", bw=widths),
    )
    theirs, (expected,) = cpu_seconds(lambda _: peer.fit(axis[places])[0])
    np.testing.assert_allclose(found[*places.T, 0], expected, atol=1e-5)
    work = "Local linear means of a million rows, on 200 × 200"
    yield Row(work, "statsmodels, scaled", ours, theirs * 200**2 / PEER_QUERIES, 300)
