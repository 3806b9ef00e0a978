"""The order in which a field's rows meet the nodes and cells of a file."""

import meshio
import numpy as np
import pytest

from plomfx.io import read_field_mesh, read_mesh
from plomfx.runs import read_layouts
from plomfx.studies.user import Study

#: Node 9 is unused.
NODES = {1: (0, 0), 2: (1, 0), 3: (2, 0), 4: (0, 1), 5: (1, 1), 6: (2, 1), 9: (7, 7)}
CELLS = {1: (1, 2, 5), 2: (2, 3, 6, 5), 3: (1, 5, 4)}


def abaqus(nodes, cells):
    lines = ["*NODE", *(f"{k}, {NODES[k][0]}, {NODES[k][1]}" for k in nodes)]
    lines += ["*ELEMENT, TYPE=T3D2", "8, 1, 2"]
    for k in cells:
        lines += [f"*ELEMENT, TYPE=CPS{len(CELLS[k])}", str((k, *CELLS[k]))[1:-1]]
    return lines


def gmsh(nodes, cells):
    """The first cell is listed again for a second group."""
    lines = ["$MeshFormat", "2.2 0 8", "$EndMeshFormat", "$Nodes", "7"]
    lines += [f"{k} {NODES[k][0]} {NODES[k][1]} 0" for k in nodes]
    lines += ["$EndNodes", "$Elements", "5", "8 1 2 1 1 1 2"]
    lines += [f"{k} {len(CELLS[k]) - 1} 2 1 1 {' '.join(map(str, CELLS[k]))}" for k in cells]
    return [*lines, "7 2 2 2 1 1 2 5", "$EndElements"]


def assert_order(mesh, nodes, cells):
    np.testing.assert_equal(mesh.points[:, :2], [NODES[k] for k in nodes])
    centres = [np.mean([NODES[n] for n in CELLS[k]], axis=0) for k in cells]
    np.testing.assert_allclose(mesh.places(3)[:, :2], centres)


@pytest.mark.parametrize(("name", "write"), [("a.inp", abaqus), ("a.msh", gmsh)])
def test_rows_follow_the_file_or_the_numbers_and_neither_is_guessed(tmp_path, name, write):
    (path := tmp_path / name).write_text("\n".join(write(NODES, CELLS)))
    assert_order(read_field_mesh(path), NODES, CELLS)
    for nodes, cells in (NODES, [3, 2, 1]), ([6, 9, 1, 2, 3, 5, 4], CELLS):
        path.write_text("\n".join(write(nodes, cells)))
        with pytest.raises(ValueError, match="by rising number"):
            read_field_mesh(path)
        assert_order(read_field_mesh(path, "file"), nodes, cells)
        assert_order(read_field_mesh(path, "numbers"), NODES, CELLS)


def test_a_study_file_gives_the_order_and_a_regrouped_mesh_is_refused(tmp_path):
    (tmp_path / "a.inp").write_text("\n".join(abaqus(NODES, [3, 2, 1])))
    (tmp_path / "study.toml").write_text(
        'model.command = ["true"]\noutputs.y = { file = "y", mesh = "a.inp", order = "numbers" }'
    )
    assert_order(Study(tmp_path / "study.toml").model(tmp_path / "out").lies_on["y"], NODES, CELLS)
    with pytest.raises(ValueError, match="grouped by type"):
        read_layouts({"y": read_mesh(tmp_path / "a.inp")})


@pytest.mark.parametrize(("name", "kind"), [("a.xdmf", "xdmf"), ("a.msh", "gmsh22")])
def test_mixed_cells_of_binary_files_keep_their_order(tmp_path, name, kind):
    blocks = [("triangle" if len(x) == 3 else "quad", [np.subtract(x, 1)]) for x in CELLS.values()]
    tags = {f"gmsh:{x}": [[1]] * 3 for x in ("physical", "geometrical")}
    points = np.pad(np.array([*NODES.values()], float), [(0, 0), (0, 1)])
    meshio.Mesh(points, blocks, cell_data=tags).write(tmp_path / name, kind)
    assert_order(read_field_mesh(tmp_path / name), NODES, CELLS)
