import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plomfx
from plomfx.runs import realization_rng
from plomfx.studies.user import Study
from plomfx.studies.user.random_inputs import RandomInputs
from plomfx.studies.user.schema import StudyFile

FILE = """
correlations = [["Made", "load", 0.4]]
statistics = ["exceedance(y, 300)"]
constraints = ["mean(y) <= 1000", "mean(y) <= 10", "exceedance(y, 1e4) <= 0.01"]
realizations = 30
[variables]
size = [1, 3]
[random]
load = { distribution = "Lognormal", mean = 250, dispersion = 0.08 }
made = { support = ["size - play", "size + play"] }
angle = { distribution = "vonmises", kappa = 20 }
[model]
python = "model.py"
parameters = { play = 0.1 }
"""
MODEL = "def simulate(inputs, rng):\n    return {'y': inputs['load'] * inputs['made'] / 2}\n"


def random_inputs(text):
    return RandomInputs(StudyFile.model_validate(tomllib.loads(text)), {"size": 2.0})


def test_a_tolerance_follows_its_variable_and_leaves_other_draws_alone():
    random = random_inputs(FILE)
    small, large = (random.draw({"size": x}, realization_rng(0, 4)) for x in (1.0, 3.0))
    assert abs(small["made"] - 1) < 0.1 and large["made"] == pytest.approx(small["made"] + 2)
    assert small["angle"] == stats.vonmises(20).ppf(realization_rng(0, 4).random())
    mirrored = random.draw({"size": 1.0}, realization_rng(0, 5, mirrored=True))
    assert mirrored["made"] + small["made"] == pytest.approx(2)


def test_each_input_has_a_phrase():
    phrases = random_inputs(FILE).describe()
    assert phrases["load"] == "lognormal, mean 250, standard deviation 20"
    assert phrases["made"] == "uniform (maximum entropy), support = [size - play, size + play]"
    assert phrases["angle"].startswith("vonmises, mean 0, standard deviation 0.22")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("mean = 250", 'mean = "angle"', "random.load: mean must be a number, or arithmetic"),
        ("mean = 250", "mean = -250", "above the least value"),
        ("mean = 250", "mean = 250, scale = 2", "scale follows from the mean"),
        ("mean = 250,", "", "needs the key 'mean'"),
        ('[["Made", "load", 0.4]]', '["made", "load", 0.4]', "brackets of its own"),
        ('"Made"', '"size"', "correlations: there is no random input 'size'"),
    ],
)
def test_a_mistake_is_named(old, new, cause):
    with pytest.raises(ValueError, match=cause):
        random_inputs(FILE.replace(old, new))


def test_run_gives_the_statistics_first_and_reuses_its_runs(tmp_path):
    path, folder = tmp_path / "study.toml", tmp_path / "out"
    path.write_text(FILE)
    (tmp_path / "model.py").write_text(MODEL)
    first = Study(path).run(folder, [{}], workers=1)
    assert len(first.runs) == 30 and str(first).startswith("  exceedance(y, 300) ")
    assert [x.holds for x in first.limits] == [True, False, None]
    assert first.limits[2].runs_needed == pytest.approx(np.log(0.025) / np.log(0.99), rel=0.02)
    second = Study(path).run(folder, [{}], statistics=["cvar(y, 0.5)"], workers=1)
    pd.testing.assert_frame_equal(second.runs, first.runs)
    saved = json.loads((folder / "result.json").read_text())
    assert saved["statistics"][0]["value"] == pytest.approx(first.runs["y"].nlargest(15).mean())
    assert pd.read_csv(folder / "summary.csv")["statistic"][0] == "cvar(y, 0.5)"
    with pytest.raises(ValueError, match="no output 'z'"):
        Study(path).run(folder, [{}], statistics=["mean(z)"], workers=1)
    path.write_text(FILE.replace("0.4]]", "0.5]]"))
    with pytest.raises(ValueError, match="correlations"):
        Study(path).run(folder, [{}], workers=1)


def test_failed_runs_count_against_a_lower_limit():
    def simulate(design, rng):
        return {"y": 1 + x if (x := rng.random()) > 0.3 else np.nan}

    limit = plomfx.quantile("y", 0.1) >= 0.5
    result = plomfx.propagate(simulate, {}, 60, constraints=[limit], random_state=0, workers=1)
    assert result.limits[0].holds is None and "runs failed" in result.verdict
