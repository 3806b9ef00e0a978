"""A model that holds one of plomfx's own objects, whose class a later release changes."""

import importlib.util
import sys
import textwrap

import pytest

import plomfx
from plomfx.fem import Elasticity, box_mesh
from plomfx.fields import isotropic

BEFORE = """
    import dataclasses

    @dataclasses.dataclass
    class Material:
        young: float

    class Solver:
        def __init__(self, size):
            self.levels = size

    class Body:
        def __init__(self, size, material, load=1):
            self.size, self.material, self._load = size, material, load
            self.solver, self._cache = Solver(size), [size]
            if load > 1:
                self.is_overloaded = True
    """
NEW_FIELD = BEFORE.replace("young: float", "young: float\n        poisson: float = 0.3")
REBUILT = (
    BEFORE.replace("Solver", "Multigrid")
    .replace("self.levels", "self.depth")
    .replace("self._cache =", "self._work =")
)


@pytest.fixture
def study(tmp_path, monkeypatch):
    def run(release, body):
        (path := tmp_path / "site-packages" / "bodies.py").parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(release))
        module = importlib.util.module_from_spec(
            importlib.util.spec_from_file_location("plomfx.bodies", path)
        )
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(path.read_text(), vars(module))
        held = eval(body, vars(module))
        how = {"folder": tmp_path / "out", "workers": 1, "progress": False}
        return plomfx.propagate(lambda _, rng: {"y": rng.random() * bool(held)}, {}, 2, **how).runs

    return run


@pytest.mark.filterwarnings("error")
def test_a_new_field_is_a_change_only_if_it_is_used(study):
    first = study(BEFORE, "Body(2, Material(70))")
    assert study(NEW_FIELD, "Body(2, Material(70))").equals(first)
    with pytest.raises(ValueError, match="poisson has changed"):
        study(NEW_FIELD, "Body(2, Material(70, 0.4))")


def test_a_rebuilt_object_is_compared_by_what_both_releases_show(study):
    first = study(BEFORE, "Body(2, Material(70))")
    with pytest.warns(UserWarning, match="held .which plomfx has rearranged"):
        assert study(REBUILT, "Body(2, Material(70))").equals(first)
    for body, cause in ("Body(3, Material(70))", "size"), ("Body(2, Material(80))", "young"):
        with pytest.raises(ValueError, match=cause):
            study(REBUILT, body)


def test_within_one_release_every_attribute_counts(study):
    study(BEFORE, "Body(2, Material(70))")
    with pytest.raises(ValueError, match="_load"):
        study(BEFORE, "Body(2, Material(70), load=2)")


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_body_is_known_by_its_mesh_supports_and_material_and_not_by_its_solver(tmp_path):
    def study(solver="auto", length=1, face="x1_min", bulk=1):
        body = Elasticity(box_mesh((1, 1, length), (1, 1, 1)), {face: (0, 1, 2)}, solver=solver)
        body.stiffness.assign(isotropic(bulk=bulk, shear=1))
        how = {"folder": tmp_path, "workers": 1, "progress": False}
        return plomfx.propagate(lambda _, rng: {"y": rng.random() * bool(body)}, {}, 1, **how).runs

    assert study().equals(study(solver="direct"))
    for change in {"length": 2}, {"face": "x2_min"}, {"bulk": 2}:
        with pytest.raises(ValueError, match="changed since"):
            study(**change)
