import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from plomfx import PLoM
from plomfx.learning import DataNotice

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
    assert status == 0 and "run (a row counter)" in printed and "run (a row counter)" in page
    assert rows.shape == (2400, 5) and rows["bolts"].dtype == int
    assert rows.pop("lab").value_counts(normalize=True)["north"] == pytest.approx(0.5, abs=0.05)
    np.testing.assert_allclose(rows.corr(), beams[list(rows)].corr(), atol=0.05)
    assert "You can trust" in page and "<b>sag" not in page and "&lt;b&gt;sag" in page


@pytest.mark.parametrize("output", ["rows.csv", "rows.xlsx"])
def test_whole_numbers_that_a_level_lacks_are_written_empty(command, beams, output):
    beams.assign(bolts=beams.bolts.mask(beams.lab == "north")).to_csv("some.csv", index=False)
    status, printed = command("learn", "some.csv", "-n", 50, "-o", output)
    rows = (pd.read_csv if output.endswith("csv") else pd.read_excel)(output)
    assert status == 0 and "bolts where lab is north" in printed
    assert (rows.bolts.isna() == (rows.lab == "north")).all()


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


def test_predict_copies_names_as_they_were_written(command):
    names = ["007", "1.10", "1.1", "12345678901234567891"]
    Path("at.csv").write_text("tag,mass,load,span\n" + "".join(f"{x},2.5,2,2\n" for x in names))
    assert command("predict", "beams.csv", "--at", "at.csv", "-o", "p.csv")[0] == 0
    assert pd.read_csv("p.csv", dtype=str)["tag"].tolist() == names
    assert '"007",2.5,' in Path("p.csv").read_text()


def test_sensitivity_shares_the_variance(command):
    options = ["--inputs", "load,span", "--outputs", SAG, "--report"]
    assert command("sensitivity", "beams.csv", *options)[0] == 0
    np.testing.assert_allclose(pd.read_csv("sensitivity.csv")["first"], [0.9, 0.1, 0], atol=0.05)


def test_predict_takes_and_gives_factors_and_copies_what_it_does_not_know(command, beams):
    beams["grade"] = np.where(beams["Load"] > 2, "heavy", "light")
    beams[SAG] += 5 * (beams["lab"] == "north")
    beams.to_csv("beams.csv", index=False)
    Path("at.csv").write_text("run,remark,lab,load,span\n7,=1+1,North,1.2,2\n8,b,south,2.8,2\n")
    assert command("predict", "beams.csv", "--at", "at.csv", "-o", "p.csv")[0] == 0
    table = pd.read_csv("p.csv")
    assert table.iloc[0, :3].tolist() == [7, "'=1+1", "North"] and table["run"].dtype == int
    np.testing.assert_allclose(table[f"{SAG}_mean"], [10.6, 10.4], atol=0.1)
    assert table["grade_likeliest"].tolist() == ["light", "heavy"]
    np.testing.assert_allclose(table["grade_p_heavy"], [0, 1], atol=0.15)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ("span,laod\n2,2\n", "did you mean 'Load'"),
        ("span,lab\n2,north\n2,east\n", "row 3"),
        ("run,remark\n2,a\n", "no column 'remark'"),
    ],
)
def test_a_slip_in_the_points_is_refused(command, points, cause):
    Path("at.csv").write_text(points)
    status, printed = command("predict", "beams.csv", "--at", "at.csv", "-o", "p.csv")
    assert status == 1 and cause in printed.splitlines()[-1]


def test_gaps_and_outliers_are_located_and_each_has_its_option(command, beams):
    beams.loc[5, "span"], beams.loc[9, "Load"] = np.nan, 900
    beams.to_csv("gap.csv", index=False)
    status, printed = command("learn", "gap.csv", "-o", "rows.csv")
    assert status == 0 and "row 7, column 'span'" in printed and "900 in row 11" in printed
    assert "120 rows" in printed and pd.read_csv("rows.csv")["Load"].max() < 4
    options = ["--drop-missing", "--keep-outliers"]
    assert "119 rows" in command("learn", "gap.csv", "-o", "rows.csv", *options)[1]
    assert pd.read_csv("rows.csv")["Load"].max() > 100


def test_impute_fills_only_the_gaps_and_says_how_well(command, beams):
    gaps = beams.copy()
    gaps.loc[5, "span"], gaps.loc[8, "lab"] = np.nan, None
    gaps.to_csv("gap.csv", index=False)
    assert command("impute", "gap.csv", "-o", "full.csv")[0] == 0
    full = pd.read_csv("full.csv")
    assert full.count()[["run", "lab", "lab_probability", "span_low"]].tolist() == [120, 120, 1, 1]
    np.testing.assert_allclose(full["span"].drop(5), beams["span"].drop(5), rtol=1e-12)
    low, high = full.loc[5, ["span_low", "span_high"]]
    assert abs(full["span"][5] - beams["span"][5]) < high - low < 0.6


def test_a_table_of_runs_is_learned_without_its_bookkeeping(command, rng, monkeypatch):
    run, x = np.arange(90), rng.uniform(0, 1, 90)
    runs = pd.DataFrame(
        {"run": run, "batch": run // 10, "stage": np.where(run < 10, "cheap a", "a")}
    )
    runs = runs.assign(realization=run // 2, mirrored=False, x=x, y=x + 100 * (run < 10))
    runs["failure"] = np.where(run >= 85, "diverged", "")
    runs.loc[85:, "y"] = np.nan
    runs.to_csv("runs.csv", index=False)
    sensitivity = PLoM.sensitivity

    def warning(*arguments, **options):
        warnings.warn("a word of caution", stacklevel=1)
        return sensitivity(*arguments, **options)

    monkeypatch.setattr(PLoM, "sensitivity", warning)
    with warnings.catch_warnings(action="always"):
        status, printed = command("sensitivity", "runs.csv", "--inputs", "x", "--report")
    found, page = pd.read_csv("sensitivity.csv"), Path("sensitivity.html").read_text()
    assert status == 0 and set(found["output"]) == {"y"} and found["shapley"][0] > 0.99
    for words in "10 runs of a cheap", "5 runs that failed", "share a realization", "of caution":
        assert words in printed and words in page
    with pytest.warns(DataNotice):
        assert list(PLoM().fit(runs).columns_) == ["x", "y"]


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
