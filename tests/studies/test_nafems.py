"""The NAFEMS benchmarks LE1 and LE10, from study files."""

import pytest

from plomfx.studies.user import Study

QUARTER = """
SetFactory("OpenCASCADE");
Disk(1) = {0, 0, 0, 3.25, 2.75}; Disk(2) = {0, 0, 0, 2, 1}; Rectangle(3) = {0, 0, 0, 4, 4};
BooleanDifference(4) = { Surface{1}; Delete; }{ Surface{2}; Delete; };
BooleanIntersection(5) = { Surface{4}; Delete; }{ Surface{3}; Delete; };
"""
MEMBRANE = """
model = { geometry = "part.geo", plane = "stress", thickness = 0.1 }
materials.all = { young = 210e9, poisson = 0.3 }
supports = [{ on = { plane = "x = 0" }, hold = [1] }, { on = { plane = "y = 0" }, hold = [2] }]
loads = [{ on = "outer", pressure = -10e6 }]
outputs.stress = { quantity = "stress", component = 22, at = [2, 0] }
"""
PLATE = """
model = { geometry = "part.geo" }
materials.all = { young = 210e9, poisson = 0.3 }
supports = [
  { on = { plane = "x = 0" }, hold = [1] },
  { on = { plane = "y = 0" }, hold = [2] },
  { on = "outer", hold = [1, 2] },
  { on = "middle", hold = [3] },
]
loads = [{ on = { plane = "z = 0.3" }, pressure = 1e6 }]
outputs.stress = { quantity = "stress", component = 22, at = [2, 0, 0.3] }
"""
# What a box around the inner ellipse does not hold, and one around a plane of symmetry neither.
OUTER = """
outer[] = {0}{{:}};
outer[] -= {0} In BoundingBox{{-0.1, -0.1, -1, 2.1, 1.1, 1}};
outer[] -= {0} In BoundingBox{{-0.1, -0.1, -1, 0.1, 3, 1}};
outer[] -= {0} In BoundingBox{{-0.1, -0.1, -1, 4, 0.1, 1}};
"""
LE1 = QUARTER + OUTER.format("Curve") + 'Physical Curve("outer") = {outer[]};'
LE10 = f"""{QUARTER}{OUTER.format("Curve")}
Physical Curve("middle") = {{outer[]}};
Extrude {{0, 0, 0.3}} {{ Surface{{5}}; }} Extrude {{0, 0, -0.3}} {{ Surface{{5}}; }}
{OUTER.format("Surface")}
For z In {{-0.3 : 0.31 : 0.3}}
  outer[] -= Surface In BoundingBox{{-1, -1, z - 0.1, 4, 4, z + 0.1}};
EndFor
Physical Surface("outer") = {{outer[]}};
"""


@pytest.mark.parametrize(
    ("geometry", "study", "target"),
    [(LE1, MEMBRANE, 92.7e6), (LE10, PLATE, -5.38e6)],
    ids=["LE1", "LE10"],
)
def test_the_stress_at_the_point_d_is_within_a_percent(geometry, study, target, tmp_path):
    (tmp_path / "part.geo").write_text(geometry)
    (tmp_path / "study.toml").write_text(study)
    model = Study(tmp_path / "study.toml").model(tmp_path).model
    assert model({}, None)["stress"] == pytest.approx(target, rel=0.01)
