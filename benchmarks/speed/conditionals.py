"""The kernel conditionals of 20,000 learned rows, beside NumPy with SciPy, and statsmodels."""

import numpy as np
from scipy import special

from benchmarks.speed.rows import Row, cpu_seconds
from plomfx.surrogates import KernelConditional, silverman_bandwidth

ROWS = 20_000


def numpy_weights(inputs, points, s):
    """Yield blocks of weights, from one matrix product and exponentials in place."""
    mean, scale = inputs.mean(axis=0), s * inputs.std(axis=0)
    inputs, points = (inputs - mean) / scale, (points - mean) / scale
    terms = np.vstack([inputs.T, -0.5 * (inputs**2).sum(axis=1)])
    points, step = np.column_stack([points, np.ones(len(points))]), max(16, len(terms))
    for start in range(0, len(points), step):
        weights = points[start : start + step] @ terms
        weights -= weights.max(axis=1, keepdims=True)
        # Results that underflow are slow.
        np.exp(np.maximum(weights, -100, out=weights), out=weights)
        weights *= 1 / weights.sum(axis=1, keepdims=True)
        yield weights


def numpy_moments(inputs, outputs, points, s):
    powers = np.hstack([outputs, outputs**2])
    first, second = np.hsplit(np.vstack([w @ powers for w in numpy_weights(inputs, points, s)]), 2)
    return first, second - first**2 + (s * outputs.std(axis=0)) ** 2


def numpy_densities(inputs, outputs, points, s, values):
    width = s * outputs.std()
    heights = np.exp(-0.5 * ((values - outputs) / width) ** 2) / (width * np.sqrt(2 * np.pi))
    return np.vstack([w @ heights for w in numpy_weights(inputs, points, s)])[:, None]


def numpy_quantiles(inputs, outputs, points, s, probabilities):
    """Newton's method on the normal scores, for all outputs at once and the rows that matter."""
    widths, found = s * outputs.std(axis=0), []
    for weights in np.vstack(list(numpy_weights(inputs, points, s))):
        centres, weights = outputs[weights > 1e-14] / widths, weights[weights > 1e-14]
        mean = weights @ centres
        deviation = np.sqrt(weights @ centres**2 - mean**2 + 1)
        for score in special.ndtri(probabilities):
            value, step = mean + score * deviation, np.inf
            while np.abs(step).max() > 1e-5:
                z = value - centres
                own = special.ndtri(weights @ special.ndtr(z))
                step = (score - own) * np.exp(-0.5 * own**2) / (weights @ np.exp(-0.5 * z * z))
                value = value + step
            found.append(value * widths)
    return np.reshape(found, (len(points), len(probabilities), -1)).transpose(0, 2, 1)


def statsmodels_densities(inputs, outputs, points, s, values):
    from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

    widths = s * np.append(outputs.std(), inputs.std(axis=0))
    law = KDEMultivariateConditional(outputs, inputs, "c", "c" * inputs.shape[1], widths)
    return np.array([[law.pdf(values, np.tile(x, (len(values), 1)))] for x in points])


def compared(work, baseline, theirs, statistic, sizes, *arguments):
    """Both sides start from the rows, and must agree."""
    rng, (inputs, outputs, points) = np.random.default_rng(0), sizes
    x, at = rng.normal(size=(ROWS, inputs)), rng.normal(size=(points, inputs))
    y = np.tanh(x[:, :2] @ rng.normal(size=(2, outputs))) + 0.5 * rng.normal(size=(ROWS, outputs))
    s = silverman_bandwidth(ROWS, inputs + 1)

    def ours(_):
        return statistic(KernelConditional.of(x, y), at, *arguments)

    ours(0)
    own, (found, *_) = cpu_seconds(ours, 3)
    other, (expected,) = cpu_seconds(lambda _: theirs(x, y, at, s, *arguments))
    np.testing.assert_allclose(found, expected, atol=1e-7)
    return Row(f"Kernel conditional: {work}", baseline, own, other)


def conditionals():
    law, plain, values = KernelConditional, "NumPy and SciPy", np.linspace(-3, 3, 200)
    yield compared("moments at 10,000 points", plain, numpy_moments, law.moments, (2, 3, 10_000))
    work = "moments of 200 outputs of 200 inputs, at 1,000 points"
    yield compared(work, plain, numpy_moments, law.moments, (200, 200, 1000))
    for points, where in ((1, "a point"), (10, "10 points")):
        work, sizes = f"confidence region of 200 outputs at {where}", (2, 200, points)
        yield compared(work, plain, numpy_quantiles, law.quantile, sizes, [0.02, 0.98])
    work = "densities at 1,000 points"
    yield compared(work, plain, numpy_densities, law.density, (2, 1, 1000), values)
    work = "densities at 10 points"
    yield compared(work, "statsmodels", statsmodels_densities, law.density, (2, 1, 10), values)
