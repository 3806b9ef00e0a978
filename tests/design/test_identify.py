import numpy as np
import pandas as pd
import pytest

import plomfx

BOUNDS = {"centre": (-3, 3), "scatter": (0.1, 5)}


def gaussian(parameters, rng):
    return {"y": rng.normal(parameters["centre"], parameters["scatter"])}


def identify(measured, bounds=BOUNDS, **options):
    options = {"random_state": 0, "workers": 1, "budget": 2000, **options}
    return plomfx.identify(gaussian, bounds, {"y": measured}, **options)


def test_a_gaussian_gives_its_closed_form_estimates_and_intervals(rng):
    measured = rng.normal(1, 0.5, 50)
    found = identify(measured, budget=6000)
    error = measured.std() / np.sqrt(50)
    for x, value, unit in zip(
        found.parameters.values(),
        [measured.mean(), measured.std()],
        [error, error / 2**0.5],
        strict=True,
    ):
        assert abs(x.value - value) < unit and 0.8 < (x.high - x.low) / (2 * 1.96 * unit) < 1.5
    assert all(found.identified.values()) and not found.notices


def test_a_parameter_without_effect_is_said_not_to_be_identified(rng):
    found = identify(rng.normal(1, 0.5, 50), BOUNDS | {"idle": (0, 1)})
    assert found.identified == {"centre": True, "scatter": True, "idle": False}
    assert "do not identify idle" in str(found)


def test_measurements_that_no_parameters_explain_are_flagged(rng):
    assert "does not fit" in str(identify(rng.normal(1000, 500, 50)))


def test_another_budget_or_other_data_reuse_the_folder_without_mixing_runs(tmp_path, rng):
    measured = rng.normal(1, 0.5, 30)
    identify(measured + 1, budget=300, folder=tmp_path)
    again, fresh = (identify(measured, budget=400, folder=x) for x in (tmp_path, None))
    assert again.parameters == fresh.parameters


def test_bad_measurements_are_named():
    with pytest.raises(ValueError, match="row 1"):
        identify(pd.Series([1, np.nan, 2, 3]))
    with pytest.raises(ValueError, match="budget must be at least"):
        identify([1, 2, 3], budget=10)
