from contextlib import closing

import numpy as np
import pytest

from benchmarks import peer_solvers
from benchmarks.kept import kept_folder
from benchmarks.revisions.timing import paired_times
from benchmarks.speed import sampler, table
from benchmarks.speed.rows import Row
from plomfx import fem
from plomfx.fields import ElasticityField, isotropic


@pytest.fixture(scope="module")
def systems():
    body = fem.Elasticity(fem.box_mesh((2, 1, 1), (10, 5, 5)), {"x1_min": (0, 1, 2)})
    field = ElasticityField(isotropic(young=1, poisson=0.3), 0.3, 0.5)
    forces, found = fem.traction_forces(body.mesh, "x1_max", np.eye(3)[:2]), []
    for material in (field.mean, field.realization(np.random.default_rng(0))):
        body.stiffness.assign(material)
        found.append(peer_solvers.System.of(body, forces, body.solve(forces).displacements))
    return found


@pytest.mark.parametrize("name", [x for x in peer_solvers.PEERS if x != peer_solvers.DIRECT])
def test_each_peer_stops_at_the_accuracy_of_plomfx(name, systems):
    mean, system = systems
    exact = np.linalg.solve(system.matrix.toarray(), system.forces.T).T

    def error(load, solution):
        return np.sqrt(system.energy(solution - exact[load]) / system.energy(exact[load]))

    with closing(peer_solvers.Solver(peer_solvers.PEERS[name], mean)) as solver:
        assert np.isfinite(solver.iterate(system, exact, patience=np.inf))
        reached = error(1, solver.ksp.getSolution().array_r)
    ours = max(error(load, x) for load, x in enumerate(system.found))
    assert ours / 30 < reached <= ours * 1.001


def test_the_direct_peer_solves_the_realization_and_not_the_mean(systems):
    mean, system = systems
    options = peer_solvers.PEERS[peer_solvers.DIRECT]
    with closing(peer_solvers.Solver(options, mean)) as solver:
        solutions = solver.solve_directly(system)[1]
    np.testing.assert_allclose(system.matrix @ solutions.T, system.forces.T, atol=1e-10)


@pytest.mark.parametrize("block", [32, 1000])
def test_the_samplers_baseline_has_its_drift_and_its_precision(block):
    model = sampler.gaussian_sampler(100, 4)
    position = np.ascontiguousarray(model.scores.T @ model.basis, np.float32)
    drift, expected = sampler.numpy_drift(model, block)(position), model.drift()(position[None])[0]
    assert drift.dtype == expected.dtype == np.float32
    np.testing.assert_allclose(drift, expected, atol=1e-3 * np.ptp(expected))


def test_measuring_some_rows_leaves_the_others_and_the_text(tmp_path):
    page, (a, b, new) = tmp_path / "page.md", (Row(x, "peer", 1, 3) for x in ("A 1", "B 1", "A 2"))
    text = "Before\n\n" + table.HEAD + "{}\n{}\n\nAfter\n\nMore\n"
    page.write_text(text.format(table.line(a), table.line(b)))
    table.replace_rows("A", [new], ["A", "B"], page)
    assert page.read_text() == text.format(table.line(new), table.line(b))


def test_kept_runs_are_not_found_by_other_code(tmp_path):
    (tmp_path / "code").mkdir()
    names = set()
    for path, text in [("environment.yml", ""), ("code/a.py", "1"), ("code/a.py", "2")] * 2:
        (tmp_path / path).write_text(text)
        names.add(kept_folder("map", "code", root=tmp_path))
    assert len(names) == 3


def test_each_checkout_runs_its_own_code_in_turn_and_a_failure_is_shown(tmp_path):
    checkouts = [(tmp_path / name).resolve() for name in "ab"]
    for checkout in checkouts:
        (checkout / "plomfx").mkdir(parents=True)
        (checkout / "plomfx" / "__init__.py").touch()
        note = f"open({str(tmp_path / 'order')!r}, 'a').write({checkout.name!r})"
        (checkout / "plomfx" / "__main__.py").write_text(note)
    assert paired_times(checkouts, "start", seconds=0).shape == (2, 2, 2)
    assert (tmp_path / "order").read_text() == "ab" + "abba"
    with pytest.raises(RuntimeError, match="has no attribute 'PLoM'"):
        paired_times(checkouts, "plom", seconds=0)
