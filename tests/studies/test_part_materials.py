"""Materials of a study file, against the closed forms of anisotropic elasticity."""

import numpy as np
import pytest

from plomfx.studies.user import Study

SQUARE = """SetFactory("OpenCASCADE"); Rectangle(1) = {0, 0, 0, 1, 1}; Mesh.MeshSizeMin = 1;
Physical Surface("body") = {1}; Physical Curve("right") = {2}; Physical Curve("left") = {4};
Physical Curve("bottom") = {1}; Physical Curve("top") = {3};
Transfinite Curve{:} = 3; Transfinite Surface{1}; Recombine Surface{1}; Mesh.ElementOrder = 2;
"""
RING = """Point(1) = {100, 0, 0}; Point(2) = {101, 0, 0}; Point(3) = {102, 0, 0};
Point(4) = {100, 2, 0}; Point(5) = {100, 1, 0};
Line(1) = {2, 3}; Circle(2) = {3, 1, 4}; Line(3) = {4, 5}; Circle(4) = {5, 1, 2};
Curve Loop(1) = {1:4}; Plane Surface(1) = {1};
Physical Surface("body") = {1}; Physical Curve("bottom") = {1}; Physical Curve("left") = {3};
Physical Curve("right") = {2};
Transfinite Curve{:} = 9; Transfinite Surface{1}; Recombine Surface{1}; Mesh.ElementOrder = 2;
"""
FILE = """
supports = [{ on = "left", hold = [1] }, { on = "bottom", hold = [2] }]
loads = [{ on = "right", pressure = -1 }]
outputs = { sag = { quantity = "displacement" }, mass = { quantity = "mass" } }
[model]
geometry = "part.geo"
plane = "stress"
mesh_check = false
[materials.body]
density = 2
"""
LAMINA = "E1 = 140\nE2 = 10\nnu12 = 0.3\nG12 = 5\n"
NINE = LAMINA + "E3 = 8\nnu13 = 0.25\nnu23 = 0.4\nG13 = 4\nG23 = 3\n"


def study(folder, material, geometry=SQUARE, text=FILE):
    (folder / "part.geo").write_text(geometry)
    (folder / "study.toml").write_text(text + material)
    return Study(folder / "study.toml")


def compliances(folder, material, inputs=None, rng=None):
    """Return the Voigt compliance at each quadrature point."""
    from plomfx.fields import kelvin

    solved = study(folder, material).model(folder).model.solve(inputs or {}, rng)
    return np.linalg.inv(kelvin.to_voigt(kelvin.unpack(solved.body.stiffness.values)))


def test_the_nine_constants_are_those_of_the_compliance(tmp_path):
    found = compliances(tmp_path, NINE.lower())[0]
    np.testing.assert_allclose(1 / np.diag(found), [140, 10, 8, 3, 4, 5])
    np.testing.assert_allclose(-found[[0, 0, 1], [1, 2, 2]], [0.3 / 140, 0.25 / 140, 0.4 / 10])


@pytest.mark.parametrize("more", ["", "nu23 = 0.4\n", "G23 = 3.5\n"])
def test_a_fibre_angle_is_a_variable_and_gives_the_off_axis_compliance(more, tmp_path):
    material = LAMINA + more + 'orientation = { degrees = "fibre" }\n[variables]\nfibre = [0, 90]'
    found = compliances(tmp_path, material, {"fibre": 30.0})[0]
    c, s, mixed = np.sqrt(0.75), 0.5, 1 / 5 - 2 * 0.3 / 140
    assert found[0, 0] == pytest.approx(c**4 / 140 + mixed * c**2 * s**2 + s**4 / 10)
    coupling = (2 / 140 - mixed) * s * c**3 - (2 / 10 - mixed) * s**3 * c
    assert found[0, 5] == pytest.approx(coupling)


