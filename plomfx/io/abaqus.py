"""The mesh and the sets of an Abaqus or CalculiX input file, with the file's own numbering."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.io.mesh import CELL_TYPES, Mesh

_SOLID = re.compile(r"D?C3D(\d+)[A-Z]*|SC(6|8)R")
_FLAT = re.compile(r"(?:CPS|CPE|CAX|S|M3D|DC2D|R3D|STRI)(\d)[A-Z\d]*")
_LINE = re.compile(r"T[23]D\d.*|B[23]\d.*|MASS|ROTARYI|SPRING.|DASHPOT.|CONN.*")
#: The corners of each face S1, S2, ..., by the number of a cell's corners.
_FACES: dict[int, list[tuple[int, ...]]] = {
    4: [(0, 1, 2), (0, 3, 1), (1, 3, 2), (2, 3, 0)],
    6: [(0, 1, 2), (3, 5, 4), (0, 3, 4, 1), (1, 4, 5, 2), (2, 5, 3, 0)],
    8: [(0, 1, 2, 3), (4, 7, 6, 5), (0, 4, 5, 1), (1, 5, 6, 2), (2, 6, 7, 3), (3, 7, 4, 0)],
}
_UNSUPPORTED = ("NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY", "SYSTEM")
_MOST_INCLUDES, _MOST_GENERATED = 200, 100_000_000


@dataclass
class _Card:
    """A keyword line with its data lines, split at commas."""

    where: str
    keyword: str
    options: dict[str, str]
    lines: list[list[str]] = field(default_factory=list)


def read_abaqus(path: Path) -> Mesh:
    deck = _Deck()
    for card in _cards(path, []):
        try:
            deck.add(card)
        except (ValueError, KeyError) as error:
            cause = f"{error} is not defined" if isinstance(error, KeyError) else error
            raise ValueError(f"*{card.keyword} at {card.where}: {cause}") from None
    return deck.mesh()


def included_files(path: Path) -> list[Path]:
    """Return an input file and all that it includes."""
    _cards(path, includes := list[Path]())
    return includes


def _cards(path: Path, includes: list[Path]) -> list[_Card]:
    cards = [_Card("", "", {})]

    def read(path: Path) -> None:
        includes.append(path)
        if len(includes) > _MOST_INCLUDES:
            raise ValueError(f"it includes over {_MOST_INCLUDES} files, or includes itself")
        lines = enumerate(path.read_text("utf-8-sig", errors="replace").split("\n"), 1)
        for number, line in ((n, x.strip()) for n, x in lines):
            if not line or line.startswith("**"):
                continue
            if not line.startswith("*"):
                cards[-1].lines.append([word.strip() for word in line.rstrip(", ").split(",")])
                continue
            keyword, *words = line[1:].split(",")
            pairs = (word.partition("=") for word in words)
            options = {key.strip().upper(): value.strip().strip('"') for key, _, value in pairs}
            card = _Card(
                f"line {number} of {path.name}", " ".join(keyword.upper().split()), options
            )
            if card.keyword != "INCLUDE":
                cards.append(card)
            if "INPUT" in options and card.keyword in ("INCLUDE", "NODE", "ELEMENT"):
                if not (included := path.parent / options["INPUT"]).is_file():
                    raise ValueError(f"{card.where} includes {included}, which is missing")
                read(included)

    read(path)
    return cards


class _Deck:
    """What the cards so far define, by label."""

    def __init__(self) -> None:
        self.nodes: list[np.ndarray] = []
        self.elements: list[tuple[str, np.ndarray]] = []
        self.sets: dict[str, dict[str, np.ndarray]] = {"NSET": {}, "ELSET": {}}
        self.faces: dict[str, list[tuple[np.ndarray, int]]] = {}
        self.instances = 0

    def add(self, card: _Card) -> None:
        self.instances += card.keyword == "INSTANCE"
        if card.keyword in _UNSUPPORTED and card.lines:
            raise ValueError("generated or transformed meshes are not read; write the nodes out")
        if card.keyword == "INSTANCE" and (self.instances > 1 or card.lines):
            raise ValueError("several or moved instances are not read; write it without parts")
        if card.keyword == "NODE" and card.lines:
            rows = [
                [x.upper().replace("D", "E") or "0" for x in (*line, "0", "0")[:4]]
                for line in card.lines
            ]
            self.nodes.append(np.array(rows, dtype=float))
            self._extend("NSET", card, self.nodes[-1][:, 0].astype(int))
        elif (
            card.keyword == "ELEMENT" and card.lines and (kind := _cell_type(card.options["TYPE"]))
        ):
            words = np.array([word for line in card.lines for word in line], dtype=int)
            if len(words) % (width := CELL_TYPES[kind].nodes + 1):
                raise ValueError(f"each element must have a number and {width - 1} nodes")
            self.elements.append((kind, words.reshape(-1, width)))
            self._extend("ELSET", card, words[::width])
        elif card.keyword in self.sets:
            self._extend(card.keyword, card, np.concatenate([[], *self._members(card)]).astype(int))
        elif card.keyword == "SURFACE" and card.options.get("TYPE", "").upper() == "NODE":
            members = [self._resolve("NSET", line[0]) for line in card.lines]
            self.sets["NSET"][card.options["NAME"]] = np.concatenate(members)
        elif card.keyword == "SURFACE":
            sides = (x for x in card.lines if len(x) > 1 and re.fullmatch(r"[Ss]\d", x[1]))
            faces = [(self._resolve("ELSET", x[0]), int(x[1][1]) - 1) for x in sides]
            self.faces[card.options["NAME"]] = faces

    def mesh(self) -> Mesh:
        if not self.nodes or not self.elements:
            raise ValueError("it has no nodes, or no solid or plane elements")
        table = np.vstack(self.nodes)
        dimension = max(CELL_TYPES[kind].dimension for kind, _ in self.elements)
        solids = [(kind, x) for kind, x in self.elements if CELL_TYPES[kind].dimension == dimension]
        nodes, cells = (
            pd.Index(table[:, 0].astype(int)),
            pd.Index(np.concatenate([x[:, 0] for _, x in solids])),
        )
        if not (nodes.is_unique and cells.is_unique):
            raise ValueError(
                "node or element numbers repeat; write it as one part, or without parts"
            )

        def places(labels: np.ndarray) -> np.ndarray:
            found = nodes.get_indexer(labels.ravel()).reshape(labels.shape)
            if (found < 0).any():
                raise ValueError(f"node {labels[found < 0][0]} is used but not defined")
            return found

        surfaces = {
            name: list(self._facets(name, dimension)) for name in [*self.sets["ELSET"], *self.faces]
        }
        regions = {name: np.flatnonzero(cells.isin(x)) for name, x in self.sets["ELSET"].items()}
        return Mesh(
            table[:, 1:],
            [(kind, places(x[:, 1:])) for kind, x in solids],
            nodes.to_numpy(),
            cells.to_numpy(),
            {name: x for name, x in regions.items() if len(x)},
            {
                name: np.vstack([Mesh.facet_keys(places(x)) for x in each])
                for name, each in surfaces.items()
                if each
            },
            {name: np.flatnonzero(nodes.isin(x)) for name, x in self.sets["NSET"].items()},
        ).merged()

    def _facets(self, name: str, dimension: int) -> Iterator[np.ndarray]:
        """Yield the corners of a surface's faces, or of a set's flat elements on a solid."""
        for kind, rows in self.elements if dimension == 3 else ():
            corners = CELL_TYPES[kind].corners
            if CELL_TYPES[kind].dimension == 2:
                parts = [(self.sets["ELSET"].get(name, np.empty(0)), tuple(range(corners)))]
            else:
                sides = _FACES.get(corners, [])
                parts = [
                    (x, sides[side]) for x, side in self.faces.get(name, []) if side < len(sides)
                ]
            for labels, face in parts:
                if (wanted := np.isin(rows[:, 0], labels)).any():
                    yield rows[wanted, 1:][:, face]

    def _extend(self, kind: str, card: _Card, labels: np.ndarray) -> None:
        if kind in card.options or card.keyword == kind:
            name = self._known(kind, card.options[kind])
            self.sets[kind][name] = np.append(self.sets[kind].get(name, labels[:0]), labels)

    def _members(self, card: _Card) -> Iterator[np.ndarray]:
        for line in card.lines:
            if "GENERATE" in card.options:
                first, last, step, *_ = map(int, [*line, "1"])
                if step < 1 or (last - first) // step > _MOST_GENERATED:
                    raise ValueError(f"cannot generate the range {', '.join(line)}")
                yield np.arange(first, last + 1, step)
            else:
                yield from (self._resolve(card.keyword, word) for word in line if word)

    def _resolve(self, kind: str, word: str) -> np.ndarray:
        """A word is a label or a set, which may follow the name of the only instance."""
        name = self._known(kind, word.strip('"'))
        if name not in self.sets[kind]:
            name = self._known(kind, name.rpartition(".")[2])
        return np.array([int(name)]) if name.isdigit() else self.sets[kind][name]

    def _known(self, kind: str, name: str) -> str:
        """Abaqus ignores letter case, so a set keeps the spelling that it first had."""
        return next((each for each in self.sets[kind] if each.upper() == name.upper()), name)


def _cell_type(name: str) -> str | None:
    """Return None for the lines and points, which carry no field."""
    for pattern, dimension in ((_SOLID, 3), (_FLAT, 2)):
        if match := pattern.fullmatch(name.upper()):
            for kind, each in CELL_TYPES.items():
                if (each.dimension, each.nodes) == (
                    dimension,
                    int(match[match.lastindex or 1]),
                ) and each.nodes < 27:
                    return kind
    if _LINE.fullmatch(name.upper()):
        return None
    raise ValueError(f"elements of type {name} are not read")
