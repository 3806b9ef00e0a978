"""Coefficients of a UFL form, by their values at the quadrature points of a DOLFINx mesh."""

import functools
import math
import pickle
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import basix.ufl
import dolfinx
import numpy as np
import ufl
from numpy.typing import ArrayLike
from scipy import ndimage

from plomfx.fem.rules import Rule, RuleMeasure
from plomfx.fields import GaussianField, MatrixField, ScalarField, kelvin
from plomfx.fields.realizations import Realization
from plomfx.machine import check_memory

#: A constant, or a function from (n, 3) points to n values, such as a field's realization.
Values = ArrayLike | Callable[[np.ndarray], ArrayLike]
Field = GaussianField | ScalarField | MatrixField
#: The coordinates along each axis, and the row of the point at each place, or −1.
PointGrid = tuple[list[np.ndarray], np.ndarray]

#: A grid saves time if it has at most so many places for each point, and so many on each plane.
_SPARSEST_GRID, _SMALLEST_PLANE = 30, 16


class QuadratureCoefficient:
    """A number, vector or matrix at every quadrature point of a mesh, ghost cells included.

    Args:
        shape: The shape of one value.
        degree: The degree of the polynomials that the rule integrates exactly.
        packed: Store only the upper triangle of a symmetric matrix, row by row.
    """

    def __init__(
        self,
        mesh: dolfinx.mesh.Mesh,
        shape: tuple[int, ...] = (),
        degree: int = 2,
        *,
        packed: bool = False,
        name: str = "coefficient",
    ) -> None:
        if not isinstance(mesh, dolfinx.mesh.Mesh) or (domain := mesh.ufl_domain()) is None:
            raise TypeError(f"the mesh must be a DOLFINx mesh of one cell type, not {mesh!r}")
        rule = Rule(mesh.basix_cell(), degree, mesh.geometry.x.dtype)
        self.dolfinx_mesh, self.shape, self.degree, self.packed = mesh, shape, rule.degree, packed
        stored = (shape[0] * (shape[0] + 1) // 2,) if packed else shape
        count = len(mesh.geometry.dofmaps[0]) * len(rule.points)
        check_memory(8 * count * math.prod(stored), f"a {name} at {count:,} points")
        element = basix.ufl.blocked_element(rule, stored) if stored else rule
        space = dolfinx.fem.functionspace(mesh, element)
        dtype = np.float32 if rule.dtype == np.float32 else None
        #: The DOLFINx function that holds the values as they are stored.
        self.function = dolfinx.fem.Function(space, name=name, dtype=dtype)
        self.function.eval = _refuse_evaluation  # type: ignore[method-assign]
        #: The measure that integrates with this rule.
        self.dx = RuleMeasure(rule, ufl.dx(mesh, degree=rule.degree))
        #: A writable view of the function's values, with shape (points, stored components).
        self.values = self.function.x.array.reshape(-1, math.prod(stored))
        #: The rows of ``values`` that belong to each cell, with shape (cells, points in a cell).
        self.cell_rows = space.dofmap.list
        #: The rule's points in the reference cell, and their weights.
        self.reference_points, self.weights = rule.points, rule.weights
        geometry = domain.ufl_coordinate_element().basix_element
        tables = geometry.tabulate(1, self.reference_points)[..., 0]
        self._shapes, self._slopes = tables[0], tables[1:]
        self._grid: PointGrid | None = None
        self._grid_nodes: np.ndarray | None = None

    @property
    def tensor(self) -> Any:
        """The coefficient in UFL with its whole ``shape``, also where it is packed."""
        if not self.packed:
            return self.function
        places = kelvin.unpack(np.arange(self.values.shape[1])).tolist()
        return ufl.as_matrix([[self.function[place] for place in row] for row in places])

    def points(self) -> np.ndarray:
        """Return the (points, 3) coordinates of the rows of ``values``, as the mesh now lies."""
        geometry, points = self.dolfinx_mesh.geometry, np.empty((len(self.values), 3))
        points[self.cell_rows] = self._shapes @ geometry.x.take(geometry.dofmaps[0], axis=0)
        return points

    def grid(self) -> PointGrid | None:
        """Return the tensor grid that holds the points, if they lie on one."""
        nodes = self.dolfinx_mesh.geometry.x
        if self._grid_nodes is None or not np.array_equal(nodes, self._grid_nodes):
            self._grid, self._grid_nodes = _find_grid(self.points()), nodes.copy()
        return self._grid

    def assign_cells(self, values: Values, cells: np.ndarray | None = None) -> None:
        """Set the coefficient in some of this rank's cells, or in all."""
        rows = self._rows(cells)
        if not isinstance(values, Realization):
            self._assign_rows(values, rows)
            return
        self._check_shape(values.field.shape)
        if values.suits_grids and len(rows) and (grid := self.grid()):
            axes, places = grid if cells is None else _part_of_grid(grid, rows)
            values.fill_grid(axes, self.values, places)
        else:
            values.fill(self.points()[rows], self.values, rows)

    def _rows(self, cells: np.ndarray | None) -> np.ndarray:
        return (self.cell_rows if cells is None else self.cell_rows[cells]).ravel()

    def _assign_rows(self, values: Values, rows: np.ndarray) -> None:
        if not len(rows):
            return
        array = np.asarray(values(self.points()[rows]) if callable(values) else values)
        if callable(values) and array.shape[:1] != rows.shape:
            raise ValueError(
                f"a function must return one {self.function.name} for each row of its "
                f"{len(rows), 3} points, not an array of shape {array.shape}"
            )
        self._check_shape(array.shape[callable(values) :])
        array = kelvin.pack(array) if self.packed else array
        self.values[rows] = array.reshape(-1, self.values.shape[1])

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if _squeezed(shape) != _squeezed(self.shape):
            raise ValueError(f"the {self.function.name} must have shape {self.shape}, not {shape}")


class RandomCoefficient(QuadratureCoefficient):
    """A random field as a coefficient of your own UFL form, on your own DOLFINx mesh.

    Write the form with ``function`` and ``dx``, compile it once, and call ``sample`` before each
    assembly. Until then the function is the field's mean. All ranks of the mesh make each call.

    Args:
        field: A ``ScalarField``, ``MatrixField``, ``ElasticityField`` or ``GaussianField``. Or a
            dict from each cell tag, or tuple of tags, to a field or a constant of its own.
        degree: The degree of the polynomials that the rule integrates exactly.
        cell_tags: The ``MeshTags`` of the cells, for such a dict and for ``dx(tag)``.
    """

    def __init__(
        self,
        mesh: dolfinx.mesh.Mesh,
        field: Field | Mapping[Any, Field | Values],
        degree: int = 2,
        *,
        cell_tags: dolfinx.mesh.MeshTags | None = None,
        name: str = "coefficient",
    ) -> None:
        given = field.values() if isinstance(field, Mapping) else [field]
        if not (fields := [each for each in given if isinstance(each, Field)]):
            raise TypeError(f"a random coefficient needs a field of plomfx.fields, not {field!r}")
        super().__init__(mesh, _squeezed(fields[0].shape), degree, name=name)
        #: What ``sample`` draws from. Another field of the same shape may take its place.
        self.field, self.cell_tags = field, cell_tags
        if cell_tags is not None:
            if cell_tags.topology is not mesh.topology._cpp_object:
                raise ValueError("cell_tags are those of another mesh")
            self.dx = self.dx(subdomain_data=cell_tags)
        self._assign(lambda field: field.mean_at)

    def sample(self, rng: np.random.Generator) -> Any:
        """Draw a realization at the quadrature points, as the mesh now lies.

        Returns:
            The realization as a function of position, or a dict of them by tag.
        """
        if not isinstance(rng, np.random.Generator):
            raise TypeError(f"rng must be a generator, as from np.random.default_rng: {rng!r}")
        comm = self.dolfinx_mesh.comm
        if comm.size > 1 and len(set(comm.allgather(pickle.dumps(rng.bit_generator.state)))) > 1:
            raise ValueError(
                "the ranks that share the mesh have different generators, so each would draw "
                "another material; give all the same seed, or build the mesh on MPI.COMM_SELF"
            )
        return self._assign(lambda field: field.realization(rng))

    @functools.cached_property
    def cell_averages(self) -> dolfinx.fem.Function:
        """A function that is constant in each cell, for pictures and ``ds``. It follows samples."""
        space = dolfinx.fem.functionspace(self.dolfinx_mesh, ("DG", 0, self.shape))
        averages = dolfinx.fem.Function(space, name=self.function.name, dtype=self.values.dtype)
        self._average(averages)
        return averages

    def _average(self, averages: dolfinx.fem.Function) -> None:
        values = averages.x.array.reshape(-1, self.values.shape[1])
        rows = averages.function_space.dofmap.list[:, 0]
        volumes = self._volumes()
        sums = np.einsum("cp,cpk->ck", volumes, self.values[self.cell_rows])
        values[rows] = sums / volumes.sum(axis=1, keepdims=True)

    def _volumes(self) -> np.ndarray:
        """Return the (cells, points) length, area or volume that each point stands for."""
        geometry = self.dolfinx_mesh.geometry
        jacobians = np.einsum("rpn,cnx->cprx", self._slopes, geometry.x[geometry.dofmaps[0]])
        return self.weights * np.sqrt(np.linalg.det(jacobians @ jacobians.swapaxes(2, 3)))

    def _assign(self, values_of: Callable[[Field], Values]) -> Any:
        """Give each region the values of its field. An error on one rank is raised on all."""
        comm, assigned = self.dolfinx_mesh.comm, {}
        for tags, (field, cells) in self._regions().items():
            assigned[tags] = values_of(field) if isinstance(field, Field) else field
            if isinstance(field, Field):
                self._check_span(getattr(field, "germs", field), cells)
            try:
                self.assign_cells(assigned[tags], cells)
            except ValueError as error:
                comm.allgather(str(error))
                raise
            if message := next(filter(None, comm.allgather("")), ""):
                raise ValueError(message)
        # Tags need not cover the ghost cells.
        self.function.x.scatter_forward()
        if "cell_averages" in vars(self):
            self._average(self.cell_averages)
        return assigned if isinstance(self.field, Mapping) else assigned[None]

    def _check_span(self, germs: Any, cells: np.ndarray | None) -> None:
        """Each rank's points may lie within a field's extent where all of them do not."""
        comm = self.dolfinx_mesh.comm
        if comm.size > 1 and germs.extent is not None:
            points = self.points()[self._rows(cells)]
            corners = [points.min(axis=0), points.max(axis=0)] if len(points) else points
            germs.check_span(np.vstack(comm.allgather(corners)).T)

    def _regions(self) -> dict[Any, tuple[Any, np.ndarray | None]]:
        """Return each key of the dict of fields, or None, with its field and this rank's cells."""
        if not isinstance(self.field, Mapping):
            return {None: (self.field, None)}
        if (tags := self.cell_tags) is None:
            raise ValueError("a dict of fields by tag needs cell_tags")
        named = sorted(int(tag) for key in self.field for tag in np.ravel(key))
        if named != (present := sorted(self.dx.tags)):
            raise ValueError(f"each of the cell tags {present} needs one field, not {named}")
        owned = self.dolfinx_mesh.topology.index_map(tags.dim).size_local
        if bare := self.dolfinx_mesh.comm.allreduce(owned - np.count_nonzero(tags.indices < owned)):
            raise ValueError(f"{bare:,} cells have no tag, and so no field")
        return {
            key: (field, tags.indices[np.isin(tags.values, key)])
            # The regions draw in the order of their tags, however the dict was written.
            for key, field in sorted(self.field.items(), key=lambda item: np.min(item[0]))
        }


def _refuse_evaluation(*_: object, **__: object) -> NoReturn:
    """DOLFINx's own ``eval`` crashes the process on a quadrature space."""
    raise ValueError(
        "the coefficient has values only at its quadrature points; evaluate its cell_averages, or "
        "the realization that sample returns"
    )


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """One germ or a 1 × 1 matrix is a number, which UFL multiplies with anything."""
    return () if math.prod(shape) == 1 else shape


def _find_grid(points: np.ndarray) -> PointGrid | None:
    axes, places = [], []
    for coordinates in points.T:
        ordered = np.unique(coordinates)
        axes.append(ordered[np.diff(ordered, prepend=-np.inf) > 1e-14 * np.abs(ordered).max()])
        if math.prod(map(len, axes)) > _SPARSEST_GRID * len(points):
            return None
        places.append(np.searchsorted(axes[-1], coordinates, side="right") - 1)
    rows = np.full([*map(len, axes)], -1)
    rows[tuple(places)] = np.arange(len(points))
    holds_all = np.count_nonzero(rows >= 0) == len(points)
    return (axes, rows) if holds_all and rows[0].size >= _SMALLEST_PLANE else None


def _part_of_grid(grid: PointGrid, rows: np.ndarray) -> PointGrid:
    """Return the least box of a grid that holds some rows, with −1 in place of the others."""
    # The last entry is for the places that hold no point.
    is_row = np.zeros(grid[1].size + 1, dtype=bool)
    is_row[rows] = True
    is_wanted = is_row[grid[1]]
    (box,) = ndimage.find_objects(is_wanted.view(np.uint8))
    axes = [axis[some] for axis, some in zip(grid[0], box, strict=True)]
    return axes, np.where(is_wanted[box], grid[1][box], -1)
