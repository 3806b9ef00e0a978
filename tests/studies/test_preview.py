import base64
import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest

BLOCK = 'SetFactory("OpenCASCADE"); DefineConstant[length = 4]; Box(1) = {0, 0, 0, length, 2, 1};'
STUDY = """
title = "</script><b>$x$"
[variables]
length = [3, 5]
[model]
geometry = "block.geo"
mesh_size = 1
[materials.all]
young = 1
poisson = 0.3
[[supports]]
on = { plane = "x = 0" }
[[loads]]
case = "</script>"
on = { plane = "x = length" }
force = [0, 3, -4]
"""


def scenes(folder):
    """Return each turnable picture's description, with its arrays decoded."""
    page = Path("results", f"{folder}-preview", "preview.html").read_text()
    assert "<b>" not in page and not re.search(r"(src|href)=.(?!data:)", page)
    found = [json.loads(x) for x in re.findall(r'application/json">(.*?)</script>', page)]
    for scene in found:
        arrays = [(zlib.decompress(base64.b64decode(x)), kind) for kind, x in scene["arrays"]]
        scene["arrays"] = [np.frombuffer(*x) for x in arrays]
    return found


def areas(scene, layer):
    """Return the area that is drawn in each of a layer's colours."""
    arrays = scene["arrays"]
    corners = arrays[scene["points"]].reshape(-1, 3)[arrays[scene["triangles"]].reshape(-1, 3)]
    sides = corners[:, 1:] - corners[:, :1]
    sizes = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2
    totals = np.bincount(arrays[layer["values"]].astype(int), sizes, len(layer["names"]))
    return dict(zip(layer["names"], totals, strict=True))


def test_the_faces_that_it_prints_are_those_that_it_draws_and_loads(command):
    Path("block.geo").write_text(BLOCK)
    Path("study.toml").write_text(STUDY)
    status, text = command("preview", "study.toml", "--at", "length=5")
    assert status == 0, text
    faces, loading = scenes("study")
    drawn = areas(faces, faces["layers"][0])
    planes = re.findall(r"(\d+)  the plane ([xyz])", text)
    expected = {number: {"x": 2, "y": 5, "z": 10}[axis] for number, axis in planes}
    assert len(planes) == 6 and drawn == pytest.approx({"": 0} | expected)
    (layer,) = loading["layers"]
    assert list(areas(loading, layer).values()) == pytest.approx([30, 2, 2])
    arrows = [mark for mark in layer["marks"] if mark["arrow"]]
    np.testing.assert_allclose(np.sum([x["arrow"] for x in arrows], axis=0), [0, 3, -4], atol=1e-9)
    assert [x["point"][0] + loading["centre"][0] for x in arrows] == pytest.approx(
        [5] * len(arrows)
    )


@pytest.mark.parametrize(
    ("old", "new", "cause", "pictures"),
    [('"x = 0"', '"x = 1"', "no face lies in", 1), ('0" }', '0" }\nhold = [1]', "free to move", 2)],
)
def test_a_mistake_is_named_and_what_mends_it_is_still_drawn(old, new, cause, pictures, command):
    Path("block.geo").write_text(BLOCK)
    Path("study.toml").write_text(STUDY.replace(old, new))
    status, text = command("preview", "study.toml")
    assert status == 1 and cause in text and len(scenes("study")) == pictures


def test_a_plane_geometry_alone_has_its_edges_numbered(command):
    Path("plate.geo").write_text('SetFactory("OpenCASCADE"); Rectangle(1) = {0, 0, 3, 4, 1};')
    assert command("preview", "plate.geo")[0] == 0
    (scene,) = scenes("plate")
    body, *edges = areas(scene, scene["layers"][0]).values()
    assert body == pytest.approx(4) and np.divide(edges, edges[-1]) == pytest.approx(
        [4, 4, 1, 1], 1e-4
    )
