from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SAG = "<b>sag$_$</b>"


@pytest.fixture(autouse=True)
def beams(command, rng):
    load, span = rng.uniform(1, 3, (2, 120))
    table = pd.DataFrame({"#run": range(120), "lab": ["north", "south"] * 60, "Load": load})
    table = table.assign(span=span, bolts=rng.integers(2, 5, 120))
    table[SAG] = 3 * load + span + rng.normal(0, 0.1, 120)
    table.to_csv("beams.csv", index=False)
    return table


def test_learn_names_what_it_leaves_out_and_reports(command, beams):
    status, printed = command("learn", "beams.csv", "-n", 2400, "-o", "out/rows.csv", "--report")
    rows, page = pd.read_csv("out/rows.csv"), Path("out/rows.html").read_text()
    assert status == 0 and "lab (not numbers), run (a row counter)" in printed
    assert rows.shape == (2400, 4) and rows["bolts"].dtype == int
    np.testing.assert_allclose(rows.corr(), beams[list(rows)].corr(), atol=0.05)
    assert "You can trust" in page and "<b>sag" not in page and "&lt;b&gt;sag" in page


def test_a_saved_model_gives_the_rows_of_its_data(command):
    command("learn", "beams.csv", "-n", 50, "--seed", 3, "-o", "a.csv", "--save", "model.npz")
    command("learn", "model.npz", "-n", 50, "--seed", 3, "-o", "b.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


def test_predict_writes_the_promised_columns(command):
    Path("at.csv").write_text("SPAN;load\n2;1,5\n2;30\n")
    status, printed = command("predict", "beams.csv", "--at", "at.csv", "-o", "p.csv", "--report")
    table = pd.read_csv("p.csv")
    assert status == 0 and "1 of 2 points" in printed
    near = [table.loc[0, f"{SAG}_{kind}"] for kind in ("mean", "std", "q05", "q50", "q95")]
    np.testing.assert_allclose(near, [6.5, 0.1, 6.5 - 0.164, 6.5, 6.5 + 0.164], atol=0.07)
    assert table["extrapolation"].tolist() == [False, True]


def test_sensitivity_shares_the_variance(command):
    options = ["--inputs", "load,span", "--outputs", SAG, "--report"]
    assert command("sensitivity", "beams.csv", *options)[0] == 0
    np.testing.assert_allclose(pd.read_csv("sensitivity.csv")["first"], [0.9, 0.1, 0], atol=0.05)


def test_an_empty_cell_is_located_and_can_be_dropped(command, beams):
    beams.assign(span=beams["span"].where(beams.index != 5)).to_csv("gap.csv", index=False)
    status, printed = command("learn", "gap.csv", "-o", "rows.csv")
    assert status == 1 and "row 7, column 'span'" in printed and "--drop-missing" in printed
    assert "119 rows" in command("learn", "gap.csv", "-o", "rows.csv", "--drop-missing")[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "./beams.csv"], "would overwrite"),
        (["-o", "rows.pdf"], "must end in"),
        (["-o", "rows.xlsx", "-n", 10**7], "a sheet holds"),
        (["-o", "rows.csv", "-n", 10**15], "more than the disk"),
        (["-o", "rows.csv", "--ignore", "spam"], "did you mean 'span'"),
        (["-o", "rows.csv", "--support", "span=2:3"], "outside its support"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(command, options, cause):
    before = Path("beams.csv").read_bytes()
    status, printed = command("learn", "beams.csv", *options)
    assert status == 1 and cause in printed.splitlines()[-1]
    assert [path.read_bytes() for path in Path().iterdir()] == [before]
