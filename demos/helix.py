"""Learn 20,000 points on a helix from 300 noisy ones: PLoM keeps the shape, and MCMC loses it."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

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
    clouds = {f"{len(real)} real rows": real}
    for name, settings in samplers.items():
        model = plomfx.PLoM(random_state=0, **settings).fit(real)
        clouds[name] = model.sample(20_000)
        print(f"{name}: d² = {model.diagnostics().concentration:.2g}")

    figure, panels = plt.subplots(
        1, 4, figsize=(12, 3.3), subplot_kw={"projection": "3d"}, layout="constrained"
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
