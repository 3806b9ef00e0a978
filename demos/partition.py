"""Find independent groups, and learn each apart: of columns, then of components as published."""

import numpy as np
import pandas as pd

import plomfx


def columns(rng):
    angle, load = rng.uniform(0, 2 * np.pi, 400), rng.uniform(-1, 1, 400)
    data = pd.DataFrame({"x": np.cos(angle), "load": load, "y": np.sin(angle), "sag": load**3})
    data["humidity"] = rng.normal(0.5, 0.1, 400)
    data += rng.normal(0, 0.02, data.shape)

    whole = plomfx.PLoM(random_state=0).fit(data)
    parted = plomfx.PLoM(partition=True, random_state=0).fit(data)
    groups = [list(columns) for columns in parted.partition_]
    print(f"Independent groups: {groups}")
    for name, model in (("together", whole), ("in groups", parted)):
        rows = model.sample(10_000)
        scatter = np.hypot(rows["x"], rows["y"]).std()
        print(f"Learned {name}, rows lie {scatter:.3f} off the circle; the real ones lie 0.02 off.")
    return groups


def components(rng):
    # Three independent curves, in 6, 10 and 14 dimensions.
    data = np.hstack([np.cos(rng.uniform(0, np.pi, (200, 1)) * np.r_[1:n]) for n in (7, 11, 15)])
    cases = {
        "plain MCMC": {"basis_size": len(data)},
        "PLoM": {"normalize": True},
        "partition": {"normalize": True, "partition": True},
    }
    concentrations = {}
    for name, settings in cases.items():
        model = plomfx.PLoM(method="paper", random_state=0, **settings).fit(data)
        errors = model.matrices(20) - model.scores_
        concentrations[name] = np.mean(errors**2) / np.mean(model.scores_**2)
        print(f"{name}: groups of {model.components_} components, d² = {concentrations[name]:.3f}")
    print(model.partition_curve()["tau"].head())
    return concentrations


def main():
    rng = np.random.default_rng(0)
    return columns(rng), components(rng)


if __name__ == "__main__":
    main()
