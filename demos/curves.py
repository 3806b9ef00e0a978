"""Predict a whole response curve, with a confidence band, from 200 runs of an oscillator."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import plomfx

TIMES = np.linspace(0.1, 6, 60)


def response(frequency, rng):
    """The damping is not controlled, and not recorded."""
    damping = rng.gamma(16, 0.3 / 16, (len(frequency), 1))
    return np.exp(-damping * TIMES) * np.sin(np.outer(frequency, TIMES))


def main(folder="results/curves"):
    rng = np.random.default_rng(0)
    frequency = rng.uniform(1.5, 2.5, 200)
    runs = pd.DataFrame(response(frequency, rng), columns=TIMES).assign(frequency=frequency)

    given = plomfx.PLoM(random_state=0).fit(runs).given({"frequency": 2.2})
    low, high = (end.to_numpy()[0] for end in given.band(0.9, simultaneous=True))

    fresh = response(np.full(1000, 2.2), rng)
    inside = ((low <= fresh) & (fresh <= high)).all(axis=1).mean()
    print(f"{inside:.0%} of fresh curves lie wholly inside the 90 % band.")

    figure, panel = plt.subplots(figsize=(7, 4), layout="constrained")
    panel.fill_between(TIMES, low, high, alpha=0.3, label="90 % band")
    panel.plot(TIMES, fresh[:15].T, color="black", linewidth=0.4)
    panel.plot(TIMES, given.mean().iloc[0], label="predicted mean")
    panel.set(xlabel="time", ylabel="displacement", title="Frequency 2.2, with 15 fresh runs")
    panel.legend()
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder, "curves.png"))
    return inside


if __name__ == "__main__":
    main()
