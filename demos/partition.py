"""Find independent groups of columns, and learn each group apart."""

import numpy as np
import pandas as pd

import plomfx


def main():
    rng = np.random.default_rng(0)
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


if __name__ == "__main__":
    main()
