import itertools

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist

from benchmarks.datasets import helix
from plomfx.learning.reduction import Reduction
from plomfx.learning.sampling import diffusion
from plomfx.learning.sampling.sampler import Sampler


def test_without_reduction_the_chains_sample_the_kernel_density(rng):
    scores = Reduction.fit(rng.exponential(size=(20, 1)), 0).scores
    sampler = Sampler(scores, 0.8, np.eye(20))
    learned = next(itertools.islice(sampler.steps(200, rng), 150, None)).ravel()
    centres = scores[:, 0] * sampler.width / 0.8

    def cdf(x):
        return stats.norm.cdf(x[:, None], centres, sampler.width).mean(axis=1)

    assert stats.kstest(learned, cdf).pvalue > 1e-3


def test_each_learned_matrix_has_zero_mean_and_unit_covariance(rng):
    scores = Reduction.fit(helix(100, rng), 0).scores
    basis = diffusion.orthonormal_basis(scores, diffusion.DiffusionMap.fit(scores, 1.0, 12), 12)
    for matrix in next(Sampler(scores, 0.4, basis).matrices(3, 20, 5, rng)):
        np.testing.assert_allclose(matrix.mean(axis=0), 0, atol=1e-12)
        np.testing.assert_allclose(np.cov(matrix.T), np.eye(3), atol=1e-12)


def test_diffusion_vectors_are_eigenvectors_of_the_markov_matrix_with_the_jump(rng):
    scores = Reduction.fit(helix(250, rng), 0).scores
    width = diffusion.jump_width(scores, 4)
    found = diffusion.DiffusionMap.fit(scores, width, 5)
    kernel = np.exp(-cdist(scores, scores, "sqeuclidean") / (4 * width))
    markov = kernel / kernel.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(
        markov @ found.vectors, found.vectors * found.eigenvalues, atol=1e-12
    )
    assert 0.08 < found.eigenvalues[4] / found.eigenvalues[1] <= 0.1


def test_landmarks_span_the_same_vectors_as_all_rows(rng, monkeypatch):
    scores = Reduction.fit(helix(900, rng), 0).scores
    exact = diffusion.DiffusionMap.fit(scores, 2.0, 4).vectors
    monkeypatch.setattr(diffusion, "LANDMARKS", 300)
    extended = diffusion.DiffusionMap.fit(scores, 2.0, 4).vectors
    overlaps = np.linalg.svd(np.linalg.qr(exact)[0].T @ np.linalg.qr(extended)[0])[1]
    assert overlaps.min() > 0.999


def test_wide_and_tall_data_are_restored_from_normalized_scores(rng):
    for shape in [(40, 6), (12, 500)]:
        data = rng.standard_normal(shape) * np.logspace(-6, 11, shape[1])
        reduction = Reduction.fit(data, 1e-9)
        np.testing.assert_allclose(
            np.cov(reduction.scores.T), np.eye(min(shape[0] - 1, shape[1])), atol=1e-10
        )
        np.testing.assert_allclose(reduction.restore(reduction.scores), data, rtol=1e-7)
