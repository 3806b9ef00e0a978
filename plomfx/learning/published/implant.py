"""The sampler of the implant paper (Soize 2018, section 5.3 and appendix B), with its settings."""

import numpy as np

from plomfx.learning.published.chains import STEP, Chains, kernel_deviation
from plomfx.learning.reduction import Reduction
from plomfx.learning.sampling.diffusion import DiffusionMap
from plomfx.surrogates import silverman_bandwidth

LEARNED_MATRICES = 250
KERNEL_WIDTH = 10.0
DAMPING = 150.0


def learn_as_published(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return every step of one strongly damped chain, whose basis lacks the constant vector."""
    reduction = Reduction.fit(rows, tolerance=1e-12)
    count, dimension = reduction.scores.shape
    vectors = DiffusionMap.fit(reduction.scores, KERNEL_WIDTH, dimension + 1).vectors[:, 1:]
    bandwidth = silverman_bandwidth(count, dimension)
    step = STEP * kernel_deviation(bandwidth, count)
    chains = Chains(
        reduction.scores,
        bandwidth,
        vectors,
        DAMPING,
        step,
        burn_in=1,
        spacing=1,
        draws=LEARNED_MATRICES,
    )
    return reduction.restore(np.vstack(list(chains.matrices(LEARNED_MATRICES, rng))))
