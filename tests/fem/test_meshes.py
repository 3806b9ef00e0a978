import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plomfx.fem import box_mesh, fit_lines


@given(st.floats(0.1, 0.298), st.integers(50, 200))
def test_lines_lie_on_the_interfaces_and_keep_their_neighbours_nominal(depth, cells):
    lines = fit_lines(1, cells, [0.4 - depth, 0.4])
    sizes = np.diff(lines) * cells
    assert len(lines) == cells + 1 and sizes.min() > 0.4
    for interface in (0.4 - depth, 0.4):
        line = np.abs(lines - interface).argmin()
        assert lines[line] == pytest.approx(interface, abs=1e-14)
        np.testing.assert_allclose(sizes[[0, line - 1, line, -1]], 1)


def test_interfaces_on_grid_lines_leave_the_grid_uniform():
    np.testing.assert_allclose(fit_lines(1, 100, [0.07, 0.93]), np.linspace(0, 1, 101), atol=1e-14)


def test_interfaces_that_share_a_line_are_refused():
    with pytest.raises(ValueError, match="too few"):
        fit_lines(1, 5, [0.39, 0.41])


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e4])
def test_gmsh_tags_regions_and_faces_in_any_unit(unit):
    size, core = unit * np.array([1, 2, 3]), unit * np.array([[0, 0.5, 1], [1, 1.5, 2]])
    mesh = box_mesh(size, (2, 4, 6), regions={"matrix": ((0, 0, 0), size), "core": core})
    assert mesh.grid.cells == (2, 4, 6)
    assert (len(mesh.cells("core")), len(mesh.cells()), len(mesh.facets("x2_max"))) == (8, 48, 12)
    np.testing.assert_allclose(mesh.midpoints()[mesh.cells("core")].mean(axis=0), core.mean(axis=0))


def test_mistakes_in_a_box_are_named():
    with pytest.raises(ValueError, match="grid lines"):
        box_mesh((1, 1, 1), (2, 2, 2), boundaries={"spot": ((0, 0, 0), (0.3, 1, 0))})
    with pytest.raises(ValueError, match="limit"):
        box_mesh((1, 1, 1), (1000, 1000, 1000))
    with pytest.raises(ValueError, match="no boundary 'top'"):
        box_mesh((1, 1, 1), (1, 1, 1)).facets("top")
