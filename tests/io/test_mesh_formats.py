"""Files that gmsh, VTK, DOLFINx and meshio write are read as those programs know them."""

import itertools

import dolfinx
import gmsh
import meshio
import numpy as np
import pytest
import pyvista
import ufl
from basix.ufl import element
from hypothesis import given, settings
from hypothesis import strategies as st
from mpi4py import MPI
from vtkmodules.vtkFiltersParallel import vtkExtractUnstructuredGridPiece
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

from plomfx.fem import gmsh_model
from plomfx.io import mesh_files, read_mesh
from plomfx.io.mesh import CELL_TYPES


def assert_nodes_in_order(mesh):
    """In a cell with straight edges, each node lies where VTK's shape functions put it."""
    for kind, cells in mesh.blocks:
        count, number = cells.shape[1], CELL_TYPES[kind].vtk_number
        grid = pyvista.UnstructuredGrid([count, *range(count)], [number], np.zeros((count, 3)))
        places = np.reshape(grid.GetCell(0).GetParametricCoords(), (-1, 3))
        terms = [np.prod(places**powers, axis=1) for powers in itertools.product((0, 1), repeat=3)]
        basis = np.transpose(terms[:3] + terms[4:5] if "tetra" in kind else terms)
        basis = basis[:, [0, 1, 2, 3, 4, 5]] if "wedge" in kind else basis
        corners = CELL_TYPES[kind].corners
        weights = basis @ np.linalg.pinv(basis[:corners])
        points = mesh.points[cells]
        np.testing.assert_allclose(weights @ points[:, :corners], points, atol=1e-6)


def sizes(mesh):
    return {kind: len(cells) for kind, cells in mesh.blocks}


def node_rows(points):
    return np.unique(np.round(points, 9) + 0.0, axis=0).tolist()


def write_msh(path, *, partitions=0, cells="tetra", **options):
    """Two boxes, with groups that overlap. Return gmsh's own count and nodes of each."""
    groups = {
        (3, "both"): [1, 2],
        (3, "right one"): [-2],
        (2, "skin"): [1, -3, 7],
        (2, ""): [3, 4],
        (1, "edge"): [1],
        (0, "côté"): [1, 2],
    }
    with gmsh_model():
        model = gmsh.model
        model.occ.fragment(*([(3, model.occ.addBox(x, 0, 0, 1, 1, 1))] for x in (0, 1)))
        model.occ.addRectangle(5, 5, 5, 1, 1)
        model.occ.synchronize()
        for number, ((dimension, name), tags) in enumerate(groups.items(), 1):
            model.addPhysicalGroup(dimension, tags, number, name)
        for name, value in {"MeshSizeMin": 0.6, **options}.items():
            gmsh.option.setNumber(f"Mesh.{name}", value)
        if cells != "tetra":
            model.mesh.setTransfiniteAutomatic(recombine=cells == "hexahedron")
        model.mesh.generate(3)
        known = {
            name or str(number): (
                sum(len(model.mesh.getElements(dimension, abs(tag))[1][0]) for tag in tags),
                node_rows(model.mesh.getNodesForPhysicalGroup(dimension, number)[1].reshape(-1, 3)),
            )
            for number, ((dimension, name), tags) in enumerate(groups.items(), 1)
        }
        if partitions:
            model.mesh.partition(partitions)
        gmsh.write(str(path))
    return known


