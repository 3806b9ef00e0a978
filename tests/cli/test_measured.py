import numpy as np
import pandas as pd
import pytest

import plomfx
from benchmarks.updating import gaussian, measure, resonance


def test_measured_rows_update_a_table(command, rng):
    gaussian(100, 0, rng).to_csv("runs.csv", index=False)
    measured = measure("gaussian", 30, 1, 0.2, rng).rename(columns=str.upper)
    measured.rename_axis("specimen").to_csv("tests.csv")
    status, text = command(
        "learn", "runs.csv", "--measured", "tests.csv", "-o", "new.csv", "-n", 999
    )
    assert status == 0 and "Updated by 30 measured rows" in text and "not used: specimen" in text
    assert pd.read_csv("new.csv").a.mean() == pytest.approx(1, abs=3 / np.sqrt(30))
    for words, message in (
        (["--noise", "1"], "needs --measured"),
        (["--measured", "tests.csv", "--noise", "much"], "VALUE or NAME=VALUE"),
        (["--measured", "tests.csv", "--save", "model.npz"], "before an update"),
    ):
        status, text = command("learn", "runs.csv", "-o", "other.csv", *words)
        assert status != 0 and message in text


def test_part_of_a_curve_updates_a_model_with_arrays(command, rng):
    runs = resonance(100, 0, rng)
    plomfx.learn(runs.iloc[:, :3], {"gain": runs.iloc[:, 3:].to_numpy()}).save("model.npz")
    measure("resonance", 20, 1, 0, rng).to_csv("tests.csv", index=False)
    words = ["--measured", "tests.csv", "--noise", "gain=0.05", "-o", "new.csv", "-n", 200]
    assert command("learn", "model.npz", *words)[0] == 0
    shift = np.log(pd.read_csv("new.csv").stiffness).mean() / 0.15
    assert shift == pytest.approx(1, abs=3 / np.sqrt(20))
