"""Learn 20,000 points on a helix from 300 noisy ones."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import plomfx


def main(folder="results/helix"):
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 4 * np.pi, 300)
    real = np.column_stack([np.cos(angle), np.sin(angle), angle / 6])
    real += rng.normal(0, 0.03, real.shape)

    model = plomfx.PLoM(random_state=0).fit(real)
    learned = model.sample(20_000)
    print(model.diagnostics())

    figure, panels = plt.subplots(1, 2, figsize=(8, 4), subplot_kw={"projection": "3d"})
    for panel, rows, size in zip(panels, (real, learned), (6, 0.5), strict=True):
        panel.scatter(*rows.T, s=size, c=rows[:, 2], linewidths=0)
        panel.set_title(f"{len(rows):,} {'real' if rows is real else 'learned'} rows")
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder, "helix.png"))
    return learned


if __name__ == "__main__":
    main()