def groups_of(mesh):
    found = {n: (len(x), node_rows(mesh.points[mesh.nodes(x)])) for n, x in mesh.regions.items()}
    for name, nodes in mesh.node_sets.items():
        found[name] = len(mesh.surfaces.get(name, ())), node_rows(mesh.points[nodes])
    return found


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"SaveAll": 1},
        {"SaveParametric": 1},
        {"partitions": 3},
        {"partitions": 2, "PartitionCreateGhostCells": 1, "ElementOrder": 2},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("version", "binary"), [(1, 0), (2.2, 0), (2.2, 1), (3, 0), (3, 1), (4, 0), (4.1, 0), (4.1, 1)]
)
def test_an_msh_file_has_all_that_gmsh_knows(version, binary, options, tmp_path):
    if version == 1:  # It has no place for parameters.
        options = options | {"SaveParametric": 0}
    known = write_msh(tmp_path / "a.msh", MshFileVersion=version, Binary=binary, **options)
    mesh = read_mesh(tmp_path / "a.msh")
    assert len(mesh.cells()) == known["both"][0]
    assert_nodes_in_order(mesh)
    known |= {name: (0, known[name][1]) for name in ("edge", "côté")}
    if version < 3 and "SaveAll" in options:
        known = {}  # gmsh writes no groups then.
    elif version == 1:
        known = {str(number): group for number, group in enumerate(known.values(), 1)}
    assert groups_of(mesh) == known


@pytest.mark.parametrize(("incomplete", "kind"), [(1, "hexahedron20"), (0, "hexahedron27")])
def test_quadratic_hexahedra_are_in_order(incomplete, kind, tmp_path):
    options = {"ElementOrder": 2, "SecondOrderIncomplete": incomplete}
    write_msh(tmp_path / "a.msh", cells="hexahedron", **options)
    mesh = read_mesh(tmp_path / "a.msh")
    assert list(sizes(mesh)) == [kind]
    assert_nodes_in_order(mesh)


def test_quadratic_wedges_are_in_order(tmp_path):
    with gmsh_model():
        face = gmsh.model.occ.addRectangle(0, 0, 0, 1, 1)
        gmsh.model.occ.extrude([(2, face)], 0, 0, 1, [1], recombine=True)
        gmsh.model.occ.synchronize()
        gmsh.option.setNumber("Mesh.SecondOrderIncomplete", 1)
        gmsh.model.mesh.generate(3)
        gmsh.model.mesh.setOrder(2)
        gmsh.write(str(tmp_path / "a.msh"))
    mesh = read_mesh(tmp_path / "a.msh")
    assert list(sizes(mesh)) == ["wedge15"]
    assert_nodes_in_order(mesh)


@pytest.mark.parametrize(
    ("options", "name", "cause"),
    [
        ({"ElementOrder": 3}, "a.msh", "type tetra20"),
        ({"ElementOrder": 3, "MshFileVersion": 2.2}, "a.msh", "type tetra20"),
        ({"partitions": 2, "PartitionSplitMeshFiles": 1}, "a_1.msh", "1 of a mesh's 2 partitions"),
    ],
)
def test_an_msh_file_that_cannot_be_used_is_refused_with_the_cause(options, name, cause, tmp_path):
    write_msh(tmp_path / "a.msh", **options)
    with pytest.raises(ValueError, match=cause):
        read_mesh(tmp_path / name)


@given(st.lists(st.integers(1, 10**9), min_size=5, max_size=5, unique=True), st.booleans())
def test_node_numbers_may_be_any(tmp_path_factory, tags, is_from_windows):
    points = np.vstack([np.zeros(3), np.eye(3), np.ones(3)])
    nodes = [f"{tag} {x} {y} {z}" for tag, (x, y, z) in zip(tags, points, strict=True)]
    cells = [f"{i + 1} 4 2 {i + 1} 1 " + " ".join(map(str, tags[i : i + 4])) for i in (0, 1)]
    lines = ["$MeshFormat", "2.2 0 8", "$EndMeshFormat", "$Nodes", "5", *nodes[::-1], "$EndNodes"]
    text = "\n".join([*lines, "", "$Elements", "2", *cells, "$EndElements"])
    path = tmp_path_factory.mktemp("tags") / "a.msh"
    path.write_bytes(("\ufeff" + text.replace("\n", " \r\n") if is_from_windows else text).encode())
    mesh = read_mesh(path)
    assert mesh.points[mesh.blocks[0][1]].tolist() == [points[:4].tolist(), points[1:].tolist()]
    assert mesh.cells("2").tolist() == [1]


