"""Model uncertainty in a reduced dynamic model, as a band on its frequency response.

A chain of 60 masses is reduced to its first 8 modes. The reduced mass, damping and stiffness
matrices are then made random, which covers errors that no parameter of the chain could.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from plomfx.priors import PositiveDefinite


def main(folder="results/model-uncertainty"):
    rng = np.random.default_rng(0)
    chain = 1e6 * (2 * np.eye(60) - np.eye(60, k=1) - np.eye(60, k=-1))
    chain[-1, -1] /= 2
    eigenvalues, modes = np.linalg.eigh(chain)
    natural, tip = np.sqrt(eigenvalues[:8]), modes[-1, :8]
    reduced = [np.eye(8), np.diag(2 * 0.02 * natural), np.diag(natural**2)]
    frequencies = np.linspace(0, 300, 500)

    def response(mass, damping, stiffness):
        omega = frequencies[:, None, None]
        return abs(np.linalg.solve(stiffness + 1j * omega * damping - omega**2 * mass, tip) @ tip)

    draws = [PositiveDefinite(matrix, dispersion=0.15).sample(300, rng) for matrix in reduced]
    low, high = np.quantile(list(map(response, *draws)), [0.025, 0.975], axis=0)
    nominal = response(*reduced)

    figure, panel = plt.subplots(figsize=(7, 4), layout="constrained")
    panel.fill_between(frequencies, low, high, alpha=0.35, label="95 % band")
    panel.semilogy(frequencies, nominal, color="black", linewidth=1, label="nominal model")
    panel.set(xlabel="frequency, rad/s", ylabel="tip displacement, m/N")
    panel.legend()
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder, "response.png"))
    return low, nominal, high


if __name__ == "__main__":
    main()
