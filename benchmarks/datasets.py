"""Data for the learning benchmarks and tests: real sets from a folder, and synthetic ones."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.io import read_table

#: The real sets are from sanjayg0/PLoM and philippehawi/PLoM, and are not part of this project.
FOLDER = Path(os.environ.get("PLOMFX_DATA", Path(__file__).parents[2] / "shared" / "data"))
FILES = ["two_circles.txt", "example20d.csv", "frame12_ida.csv", "loss_summary.csv"]
FRAME_INPUTS = ["lnSa", "lnSaRatio", "lnDs"]


def real(name):
    return read_table(FOLDER / name).numbers.drop(columns="Num", errors="ignore")


def ground_motions(frame):
    """The rows of one ground motion share its two shape inputs."""
    return frame.groupby(FRAME_INPUTS[1:]).ngroup().to_numpy()


def helix(count, rng, noise=0.03):
    angle = rng.uniform(0, 4 * np.pi, count)
    curve = np.column_stack([np.cos(angle), np.sin(angle), angle / 6])
    return curve + noise * rng.standard_normal((count, 3))


def ishigami(count, rng):
    """Return rows, and the exact first-order and total Sobol indices."""
    x = rng.uniform(-np.pi, np.pi, (count, 3))
    y = np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2
    v1, v2, v13 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
    exact = np.array([[v1, v2, 0], [v1 + v13, v2, v13]]) / (v1 + v2 + v13)
    return pd.DataFrame(np.column_stack([x, y]), columns=["x1", "x2", "x3", "y"]), exact


def planted_groups(count, rng, sizes=(10, 20, 30)):
    """Shuffled columns in independent groups, each nonlinear in a few hidden variables."""
    blocks = []
    for size in sizes:
        hidden = rng.uniform(-1, 1, (count, 3)) @ rng.standard_normal((3, size))
        shapes = np.where(np.arange(size) % 2, hidden**2, np.tanh(hidden))
        blocks.append(shapes + 0.1 * rng.standard_normal((count, size)))
    order = rng.permutation(sum(sizes))
    return np.hstack(blocks)[:, order], np.repeat(np.arange(len(sizes)), sizes)[order]


def smooth_response(count, rng, uneven_noise=False):
    x = rng.uniform(-1, 1, (count, 3))
    mean = np.sin(3 * x[:, 0]) + x[:, 0] * x[:, 1] + np.exp(x[:, 2]) / 2
    noise = 0.03 + 0.25 * (1 + x[:, 1]) if uneven_noise else 0.15
    table = pd.DataFrame(x, columns=["u", "v", "w"])
    return table.assign(y=mean + noise * rng.standard_normal(count)), mean
