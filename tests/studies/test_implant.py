import functools
import json

import numpy as np
import pytest
import pyvista
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import plain_dolfinx
from plomfx.estimate import Z
from plomfx.fem import traction_forces
from plomfx.studies.implant import Implant, geometry, implant_problem
from tests.helpers import assert_mean, run_demo
from tests.studies.reports import assert_accelerator_checked

implant = functools.cache(Implant)


def stresses(simulate, a, b, seed=0):
    return np.array(list(simulate({"a": a, "b": b}, np.random.default_rng(seed)).values()))


def root_mean_squares(runs):
    """Return those of each output, and their standard errors."""
    squares = np.square(runs)
    values = np.sqrt(squares.mean(axis=0))
    return values, stats.sem(squares) / (2 * values)


@pytest.mark.parametrize(
    ("cells", "a", "b", "expected"),
    [
        ((10, 100, 100), 0.26, 0.86, [5.4814, 4.4558, 17.3706]),
        ((2, 100, 100), 0.26, 0.86, [5.3257, 4.3876, 16.4355]),
        ((1, 100, 100), 0.26, 0.86, [5.2547, 4.3417, 16.1591]),
        ((1, 100, 100), 0.10, 0.88, [5.6678, 5.7387, 16.0264]),
        ((2, 50, 50), 0.26, 0.88, [4.6933, 4.8184, 15.0882]),
        ((2, 50, 50), 0.20, 0.84, [4.3315, 4.0413, 12.9794]),
    ],
)
def test_the_mean_material_matches_an_independent_code(cells, a, b, expected):
    np.testing.assert_allclose(stresses(Implant(cells, dispersion=0), a, b), expected, rtol=1e-3)


def test_random_bone_matches_an_independent_code_within_sampling_error():
    runs = [stresses(implant((1, 50, 50)), 0.26, 0.88, seed) for seed in range(300)]
    values, errors = root_mean_squares(runs)
    errors = np.hypot(errors, [0.021, 0.039, 0.11])
    np.testing.assert_array_less(np.abs(values - [4.837, 5.223, 16.04]), 3 * errors)


def test_the_admissible_set_starts_on_the_papers_grid_line_below_its_stated_height():
    lowest, heights = implant_problem().bounds["b"][0], 1 - 2 * np.linspace(0, 1, 101)
    assert lowest == pytest.approx(heights[heights < 0.85].max())


def test_the_tuned_solver_agrees_with_plain_dolfinx():
    simulate, design = implant((3, 43, 50)), {"a": 0.2137, "b": 0.8711}
    plain = plain_dolfinx.implant(simulate, design, np.random.default_rng(0), rtol=1e-10)
    np.testing.assert_allclose(
        stresses(simulate, *design.values()), list(plain.values()), rtol=1e-4
    )


@given(st.floats(0.1, 0.298), st.floats(0.8, 0.9))
def test_every_design_is_meshed_exactly(a, b):
    body = implant((3, 43, 50)).body
    geometry.shape_mesh(body.mesh, {"a": a, "b": b})
    corners = body.mesh.dolfinx.geometry.x[body.mesh.dolfinx.geometry.dofmaps[0]]
    volumes = np.ptp(corners, axis=1).prod(axis=1)
    assert volumes[body.mesh.cells("channel")].sum() == pytest.approx(0.1 * a * b)
    assert volumes[body.mesh.cells("titanium")].sum() == pytest.approx(0.1 * (0.4 - a * b))
    assert traction_forces(body.mesh, "load", [[1, 0, 0]]).sum() == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("a", "b"), [(0.105, 0.86), (0.255, 0.86), (0.2, 0.85), (0.2, 0.87), (0.298, 0.89)]
)
def test_outputs_barely_jump_where_the_nearest_grid_line_changes(a, b):
    simulate = implant((1, 100, 100))
    below, above = stresses(simulate, a - 1e-6, b - 1e-6), stresses(simulate, a + 1e-6, b + 1e-6)
    np.testing.assert_allclose(below, above, rtol=5e-3)


def test_a_run_does_not_depend_on_the_runs_before_it():
    used = implant((1, 50, 50))
    stresses(used, 0.11, 0.89, seed=5)
    assert (stresses(used, 0.2, 0.86) == stresses(Implant((1, 50, 50)), 0.2, 0.86)).all()


def test_random_angles_average_to_the_integrated_outputs():
    random, integrated = Implant((1, 20, 20), 0, random_angle=True), Implant((1, 20, 20), 0)
    squares = [stresses(random, 0.2, 0.86, seed) ** 2 for seed in range(200)]
    assert_mean(squares, stresses(integrated, 0.2, 0.86) ** 2)


@pytest.mark.parametrize("design", [{"a": 0.5, "b": 0.86}, {"a": 0.2, "b": np.nan}, {"a": 0.2}])
def test_an_impossible_design_is_named(design, rng):
    with pytest.raises(ValueError, match=r"must lie between|variables a and b"):
        implant((1, 50, 50))(design, rng)


def test_the_demo_leaves_a_verified_answer_a_report_and_fields(tmp_path):
    result = run_demo("implant", cells=(2, 50, 50), budget=200, folder=tmp_path)
    check = np.array(
        [stresses(implant((2, 50, 50)), *result.design.values(), s) for s in range(100)]
    )
    values, errors = root_mean_squares(check)
    estimates = [result.objective, *result.constraints]
    errors = np.hypot(errors, [(x.high - x.low) / (2 * Z) for x in estimates])
    # Both sides are noisy. A right study fails one of the three comparisons once in 1,000.
    limit = stats.norm.isf(0.001 / 6) * errors
    np.testing.assert_array_less(np.abs([x.value for x in estimates] - values), limit)
    assert result.problem == implant_problem()
    assert json.loads((tmp_path / "result.json").read_text())["design"] == result.design
    page = (tmp_path / "report.html").read_text()
    assert page.count("data:image/png") == 5 and "6.014" in page and "coarse mesh" in page
    assert_accelerator_checked(tmp_path, fidelities=(0, 1))
    fields = pyvista.read(tmp_path / "optimum.vtu")
    volumes = fields.compute_cell_sizes()["Volume"]
    assert volumes[fields["region"] == 1].sum() == pytest.approx(
        0.1 * np.prod([*result.design.values()])
    )
    # The mean stress balances the load: ∫ σ33 dV = x3 F3 on the loaded face.
    assert fields["stress"][:, 2] @ volumes == pytest.approx(-0.1 * np.sqrt(0.5), rel=1e-3)
