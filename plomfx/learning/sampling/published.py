"""The sampler of the implant paper (Soize 2018, section 5.3 and appendix B), with its settings."""

import itertools

import numpy as np

from plomfx.learning.reduction import Reduction
from plomfx.learning.sampling.density import silverman_bandwidth
from plomfx.learning.sampling.diffusion import DiffusionMap
from plomfx.learning.sampling.sampler import Sampler

LEARNED_MATRICES = 250
KERNEL_WIDTH = 10.0
DAMPING = 150.0


def learn_as_published(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the rows that the paper's sampler learns: every step of one strongly damped chain."""
    reduction = Reduction.fit(rows, tolerance=1e-12)
    count, dimension = reduction.scores.shape
    vectors = DiffusionMap.fit(reduction.scores, KERNEL_WIDTH, dimension + 1).vectors
    basis = np.linalg.qr(vectors[:, 1:])[0]
    sampler = Sampler(reduction.scores, silverman_bandwidth(count, dimension), basis)
    steps = sampler.steps(1, rng, step=2 * np.pi * sampler.width / 20, damping=DAMPING)
    matrices = [basis @ position[0].T for position in itertools.islice(steps, LEARNED_MATRICES)]
    return reduction.restore(np.vstack(matrices))
