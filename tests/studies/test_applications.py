import contextlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from plomfx.fields import ElasticityField, isotropic, kelvin, to_voigt
from plomfx.fields.definiteness import positive_combinations
from plomfx.studies.interphase import read_measurements
from plomfx.studies.interphase.measurements import PLANTED, SYNTHETIC
from plomfx.studies.interphase.model import RADIUS, THICKNESS, Nanocomposite
from plomfx.studies.plate import CASES, Plate
from plomfx.studies.plate.figures import published_figures
from plomfx.studies.plate.learning import Constraints
from plomfx.studies.plate.model import StoredSolves
from plomfx.studies.plate.reduced import ReducedPlate
from plomfx.studies.rve.study import required_side
from plomfx.studies.specimens import ENTRIES
from tests.helpers import random_stiffness, run_demo
from tests.studies.reports import assert_accelerator_checked


def test_the_volume_element_matches_the_published_shares_and_its_own_check(tmp_path):
    result = run_demo("rve", realizations=120, lengths=(0.2, 0.4), folder=tmp_path)
    for tolerance, published in {0.02: 0.36, 0.04: 0.65, 0.08: 0.95}.items():
        error = np.sqrt(published * (1 - published) * (1 / 120 + 1 / 900))
        assert abs(result.within(0.2, tolerance).value - published) < 4 * error
    assert result.check.low < 0.9 < result.check.high
    assert json.loads((tmp_path / "result.json").read_text())["side"]["low"] == result.side.low
    assert_accelerator_checked(tmp_path)


def test_the_required_side_follows_the_law_of_a_germs_average():
    def scatter(length):
        x = (np.arange(500) + 0.5) / 500
        return (np.sinc((x[:, None] - x) / (2 * length)) ** 2).mean() ** 1.5

    normal = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    samples = {length: 1 + scatter(length) * normal for length in (0.1, 0.4)}
    for length in (0.03, 0.2):
        side = required_side(samples, 1.96 * scatter(length), 0.95)
        assert side.low < side.value == pytest.approx(1 / length, rel=0.01)


@pytest.fixture(scope="module")
def plates(tmp_path_factory):
    """The folder is named by a relative path, as the command's default is."""
    with contextlib.chdir(home := tmp_path_factory.mktemp("plate")):
        return *run_demo("plate", cells=(8, 8, 2), learned=1000, folder="out"), home / "out"


def test_learned_plates_meet_their_targets_and_are_positive_definite(plates):
    result, plate, folder = plates
    assert result.mean_error.value < 0.01 and result.square_residual.value < 1.3
    assert result.dispersion.value == pytest.approx(0.15, rel=0.1)
    learned = pd.read_csv(folder / "learned.csv")
    assert len(learned) == 1000 and learned["dispersion"].between(0.1, 0.5).all()
    assert np.linalg.eigvalsh(result.stiffness_field(3, plate)).min() > 0
    assert not result.notices and "only in part" in str(replace(result, targets=CASES["sc1"][1]))
    assert_accelerator_checked(folder)


def test_the_plates_report_has_the_published_figures_and_values_only_for_their_cases(plates):
    result, plate, folder = plates
    errors, page = result.convergence["error"], (folder / "report.html").read_text()
    assert errors.iloc[0] == pytest.approx(2**0.5) and errors.iloc[-1] < 0.02
    assert all(f"figure {number}" in page for number in (9, 10, 11)) and "0.1476" not in page
    assert "0.1476" in str(published_figures(replace(result, targets=CASES["sc2"][1]), plate))


def test_the_plates_gradients_are_its_differences_and_nearly_so_for_the_residual(plates):
    result, plate, folder = plates
    reduced = ReducedPlate(StoredSolves(plate, folder), result.runs, result.seed)
    weights = result.weights[:20]
    h = Constraints(reduced, kelvin.pack(result.mean), reduced.square_residual(weights).max())
    steps = 0.002 * np.eye(50)
    slopes = np.stack([h.values(weights + x) - h.values(weights - x) for x in steps], -1) / 0.004
    gradient = h.gradient(weights)
    np.testing.assert_allclose(gradient[:, :21], slopes[:, :21], atol=0.05)
    np.testing.assert_allclose(gradient[:, 21], slopes[:, 21], atol=2e-4)
    assert np.linalg.norm((gradient - slopes)[:, 22]) < 0.4 * np.linalg.norm(slopes[:, 22])