def test_a_hoop_wound_ring_has_lekhnitskiis_displacement(tmp_path):
    material = LAMINA + 'orientation = { frame = "Cylindrical", origin = [100, 0], degrees = 90 }'
    model = study(tmp_path, material, RING).model(tmp_path).model
    # σ_r = a r^(k − 1) + b r^(−k − 1), with k² = E_θ / E_r, is 0 at r = 1 and 1 at r = 2.
    k = np.sqrt(14)
    hoop = k * (2**k + 2**-k) / (2**k - 2**-k)
    found = model({}, np.random.default_rng(0))
    assert found["sag"] == pytest.approx(2 * (hoop - 0.3) / 140, rel=2e-3)
    assert found["mass"] == pytest.approx(2 * 0.75 * np.pi, rel=1e-4)


@pytest.mark.filterwarnings("ignore:The mesh does not resolve")
def test_a_plane_field_has_the_scatter_of_its_coupons_and_without_rng_the_mean(tmp_path, rng):
    material = "young = 70e3\npoisson = 0.33\nyoung_dispersion = 0.3\n"
    material += "correlation_length = [1e-3, 1e-4]"
    np.testing.assert_allclose(1 / compliances(tmp_path, material)[:, 0, 0], 70e3)
    young = 1 / compliances(tmp_path, material, rng=rng)[:, 0, 0] / 70e3
    assert (young.mean(), young.std()) == pytest.approx((1, 0.3), abs=1.2 / np.sqrt(len(young)))


@pytest.mark.parametrize(
    ("coupon", "axes"),
    [("[24, 6, 3]", ""), ("[3, 24, 6]", "orientation = { first = [0, 0, 1], second = [1, 0, 0] }")],
)
def test_nothing_averages_out_across_a_plane_body(coupon, axes, tmp_path):
    material = "young = 70e3\npoisson = 0.33\nyoung_dispersion = 0.03\ncorrelation_length = 2\n"
    found, flat = (
        compliances(tmp_path, f"{material}coupon = {x}\n{axes}", rng=np.random.default_rng(0))
        for x in (coupon, "[24, 6]")
    )
    np.testing.assert_allclose(found, flat)


@pytest.mark.parametrize(
    ("material", "cause"),
    [
        (NINE.replace("G13 = 4\n", ""), "G13 would be missing"),
        (NINE.replace("E1 = 140", "E1 = 0.5"), r"materials.body: .* ν13 is 0.25|if you have ν21"),
        (NINE.replace("G23 = 3", "G23 = 0"), "G23 must be positive"),
        (LAMINA + "G23 = 2", "ν23 = E2 / "),
        (LAMINA + "orientation = { degrees = 9, about = 1 }", "give nu23 or G23"),
        (LAMINA + "orientation = { first = [1, 0, 1] }", "give second too"),
        (LAMINA + "orientation = { axis = [0, 0, 1] }", "needs frame"),
        (LAMINA + "young_dispersion = 0.1", r"put E in \[random\]"),
        ("young = [1, 2, 3]\npoisson = 0.3", "E1, E2, E3"),
        (f"stiffness = {np.tri(6).tolist()}", "C12 is 0 and C21 is 1"),
        (f"stiffness = {np.ones((6, 6)).tolist()}", "unstable"),
    ],
)
def test_a_mistake_in_a_material_is_named(material, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        study(tmp_path, material).model(tmp_path)


def test_a_part_with_nothing_random_takes_one_solve_and_gets_its_verdicts(tmp_path):
    limits = 'constraints = ["quantile(sag, 0.99) <= 1", "exceedance(mass, 1) <= 0.01"]'
    found = study(tmp_path, "young = 10\npoisson = 0", text=limits + FILE)
    result = found.run(tmp_path / "out", [{}], workers=1)
    assert len(result.runs) == 1 and [x.holds for x in result.limits] == [True, False]
    assert result.headline["high"].tolist() == pytest.approx([0.1, 1])