def voxels():
    grid = pyvista.ImageData(dimensions=(5, 3, 3)).cast_to_unstructured_grid()
    grid.cell_data["material"] = (grid.cell_centers().points[:, 0] > 1).astype(np.int32)
    grid.cell_data["density"] = np.linspace(1, 2, grid.n_cells)
    return grid


def write_vtu(path, grid, *choices, pieces=1, ghosts=0):
    cutter, writer = vtkExtractUnstructuredGridPiece(), vtkXMLUnstructuredGridWriter()
    cutter.SetInputData(grid)
    writer.SetInputConnection(cutter.GetOutputPort())
    writer.SetFileName(str(path))
    writer.SetNumberOfPieces(pieces)
    writer.SetGhostLevel(ghosts)
    for choice in choices:
        getattr(writer, choice)()
    writer.Write()
    return path


@settings(max_examples=40)
@given(
    st.sampled_from(["SetDataModeToAscii", "SetDataModeToBinary", "SetDataModeToAppended"]),
    st.sampled_from(["EncodeAppendedDataOn", "EncodeAppendedDataOff"]),
    st.sampled_from([f"SetCompressorTypeTo{x}" for x in ("None", "ZLib", "LZMA")]),
    st.sampled_from(["SetHeaderTypeToUInt32", "SetHeaderTypeToUInt64"]),
    st.sampled_from(["SetByteOrderToBigEndian", "SetByteOrderToLittleEndian"]),
    st.integers(1, 3),
    st.integers(0, 1),
)
def test_a_vtu_file_is_one_joined_mesh(tmp_path_factory, a, b, c, d, e, pieces, ghosts):
    path = tmp_path_factory.mktemp("vtu") / "a.vtu"
    mesh = read_mesh(write_vtu(path, voxels(), a, b, c, d, e, pieces=pieces, ghosts=ghosts))
    assert sizes(mesh) == {"hexahedron": 16} and len(mesh.points) == 45
    assert {name: len(cells) for name, cells in mesh.regions.items()} == {"0": 4, "1": 12}
    assert mesh.points[mesh.nodes(mesh.cells("0")), 0].max() == 1
    grid = pyvista.UnstructuredGrid({12: mesh.blocks[0][1]}, mesh.points)
    np.testing.assert_allclose(grid.compute_cell_sizes()["Volume"], 1)


@pytest.mark.parametrize("rounding", [0, 1e-15, 1e-6])
def test_the_pieces_of_a_pvtu_file_are_joined_and_listed(rounding, rng, tmp_path):
    for number, cells in enumerate([range(7), range(6, 16)]):
        piece = voxels().extract_cells(list(cells))
        piece.points = piece.points + rounding * rng.uniform(-1, 1, piece.points.shape)
        piece.cell_data["vtkGhostType"] = np.uint8([number and cell == 6 for cell in cells])
        piece.save(tmp_path / f"{number}.vtu")
    with pytest.raises(ValueError, match="one piece of a larger mesh"):
        read_mesh(tmp_path / "1.vtu")
    pieces = '<PUnstructuredGrid><Piece Source="0.vtu"/><Piece Source="1.vtu"/></PUnstructuredGrid>'
    (tmp_path / "a.pvtu").write_text(f'<VTKFile type="PUnstructuredGrid">{pieces}</VTKFile>')
    mesh = read_mesh(tmp_path / "a.pvtu")
    assert (len(mesh.cells()), len(mesh.points), len(mesh.cells("1"))) == (16, 45, 12)
    assert [x.name for x in mesh_files(tmp_path / "a.pvtu")] == ["a.pvtu", "0.vtu", "1.vtu"]
    (tmp_path / "1.vtu").unlink()
    with pytest.raises(ValueError, match=r"1\.vtu, which is missing"):
        read_mesh(tmp_path / "a.pvtu")


