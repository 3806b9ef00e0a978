"""Each name of a study means one thing, to the model and in the table of runs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plomfx
from plomfx.studies.user.random_inputs import distribution

RESERVED = ["run", "batch", "stage", "realization", "mirrored", "failure"]
PLACES = {
    "variable": "[variables]\nNAME = [1, 3]\n[model]\n",
    "random": "[random]\nNAME = { support = [1, 3] }\n[model]\n",
    "parameter": "[model]\nparameters.NAME = 2\n",
}


def run(command, text, *options):
    Path("study.toml").write_text(text)
    status, printed = command("run", "study.toml", "-n", 2, "--workers", 1, *options)
    return printed if status else pd.read_csv("results/study-run/runs.csv")


@pytest.mark.parametrize("place", PLACES)
def test_an_input_named_seed_reaches_the_solver(place, command):
    runs = run(
        command, PLACES[place].replace("NAME", "seed") + 'command = ["echo", "y = {{seed}}"]'
    )
    assert runs["y"].tolist() == pytest.approx(list(runs.get("seed", [2, 2])))


def test_otherwise_each_realization_has_its_own_seed(command):
    runs = run(command, '[model]\ncommand = ["echo", "y = {{ seed }}"]')
    assert runs["y"].nunique() == 2 and (runs["y"] % 1 == 0).all()


@pytest.mark.parametrize("name", RESERVED)
@pytest.mark.parametrize(
    "table", [PLACES["variable"], PLACES["random"], "[model]\npatterns.NAME = '(.+)'\n"]
)
def test_a_reserved_name_is_refused_in_a_study_file(name, table, command):
    printed = run(command, (table + 'command = ["echo", "1"]').replace("NAME", name))
    assert f"{name!r} is used twice" in printed and not Path("results").exists()


@pytest.mark.parametrize("name", RESERVED)
def test_a_reserved_name_is_refused_from_python(name):
    for design, statistics in ({name: 2.0}, []), ({"x": 2.0}, [plomfx.mean(name)]):
        with pytest.raises(ValueError, match="used twice"):
            plomfx.propagate(lambda *_: {name: 7.0}, design, 2, statistics=statistics, workers=1)


def test_an_output_never_takes_an_inputs_column(command):
    text = (
        "[variables]\nx = [1, 3]\n[random]\nload = { support = [1, 3] }\n[model]\ncommand = "
        '["printf", "x = -{{ x }}\\\\nload = -{{ load }}\\\\nrun = 7"]'
    )
    runs = run(command, text)
    np.testing.assert_allclose(runs[["x", "load"]], -runs[["output_x", "output_load"]])
    assert runs["run"].tolist() == [0, 1] and runs["output_run"].tolist() == [7, 7]
    assert "names both" in run(command, f'minimize = "mean(load)"\n{text}', "-o", "load")
    assert "used twice" in run(command, f'minimize = "mean(x)"\n{text}', "-o", "x")


@pytest.mark.parametrize(
    ("keys", "mean"),
    [
        ({"distribution": "hypergeom", "M": 100, "n": 50, "N": 10}, 5),
        ({"Distribution": "Hypergeom", "N": 10, "n": 20, "m": 100}, 2),
        ({"distribution": "norm", "LOC": 3}, 3),
    ],
)
def test_the_arguments_of_a_distribution_keep_their_case_where_it_matters(keys, mean):
    assert distribution(keys).mean() == pytest.approx(mean)


def test_every_scipy_family_gets_its_own_arguments():
    for name, shapes in (
        ("nchypergeom_fisher", "M n N odds"),
        ("nchypergeom_wallenius", "M n N odds"),
    ):
        found = distribution(
            {"distribution": name} | dict(zip(shapes.split(), [40, 7, 12, 2], strict=True))
        )
        assert found.mean() == getattr(stats, name)(40, 7, 12, 2).mean()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"distribution": "hypergeom", "M": 100, "n": 50}, "needs the key 'N'"),
        ({"distribution": "norm", "loc": 1, "LOC": 2}, "given twice"),
    ],
)
def test_an_argument_is_neither_borrowed_nor_overridden(keys, cause):
    with pytest.raises(ValueError, match=cause):
        distribution(keys)
