"""Predict a whole resonance curve, with its band, from 100 runs of a machine on a mount."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import plomfx

FREQUENCIES = np.linspace(0.5, 1.6, 120)


def simulate(design, rng):
    """The mount's stiffness and damping scatter, and are not recorded."""
    stiffness, damping = rng.lognormal(0, 0.05), 0.04 * rng.lognormal(0, 0.2)
    ratio = FREQUENCIES * np.sqrt(design["mass"] / stiffness)
    return {"gain": 1 / np.hypot(1 - ratio**2, 2 * damping * ratio)}


def main(folder="results/curves"):
    designs = [{"mass": mass} for mass in np.linspace(0.7, 1.4, 100)]
    runs = plomfx.propagate(simulate, designs, 1, random_state=0, workers=1, progress=False)

    model = plomfx.learn(runs, random_state=0)
    new = model.sample(12)["gain"]
    masses = [1.2, 0.8, 1.0]
    given = model.given({"mass": masses})
    low, high = (end["gain"] for end in given.band(0.9, simultaneous=True))

    rng = np.random.default_rng(1)
    fresh = np.array([[simulate({"mass": x}, rng)["gain"] for x in masses] for _ in range(500)])
    inside = ((low <= fresh) & (fresh <= high)).all(axis=2).mean()
    print(f"{inside:.0%} of fresh curves at three masses lie wholly inside the 90 % band.")

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    left.semilogy(FREQUENCIES, new.T, linewidth=0.8)
    left.set(xlabel="frequency", ylabel="gain", title="New curves, at any mass")
    right.fill_between(FREQUENCIES, low[0], high[0], alpha=0.3, label="90 % of whole curves")
    right.plot(FREQUENCIES, fresh[:12, 0].T, color="black", linewidth=0.4)
    right.plot(FREQUENCIES, given.mean()["gain"][0], label="predicted mean")
    right.set(xlabel="frequency", title="Mass 1.2, with 12 fresh runs")
    right.legend()
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder, "curves.png"))
    return inside


if __name__ == "__main__":
    main()
