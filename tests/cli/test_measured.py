import numpy as np
import pandas as pd
import pytest

import plomfx
from benchmarks.updating import gaussian, measure, resonance
from plomfx.cli.measured_curves import with_entries
from plomfx.learning import ArrayLayout, Layout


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


TIMES = np.linspace(0.1, 3, 15)


def creep(rates, times):
    return 1 - np.exp(-np.outer(rates, times))


@pytest.mark.parametrize("form", ["at", "wide", "long"])
def test_curves_are_read_at_their_own_times(form):
    rates, times = np.array([0.8, 1.0, 1.3]), np.linspace(0.05, 2, 200)
    curves = creep(rates, times)
    if form == "at":
        table = pd.DataFrame(curves, columns=[f"strain[{k}] at {x}" for k, x in enumerate(times)])
    elif form == "wide":
        table = pd.DataFrame({"Time": times, "A": curves[0], "B": curves[1], "C": curves[2]})
    else:
        table = pd.DataFrame({"time": np.tile(times, 3), "strain": curves.ravel()})
        table = table.assign(rate=rates.repeat(200)).drop(index=range(100, 103))
    layout = Layout(["rate"], {"strain": ArrayLayout("strain", (15,), TIMES, "time")})
    found = layout.restored(with_entries(table, layout)[0])
    expected = np.where(TIMES <= 2, creep(rates, TIMES), np.nan)
    np.testing.assert_allclose(found["strain"], expected, atol=1e-3)
    assert form != "long" or (found["rate"] == rates).all()


def test_a_date_is_no_misspelt_rate_and_a_number_can_be_ignored(command, rng):
    rates = rng.lognormal(0, 0.2, 40)
    pd.DataFrame({"rate": rates, "life": 1 / rates}).to_csv("runs.csv", index=False)
    measured = pd.DataFrame({"life": [0.9, 1], "date": "2026-01-01", "gate": [3, 4]})
    measured.to_csv("tests.csv", index=False)
    words = ["learn", "runs.csv", "--measured", "tests.csv", "-o", "new.csv", "-n", 5]
    assert "'gate'; did you mean 'rate'" in command(*words)[1]
    status, text = command(*words, "--ignore", "gate")
    assert status == 0 and "not used: date" in text
