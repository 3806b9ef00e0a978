import numpy as np
import pytest
from scipy import optimize

from tests.helpers import assert_mean, run_demo


def test_learned_points_stay_on_the_helix(tmp_path):
    _, paper, plain, ours = (
        np.hypot(*rows[:, :2].T) for rows in run_demo("helix", folder=tmp_path).values()
    )
    assert ours.mean() == pytest.approx(1, abs=0.02) and ours.std() < 0.06
    assert paper.mean() == pytest.approx(1, abs=0.02) and paper.std() < plain.std() / 3


def test_the_band_holds_whole_curves(tmp_path):
    assert 0.8 < run_demo("curves", folder=tmp_path) < 0.99


def test_partition_finds_the_circle_and_the_curve():
    groups, concentrations = run_demo("partition")
    assert groups == [["x", "y"], ["load", "sag"], ["humidity"]]
    assert concentrations["plain MCMC"] > concentrations["PLoM"] > concentrations["partition"]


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


def test_the_random_plate_conducts_with_the_geometric_mean(tmp_path):
    flows = run_demo("heat", realizations=40, folder=tmp_path).runs["heat_flow"]
    assert_mean(np.log(flows), np.log(2 / np.sqrt(2)))
    assert 0.05 < flows.std() < 0.25 and (tmp_path / "heat.png").exists()


def test_the_optimized_block_stretches_like_a_neo_hookean_bar(tmp_path):
    result = run_demo("hyperelastic", budget=80, folder=tmp_path)
    width, height = result.design["width"], result.design["height"]

    def unbalanced(stretches):
        along, across = stretches
        stresses = 0.8 * (stretches + (1.5 * np.log(along * across**2) - 1) / stretches)
        return stresses - [60 / width**2, 0]

    extension = height * (optimize.fsolve(unbalanced, np.ones(2))[0] - 1)
    # The bond stiffens the block, and the scatter softens it, each by a few per cent.
    assert result.constraints[0].value == pytest.approx(extension, rel=0.1)
    assert result.constraints[0].value > 3 and result.constraints[1].value < 0.3
    assert width < 13.5 and result.runs["extension"].notna().all()