def test_cells_of_several_types_all_count(tmp_path):
    grid = pyvista.ImageData(dimensions=(7, 7, 7)).clip((1, 1, 1))
    grid.save(tmp_path / "a.vtu")
    counts = {CELL_TYPES[x].vtk_number: n for x, n in sizes(read_mesh(tmp_path / "a.vtu")).items()}
    assert counts == dict(zip(*np.unique(grid.celltypes, return_counts=True), strict=True))


@pytest.mark.parametrize(
    ("number", "count", "cause"),
    [
        (41, 6, "convex point set"),
        (15, 10, "type 15"),
        (71, 20, "Lagrange tetra of 20 nodes"),
        (72, 20, "Lagrange hexahedron of 20 nodes"),
        (9, 4, "quad that do not lie on"),
    ],
)
def test_a_vtu_cell_that_cannot_be_kept_is_named(number, count, cause, rng, tmp_path):
    other = pyvista.UnstructuredGrid([count, *range(count)], [number], rng.random((count, 3)))
    voxels().merge(other).save(tmp_path / "a.vtu")
    with pytest.raises(ValueError, match=cause):
        read_mesh(tmp_path / "a.vtu")


def dolfinx_cube(cell, degree):
    cube = dolfinx.mesh.create_unit_cube(MPI.COMM_SELF, 2, 2, 2, dolfinx.mesh.CellType[cell])
    space = dolfinx.fem.functionspace(cube, ("Lagrange", degree))
    shape = ufl.Mesh(element("Lagrange", cell, degree, shape=(3,)))
    nodes = space.dofmap.list.astype(np.int64)
    return dolfinx.mesh.create_mesh(MPI.COMM_SELF, nodes, shape, space.tabulate_dof_coordinates())


CUBES = [("tetrahedron", 1), ("tetrahedron", 2), ("hexahedron", 1), ("hexahedron", 2)]


@pytest.mark.parametrize(("cell", "degree"), CUBES)
def test_dolfinx_writes_lagrange_cells(cell, degree, tmp_path):
    with dolfinx.io.VTKFile(MPI.COMM_SELF, tmp_path / "a.pvd", "w") as file:
        file.write_mesh(dolfinx_cube(cell, degree))
    (piece,), (whole,) = tmp_path.glob("*.vtu"), tmp_path.glob("*.pvtu")
    for mesh in map(read_mesh, (piece, whole)):
        assert len(mesh.cells()) == (48 if cell == "tetrahedron" else 8)
        assert len(mesh.points) == (2 * degree + 1) ** 3 and not mesh.regions
        assert_nodes_in_order(mesh)


def test_an_old_lagrange_hexahedron_is_read_as_vtk_reads_it(tmp_path):
    with dolfinx.io.VTKFile(MPI.COMM_SELF, tmp_path / "a.pvd", "w") as file:
        file.write_mesh(dolfinx_cube("hexahedron", 2))
    (path,) = tmp_path.glob("*.vtu")
    path.write_text(path.read_text().replace('version="2.2"', 'version="1.0"'))
    assert read_mesh(path).blocks[0][1].ravel().tolist() == list(
        pyvista.read(path).cell_connectivity
    )