def test_the_reduced_residual_and_stiffness_are_those_of_the_full_fields(plates):
    result, plate, folder = plates
    solves = StoredSolves(Plate(plate.correlation_lengths, plate.cells), folder)
    reduced, weights = ReducedPlate(solves, result.runs, result.seed), result.weights[:1]
    specimen, free = reduced.specimen, ~reduced.specimen.body.fixed
    displacements = specimen.affine_displacements()
    displacements[:, free] += np.tensordot(
        weights[0], [np.load(solves.path(j)) for j in range(50)], 1
    )
    reduced.assign(weights[0])
    forces = specimen.body.stiffness_matrix() @ displacements.reshape(6, -1).T
    assert reduced.square_residual(weights)[0] == pytest.approx(
        (forces[free.ravel()] ** 2).sum(), 1e-3
    )
    mean_stress = specimen.affine_displacements().reshape(6, -1) @ forces / specimen.volume
    expected = kelvin.pack(to_voigt(mean_stress + mean_stress.T) / 2)
    np.testing.assert_allclose(reduced.stiffness(weights)[0], expected, atol=1e-3)


def test_the_plates_runs_leave_their_displacements_and_a_lost_one_is_solved_again(plates):
    result, plate, folder = plates
    solves = StoredSolves(plate, folder)
    assert not (folder / "runs").exists()
    kept = np.load(solves.path(7))
    solves.path(7).unlink()
    ReducedPlate(solves, result.runs, result.seed)
    np.testing.assert_array_equal(np.load(solves.path(7)), kept)


def test_the_test_of_definiteness_agrees_with_eigenvalues(rng):
    field, points = ElasticityField(isotropic(bulk=2, shear=1), 0.4, 0.3), rng.random((50, 3))
    fields = np.array([field.sample(points, rng) for _ in range(4)])
    weights = rng.normal(0.25, 0.3, (500, 4))
    expected = np.linalg.eigvalsh(np.tensordot(weights, fields, 1)).min(axis=(1, 2)) > 0
    assert 50 < expected.sum() < 450
    assert (positive_combinations(kelvin.pack(fields).reshape(4, -1), weights) == expected).all()


def test_the_interphase_is_a_shell_of_the_right_volume():
    body = Nanocomposite(cell_size=0.6).specimen.body
    exact = 4 / 3 * np.pi * ((RADIUS + THICKNESS) ** 3 - RADIUS**3)
    assert body.volumes[body.mesh.cells("interphase")].sum() == pytest.approx(exact, rel=0.02)


def test_the_planted_interphase_is_not_rejected_and_its_file_gives_the_same(tmp_path, command):
    folder = tmp_path / "study"
    result = run_demo("interphase", cell_size=0.9, budget=600, folder=folder)
    # A right study puts one of the three planted values this high on its profile once in 1,000.
    for name, profile in result.profiles.items():
        assert np.interp(PLANTED[name], profile.index, profile) < stats.chi2.isf(0.001 / 3, 1)
    assert result.identified["angular_length"]
    assert "synthetic" in (folder / "report.html").read_text()
    measured = folder / "synthetic" / "measured.csv"
    status, text = command("interphase", "--quick", "--measured", measured, "-o", folder)
    assert status == 0 and str(result) in text and SYNTHETIC not in text
    assert_accelerator_checked(folder)


def test_a_file_of_measurements_with_a_mistake_is_named(tmp_path):
    table = pd.DataFrame([kelvin.pack(np.eye(6))] * 3, columns=[x.lower() for x in ENTRIES])
    table.drop(columns="c45").to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match="C45"):
        read_measurements(tmp_path / "a.csv")
    table.assign(c12=[0, 2, 0]).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match="not positive definite"):
        read_measurements(tmp_path / "a.csv")
    table.assign(c12=[0, np.nan, 0]).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match=r"row 3, column 'c12' is empty, NaN or infinite$"):
        read_measurements(tmp_path / "a.csv")


def test_measurements_are_read_by_their_names_in_any_order(tmp_path, rng):
    table = pd.DataFrame([kelvin.pack(random_stiffness(rng)) for _ in range(3)], columns=ENTRIES)
    table[rng.permutation(ENTRIES)].to_csv(tmp_path / "a.csv", index=False)
    np.testing.assert_allclose(read_measurements(tmp_path / "a.csv"), table)
