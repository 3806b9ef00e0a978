"""Learn 20,000 points on a helix from 300 noisy ones: PLoM keeps the shape, and MCMC loses it."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial import KDTree

import plomfx


def main(folder="results/helix"):
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 4 * np.pi, 300)
    real = np.column_stack([np.cos(angle), np.sin(angle), angle / 6])
    real += rng.normal(0, 0.03, real.shape)

    samplers = {
        "PLoM as published": {"method": "paper", "normalize": True},
        "plain MCMC": {"method": "paper", "basis_size": len(real)},  # no reduction
        "plomfx's default": {},
    }
    clouds = {f"{len(real)} real rows\nwith noise of 0.03": real}
    spacing = KDTree(real).query(real, 2)[0][:, 1].mean()
    for name, settings in samplers.items():
        model = plomfx.PLoM(random_state=0, **settings).fit(real)
        rows = model.sample(20_000)
        novelty = KDTree(real).query(rows)[0].mean() / spacing
        clouds[f"{name}\n{novelty:.1f} spacings from a real row"] = rows
        noise = np.hypot(*rows[:, :2].T).std()
        print(f"{name}: d² = {model.diagnostics().concentration:.2g}, noise of {noise:.2g}")

    figure, panels = plt.subplots(
        1, 4, figsize=(12, 3.5), subplot_kw={"projection": "3d"}, layout="constrained"
    )
    for panel, (name, rows) in zip(panels, clouds.items(), strict=True):
        panel.scatter(*rows.T, s=6 if rows is real else 0.5, c=rows[:, 2], linewidths=0)
        panel.set(title=name, xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), zlim=(-0.2, 2.3))
        panel.locator_params(nbins=3)
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder, "helix.png"))
    return clouds


if __name__ == "__main__":
    main()