@pytest.mark.parametrize("encoding", ["HDF5", "ASCII"])
@pytest.mark.parametrize(("cell", "degree"), CUBES)
def test_dolfinx_tags_become_groups(cell, degree, encoding, tmp_path):
    cube, path = dolfinx_cube(cell, degree), tmp_path / "a.xdmf"
    wanted = {
        "cells": (3, 1, lambda x: x[0] < 0.6),
        "facets": (2, 1, lambda x: x[2] > 0.9),
        "loads": (2, 4, lambda x: x[1] > 0.9),
        "more": (2, 4, lambda x: x[1] < 0.1),
        "edges": (1, 5, lambda x: x[0] + x[1] < 0.1),
        "points": (0, 6, lambda x: x.sum(axis=0) < 0.1),
    }
    how = dolfinx.io.XDMFFile.Encoding[encoding]
    with dolfinx.io.XDMFFile(MPI.COMM_SELF, path, "w", how) as file:
        file.write_mesh(cube)
        for name, (dimension, value, where) in wanted.items():
            cube.topology.create_connectivity(dimension, 3)
            entities = dolfinx.mesh.locate_entities(cube, dimension, where)
            tags = dolfinx.mesh.meshtags(cube, dimension, entities, value)
            tags.name = name
            file.write_meshtags(tags, cube.geometry)
        result = dolfinx.fem.Function(dolfinx.fem.functionspace(cube, ("DG", 0)))
        for time in (0, 1):
            file.write_function(result, time)
    mesh = read_mesh(path)
    assert_nodes_in_order(mesh)
    assert list(mesh.regions) == ["1"] and 2 * len(mesh.cells("1")) == len(mesh.cells())
    assert mesh.points[mesh.nodes(mesh.cells("1")), 0].max() == pytest.approx(0.5)
    assert list(mesh.surfaces) == ["1", "loads 4", "more 4"]
    for name, (_, _, where) in zip(mesh.node_sets, list(wanted.values())[1:], strict=True):
        assert mesh.node_sets[name].tolist() == np.flatnonzero(where(mesh.points.T)).tolist()
    assert [x.name for x in mesh_files(path)] == ["a.xdmf", "a.h5"][: 1 + (encoding == "HDF5")]


def test_an_xdmf_file_with_two_meshes_is_refused(tmp_path):
    with dolfinx.io.XDMFFile(MPI.COMM_SELF, tmp_path / "a.xdmf", "w") as file:
        for degree in (1, 2):
            cube = dolfinx_cube("tetrahedron", degree)
            cube.name = f"degree{degree}"
            file.write_mesh(cube)
    with pytest.raises(ValueError, match="several meshes"):
        read_mesh(tmp_path / "a.xdmf")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b.vtu", {}),
        ("b.vtu", {"binary": False}),
        ("b.xdmf", {}),
        ("b.xdmf", {"data_format": "XML"}),
        ("b.xdmf", {"data_format": "Binary"}),
        ("b.msh", {"file_format": "gmsh22"}),
    ],
)
def test_a_mesh_that_meshio_converted_keeps_its_groups(name, options, tmp_path):
    write_msh(tmp_path / "a.msh", MshFileVersion=2.2)
    content = meshio.read(tmp_path / "a.msh")
    content.field_data = {}
    content.cells, content.cell_data = (
        content.cells[1:],
        {n: x[1:] for n, x in content.cell_data.items()},
    )
    content.write(tmp_path / name, **options)
    first, converted = (list(groups_of(read_mesh(tmp_path / x)).values()) for x in ("a.msh", name))
    assert sorted(converted) == sorted(x for x in first if len(x[1]) > 2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.msh", {"MshFileVersion": 2.2}),
        ("a.msh", {"MshFileVersion": 2.2, "Binary": 1}),
        ("a.msh", {}),
        ("a.msh", {"Binary": 1}),
        ("a.vtu", ["SetDataModeToAscii"]),
        ("a.vtu", ["EncodeAppendedDataOff"]),
        ("a.vtu", ["SetCompressorTypeToNone"]),
    ],
)
def test_a_file_with_a_part_cut_out_never_loses_cells(name, options, rng, tmp_path):
    path = tmp_path / name
    write_msh(path, **options) if name == "a.msh" else write_vtu(path, voxels(), *options, pieces=2)
    data, whole = path.read_bytes(), sizes(read_mesh(path))
    for start in rng.integers(len(data), size=40):
        for damaged in (data[:start], data[:start] + data[start + 40 :]):
            path.write_bytes(damaged)
            try:
                assert sizes(read_mesh(path)) == whole
            except ValueError as error:
                assert str(error).startswith(str(path))
