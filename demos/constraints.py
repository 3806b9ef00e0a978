"""Update 300 simulations of a beam with what was measured: the mean and scatter of its sag."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import plomfx


def main(folder="results/constraints"):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"modulus": rng.gamma(40, 5, 300), "load": rng.gamma(200, 0.05, 300)})
    runs["sag"] = 100 * runs["load"] / runs["modulus"]

    model = plomfx.PLoM(random_state=0).fit(runs)
    posterior = model.constrain(plomfx.Moments(mean={"sag": 5.8}, std={"sag": 0.5}))
    before, after = model.sample(30_000), posterior.sample(30_000)
    print(posterior.targets_)
    print(f"The update rests on about {posterior.effective_rows_:.0f} of the {len(runs)} runs.")

    figure, panels = plt.subplots(1, 3, figsize=(9, 3), layout="constrained")
    for panel, name in zip(panels, runs, strict=True):
        panel.hist([before[name], after[name]], 30, histtype="step", label=["prior", "updated"])
        panel.set(xlabel=name, yticks=[])
    panels[-1].legend()
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder, "constraints.png"))
    return after


if __name__ == "__main__":
    main()
