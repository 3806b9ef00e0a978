"""The loop of experiments, on tables as a lab keeps them."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plomfx
from plomfx.io import read_table
from plomfx.studies.user import Study

SQUARE = plomfx.DesignProblem({"a": (0, 1), "b": (0, 1)}, plomfx.mean("y"), maximize=True)
LIMITED = dataclasses.replace(SQUARE, constraints=[plomfx.mean("z") <= 15])


def slope(rng, count=30):
    table = pd.DataFrame(rng.random((count, 2)).round(2), columns=["a", "b"])
    return table.assign(y=(10 * table.a + 8 * table.b + rng.normal(0, 0.2, count)).round(2))


def study(text, keys=""):
    Path("runs.csv").write_text(text)
    Path("study.toml").write_text(
        f'maximize = "mean(y)"\n{keys}[variables]\na = [0, 1]\nb = [0, 1]\n'
        '[model]\ntable = "runs.csv"\n'
    )
    return Study("study.toml").table()


@pytest.mark.parametrize(("count", "slip"), [(14, 1.2), (24, 1.2), (24, 30), (30, 0.1)])
def test_a_mixture_keeps_its_sum_despite_a_mistyped_row(count, slip, rng):
    table = pd.DataFrame(rng.dirichlet([2] * 4, count).round(2), columns=list("abcd"))
    table["y"] = 10 * table.a * table.b + table.c + rng.normal(0, 0.1, count)
    table.loc[3, "a"] += slip
    problem = dataclasses.replace(SQUARE, bounds=dict.fromkeys("abcd", (0, 1)))
    result = plomfx.optimize(problem, table)
    assert sum(result.design.values()) == pytest.approx(1, abs=0.021)
    assert any("Taken as gaps" in x and "row 3" in x for x in result.notices)
    batch = plomfx.Search(problem, 50, 0, table).ask(3)
    assert np.allclose(batch[list("abcd")].sum(axis=1), 1, atol=0.021)


@pytest.mark.parametrize(("sep", "decimal"), [(";", ","), ("\t", "."), (",", ".")])
def test_suggestions_can_be_pasted_in_the_tables_own_dialect(sep, decimal, command, rng):
    text = slope(rng).to_csv(index=False, sep=sep, decimal=decimal)
    study(text)
    command("suggest", "study.toml", "-n", 3)
    batch = pd.read_csv("next.csv", sep=sep, decimal=decimal)
    assert batch.a.between(0, 1).all() and list(batch)[-3:] == ["stage", "realization", "failure"]
    pasted = Path("next.csv").read_text().partition("\n")[2]
    assert "rows 32, 33, 34" in " ".join(study(text + pasted).result().notices)


@pytest.mark.parametrize(
    ("sep", "row"),
    [(";", "N,0.5,0.5,9"), (";", ",0.5,0.5,,refine,0"), (",", "N;0,5;0,5;9"), (",", "N\t1\t1\t9")],
)
def test_a_row_with_another_separator_is_refused(sep, row, tmp_path, rng):
    (path := tmp_path / "t.csv").write_text(slope(rng).to_csv(sep=sep, index_label="n") + row)
    with pytest.raises(ValueError, match=r"row 32 has .* between its cells"):
        read_table(path)


@pytest.mark.parametrize(
    ("names", "failed"),
    [
        ("", "0.5,0.5,,refine,0,burnt"),
        ("", "0.5,0.5,FAILED,refine,0,"),
        (",failure", "0.5,0.5,,refine,0,burnt"),
        (",failure", "0.5,0.5,,burnt,refine,0"),
        (",note,failure", "0.5,0.5,failed (leak),refine,0,"),
        (",,,failure", "0.5,0.5,,refine,0,burnt"),
        (",stage,realization,failure", "0.5,0.5,,refine,0,burnt"),
    ],
)
def test_pasted_records_find_their_columns_whatever_the_header_names(names, failed, command, rng):
    rows = slope(rng, 12).to_csv(index=False, header=False)
    table = study(
        f"a,b,y{names}\n{rows}{failed}\n0.9,0.9,16.2,refine,1,OK\n0.1,0.2,2.6,explore,2\n"
    )
    runs = table.result().runs
    assert list(runs.index[runs.failure != ""]) == [14] and runs.y[15] == 16.2
    assert list(runs.stage.dropna()) == ["refine", "refine", "explore"]
    assert list(table.suggest(1, None, 0)[0].realization) == [3]


def test_words_of_failure_and_of_success_are_understood_in_a_frame(rng):
    table = slope(rng).astype({"y": object}).assign(failure=["OK", "pass"] * 15)
    table.loc[4, "y"] = "Failed"
    assert list(plomfx.optimize(SQUARE, table).runs.query("failure != ''").index) == [4]


def test_a_labs_own_stages_and_repeat_numbers_are_not_the_searchs(rng):
    table = slope(rng, 40)
    search = plomfx.Search(SQUARE, 12, 0, table.assign(stage=["pilot", "verify"] * 20))
    assert len(search.ask(20)) == 8 and not search.result().verification_runs
    search = plomfx.Search(SQUARE, 12, 0, table.assign(realization=[1, 2] * 20))
    assert search.result().design == plomfx.optimize(SQUARE, table).design
    assert search.ask(1).realization[0] == 3 and "number repeats" in " ".join(search.notices)


def test_few_designs_are_repeated_and_the_close_ones_most(rng):
    means = {"A": 0, "B": 4, "C": 5}
    problem = plomfx.DesignProblem({}, plomfx.mean("y"), maximize=True, choices={"m": list(means)})
    search = plomfx.Search(problem, 40, 0, pd.DataFrame(columns=["m", "y"]))
    while len(batch := search.ask(6)):
        search.tell(batch.assign(y=batch.m.map(means) + rng.normal(size=len(batch))))
    counts = search.runs.m.value_counts()
    assert counts.sum() == 40 and counts.A < counts.B / 2 and search.result().design == {"m": "C"}


def test_beside_failures_only_a_safe_design_is_confirmed_and_not_after_it_fails(rng):
    table = slope(rng, 40)
    table = table.assign(failure=np.where(table.a + table.b > 1.3, "burst", ""))
    search = plomfx.Search(SQUARE, 8, 0, table, confirmations=8)
    first = search.ask(2)
    assert (first.a + first.b <= 1.3).all()
    search.tell(first.assign(y=np.nan))
    designs = first.iloc[0, :2].to_dict(), search.ask(1).iloc[0, :2].to_dict()
    assert designs[0] != designs[1] and search.result().design != designs[0]


@pytest.mark.parametrize("seed", range(3))
def test_an_answer_stays_on_the_tested_side_of_a_cliff_and_is_only_predicted(seed):
    table = slope(rng := np.random.default_rng(seed), 40)
    result = plomfx.optimize(
        LIMITED, table.assign(z=20 * (table.a > 0.8) + rng.normal(10, 0.3, 40))
    )
    assert result.design["a"] <= 0.8 and "is feasible" not in str(result)


def test_one_spike_in_few_rows_may_be_several_times_as_frequent(rng):
    table = slope(rng).assign(z=np.r_[70, rng.normal(10, 0.3, 29)])
    assert table.z.mean() < 15 and plomfx.optimize(LIMITED, table).feasible is None


def test_candidates_keep_their_names_and_one_with_a_gap_is_left_out(command, rng):
    text = slope(rng).to_csv(index_label="name")
    study(text)
    Path("list.csv").write_text("name,a,b\n007,0.95,0.9\n010,0.9,0.95\n011,,0.5\n120,1,1\n")
    said = command("suggest", "study.toml", "--candidates", "list.csv")[1]
    assert sorted(pd.read_csv("next.csv", dtype=str).name) == ["007", "010", "120"]
    assert "have a gap: row 4" in said
    pasted = Path("next.csv").read_text().partition("\n")[2]
    assert "rows 32, 33, 34" in " ".join(study(text + pasted).result().notices)


@pytest.mark.parametrize(
    ("rule", "are_equal"), [("a >= b + 0.1", True), ("a >= b", False), ("", False), ("", True)]
)
def test_a_habit_gives_way_to_a_rule_and_can_be_lifted(rule, are_equal, command, rng):
    settings = np.sort(rng.random((30, 2)).round(2))[:, [0, 1 - are_equal]]
    table = pd.DataFrame(settings, columns=["a", "b"]).eval("y = a - b + 0.1 * a * a")
    keys = f'rules = "{rule}"\n' if rule else "keep_relations = false\n"
    batch, notices = study(table.to_csv(index=False), keys).suggest(4, None, 0)
    assert (batch.a - batch.b).max() > 0.1 and ("not kept" in " ".join(notices)) == bool(rule)


def test_the_best_row_is_one_whose_limits_were_measured_and_a_lucky_one_is_doubted(rng):
    table = slope(rng, 40).eval("z = 5 + y")
    table["z"] += rng.normal(0, 1, 40)
    table.loc[40] = 0.5, 0.62, 9.99, np.nan
    table.loc[41] = 0.7, 0.6, 11.8, 14.9
    best = plomfx.optimize(LIMITED, table).best_row
    assert best.row == 41 and "may well break mean(z) <= 15" in str(best)
    table.loc[table.z <= 15, "z"] = np.nan
    assert "no value of z" in str(plomfx.optimize(LIMITED, table).best_row)


def test_a_yield_that_is_clipped_has_no_interval_beyond_its_whole(rng):
    table = slope(rng).assign(y=lambda rows: (90 + rows.y).clip(upper=100))
    assert plomfx.optimize(SQUARE, table).objective.high == 100
