"""How a geometry is to be meshed. All lengths are in the unit of the mesh."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Point = Sequence[float]


class Spot(NamedTuple):
    """Within ``radius`` of a point, cells are at most of this size. Beyond, they grow."""

    point: Point
    radius: float
    size: float


class Cut(NamedTuple):
    """Something whose outline the cells are to follow."""

    kind: Literal["box", "plane", "point"]
    #: The numbers of the faces that it cuts. With none, it cuts the body.
    faces: Sequence[int]
    #: A box's lowest and highest corner, a plane's point and normal, or the point.
    vectors: Sequence[Point]


class Meshing(NamedTuple):
    """What is None is left to the script, or else to the default."""

    #: The size of the largest cells.
    size: float | None = None
    order: int | None = None
    #: The number of cells around a hole. With 0, curvature refines nothing.
    cells_per_circle: float | None = None
    #: A length that the default size should resolve, as far as the number of cells allows.
    detail: float | None = None
    #: It multiplies every size but those of the spots.
    factor: float = 1.0
    spots: Sequence[Spot] = ()
    #: The number of a face, and the size on it.
    face_sizes: Sequence[tuple[int, float]] = ()
    #: The lowest and the highest corner of a box, and the size within it.
    box_sizes: Sequence[tuple[Point, Point, float]] = ()
    cuts: Sequence[Cut] = ()
    #: A cut that comes this near to a border of the shape is taken to lie on it.
    tolerance: float = 0.0

    @property
    def sets_sizes(self) -> bool:
        local = self.spots or self.face_sizes or self.box_sizes
        return bool(local or self.size or self.cells_per_circle or self.factor != 1)
