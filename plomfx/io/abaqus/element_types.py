"""The shape of each type of element, and its part in a structure."""

import re
from typing import NamedTuple

from plomfx.io.mesh import CELL_TYPES

_SOLID = re.compile(r"(?:C3D|DC3D|DCC3D|Q3D|F3D|SC|CSS)(\d+)([A-UW-Z]*)")
_FLAT = re.compile(
    r"(?:CPS|CPEG?|CAX|CGAX|DC2D|DCAX|M3D|SFM3D|R3D|DS|STRI|S)([34689])[A-Z\d]{0,4}",
)
#: Lines, by their number of nodes.
_LINES = {
    2: re.compile(r"(T[23]D2|B[23][13]|PIPE[23]1|R2D2|RB[23]D2|RAX2|[SM]AX1|DC1D2|ELBOW31)[A-Z]*"),
    3: re.compile(r"(T[23]D3|B[23]2|PIPE[23]2|[SM]AX2|DC1D3|ELBOW32)[A-Z]*"),
}
#: Springs, masses, connectors and the like, whose nodes fit on one line.
_ATTACHMENT = re.compile(
    r"MASS|ROTARYI|HEATCAP|(SPRING|DASHPOT)[A12]|CONN[23]D2|JOINT(C|[23]D)|D?GAP[A-Z]*|DCOUP[23]D"
    r"|FRAME[23]D|ITS[A-Z]+|D"
)
_CELLS = {
    (each.dimension, each.nodes): kind
    for kind, each in CELL_TYPES.items()
    if kind not in ("pyramid13", "pyramid14", "wedge18")
}
#: Abaqus has the centre and then the faces S1 to S6, where VTK has the faces by axis first.
HEXAHEDRON27_IN_VTK_ORDER = [*range(20), 26, 24, 23, 25, 21, 22, 20]

#: The corners of each face S1, S2, ..., by the number of a solid's corners.
FACES: dict[int, list[tuple[int, ...]]] = {
    4: [(0, 1, 2), (0, 3, 1), (1, 3, 2), (2, 3, 0)],
    5: [(0, 1, 2, 3), (0, 4, 1), (1, 4, 2), (2, 4, 3), (3, 4, 0)],
    6: [(0, 1, 2), (3, 5, 4), (0, 3, 4, 1), (1, 4, 5, 2), (2, 5, 3, 0)],
    8: [(0, 1, 2, 3), (4, 7, 6, 5), (0, 4, 5, 1), (1, 5, 6, 2), (2, 6, 7, 3), (3, 7, 4, 0)],
}


class ElementType(NamedTuple):
    name: str
    #: Zero for an attachment, which has no shape of its own.
    dimension: int
    #: None for an attachment.
    nodes: int | None
    #: One of ``CELL_TYPES``, for a solid or a flat element.
    cell: str | None = None

    @property
    def corners(self) -> int:
        return CELL_TYPES[str(self.cell)].corners

    @property
    def is_plain(self) -> bool:
        """Whether a solid is fully integrated, with no extra modes and no pressure unknowns."""
        match = _SOLID.fullmatch(self.name)
        return bool(match and "3D" in self.name and not set(match[2]) & set("RIHMS"))


def element_type(name: str, user_elements: dict[str, int]) -> ElementType:
    """Look a type up. ``user_elements`` has the number of nodes of each *USER ELEMENT."""
    name = "".join(name.strip('"').upper().split())
    if name in user_elements:
        return ElementType(name, 0, user_elements[name])
    for pattern, dimension in ((_SOLID, 3), (_FLAT, 2)):
        if (match := pattern.fullmatch(name)) and (key := (dimension, int(match[1]))) in _CELLS:
            return ElementType(name, *key, _CELLS[key])
    for nodes, pattern in _LINES.items():
        if pattern.fullmatch(name):
            return ElementType(name, 1, nodes)
    if _ATTACHMENT.fullmatch(name):
        return ElementType(name, 0, None)
    raise ValueError(f"elements of type {name} are not read")
