"""Gaussian processes for thousands of outputs, which share a few kernels."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from plomfx.surrogates.observations import Observations, evenly_spaced
from plomfx.surrogates.tables.process import TableProcess, some_rows

#: The logarithms of the noise variances that are tried, beside a signal of about 1.
_NOISES = np.arange(-15, 9.0)
#: Each tuned kernel is also tried with its lengths times these.
_STRETCHES = (1, 2.5, 0.4)
_TUNING_ROWS, _JUDGED_OUTPUTS, _MOST_KERNELS = 200, 500, 4


@dataclass(frozen=True)
class SharedProcess:
    """Outputs whose covariance is that of one process, each times an amplitude of its own."""

    process: TableProcess
    amplitudes: np.ndarray

    @property
    def noise_variance(self) -> np.ndarray:
        return self.process.noise_variance * self.amplitudes

    @property
    def group_variance(self) -> np.ndarray:
        return self.process.group_variance * self.amplitudes

    def forecast(self, queries: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, variances = self.process.forecast(queries, groups)
        return means, np.outer(variances, self.amplitudes)

    def held_out(self, whole_groups: bool) -> tuple[np.ndarray, np.ndarray]:
        # A copy, so that the process keeps no further arrays of this size.
        means, variances = dataclasses.replace(self.process).held_out(whole_groups)
        return means, np.outer(variances, self.amplitudes)


@dataclass(frozen=True)
class Kernel:
    """C(t) = S + t N, of the signal and the noise, in the basis that makes both diagonal."""

    process: TableProcess
    #: The settings that t scales. The effect of one of the user's groups is noise.
    noisy: list[int]
    eigenvalues: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, process: TableProcess) -> "Kernel":
        noisy, settings = [1, 2] if process.is_labelled else [1], process.settings.copy()
        settings[noisy] -= settings[1]
        process = dataclasses.replace(process, settings=settings)
        eigenvalues, vectors = linalg.eigh(*process.signal_and_noise())
        return cls(process, noisy, eigenvalues.clip(0), vectors)

    def costs(self, means: np.ndarray, scatter: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (noises, outputs) negative log likelihoods and their best amplitudes.

        The outputs come as the ``means`` of their repeats, and the sums of squares about those.
        """
        rows, variances = len(self.process.cells), self.eigenvalues + np.exp(_NOISES)[:, None]
        squares = (1 / variances) @ (self.vectors.T @ means) ** 2
        amplitudes = (squares + np.outer(np.exp(-_NOISES), scatter)) / rows
        volumes = np.log(variances).sum(axis=1) + (rows - len(means)) * _NOISES
        volumes -= 2 * np.linalg.slogdet(self.vectors)[1]
        return (rows * np.log(amplitudes + 1e-300) + volumes[:, None]) / 2, amplitudes

    def with_noise(self, noise: float) -> np.ndarray:
        settings = self.process.settings.copy()
        settings[self.noisy] += noise
        return settings


def tuned_kernels(table: Observations, is_labelled: bool) -> list[Kernel]:
    """Return kernels that suit some outputs of variance 1, such as leading components."""
    kernels, some = [], some_rows(table.groups, _TUNING_ROWS)
    for output in table.outputs.T:
        own = table.with_outputs(np.ascontiguousarray(output))
        settings = TableProcess.of(own.take(some), np.empty(0), is_labelled).tuned().settings
        # The signal's size is left to the amplitudes.
        settings[:4] -= np.logaddexp(settings[0], settings[3])
        for stretch in np.log(_STRETCHES):
            stretched = np.append(settings[:5], settings[5:] + stretch)
            kernels.append(Kernel.of(TableProcess.of(own, stretched, is_labelled)))
    return kernels


def shared_processes(
    table: Observations, kernels: list[Kernel]
) -> Iterator[tuple[np.ndarray, SharedProcess]]:
    """Give each centred output its likeliest kernel and noise, and yield those that have the same.

    How often the others take each is an output's prior.
    """
    is_labelled = kernels[0].process.is_labelled
    whole = TableProcess.of(table, np.empty(0), is_labelled)
    means = whole.rows.outputs
    scatter = whole.squares_of_repeats() if len(means) < len(table.inputs) else 0 * means[0]
    if means.shape[1] > _JUDGED_OUTPUTS:
        some = evenly_spaced(means.shape[1], _JUDGED_OUTPUTS)
        least = np.array([x.costs(means[:, some], scatter[some])[0].min(axis=0) for x in kernels])
        chosen: list[int] = []
        for _ in range(_MOST_KERNELS):
            chosen.append(np.minimum(least, least[chosen].min(0, initial=np.inf)).sum(1).argmin())
        kernels = [kernels[k] for k in dict.fromkeys(chosen)]
    costs, amplitudes = np.concatenate([x.costs(means, scatter) for x in kernels], axis=1)
    shares = special.softmax(-costs, axis=0).sum(axis=1, keepdims=True)
    choices = (costs - np.log(shares + 1)).argmin(axis=0)
    for choice in np.unique(choices):
        (columns,), (k, noise) = np.nonzero(choices == choice), divmod(choice, len(_NOISES))
        own = table.with_outputs(table.outputs[:, columns])
        process = TableProcess.of(own, kernels[k].with_noise(_NOISES[noise]), is_labelled)
        yield columns, SharedProcess(process, amplitudes[choice, columns])
