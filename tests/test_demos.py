import numpy as np
import pytest

from tests.helpers import run_demo


def test_learned_points_stay_on_the_helix(tmp_path):
    radii = np.hypot(*run_demo("helix", folder=tmp_path)[:, :2].T)
    assert radii.mean() == pytest.approx(1, abs=0.02) and radii.std() < 0.06


def test_the_band_holds_whole_curves(tmp_path):
    assert 0.8 < run_demo("curves", folder=tmp_path) < 0.99


def test_partition_finds_the_circle_and_the_curve():
    assert run_demo("partition") == [["x", "y"], ["load", "sag"], ["humidity"]]


def test_a_larger_sag_means_a_lower_modulus(tmp_path):
    rows = run_demo("constraints", folder=tmp_path)
    assert rows["sag"].mean() == pytest.approx(5.8, abs=0.02) and rows["modulus"].mean() < 185


def test_the_weld_table_is_trusted_and_led_by_the_current(tmp_path):
    check, indices = run_demo("table", folder=tmp_path)
    assert check.trusted and indices.loc["nugget", "total"].idxmax() == "current"


def test_the_band_holds_the_static_response_and_widens_with_frequency(tmp_path):
    low, nominal, high = run_demo("model_uncertainty", folder=tmp_path)
    assert nominal[0] == pytest.approx(60e-6, rel=0.03) and low[0] < nominal[0] < high[0]
    assert np.median((high / low)[-200:]) > 2 * high[0] / low[0]
