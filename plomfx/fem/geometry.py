"""A user's gmsh script, whose constants are the parameters of a shape."""

import re
from collections.abc import Mapping
from pathlib import Path

import gmsh

from plomfx.fem.meshes import MAX_CELLS
from plomfx.fem.meshing import generated_mesh, gmsh_model
from plomfx.io import Mesh

#: Commands that start programs, write files, or end the process.
_REFUSED = re.compile(
    r"\b(System|SystemCall|NonBlockingSystemCall|OnelabRun|ExternalProcess|Plugin|Save|Print"
    r"|CreateDir|RenameFile|Exit|Solver|LogFileName|ErrorFileName)\b|>\s*>?\s*(?:\"|Str|Sprintf)"
    r"|\bPrintf\s*\([^;]*\)\s*>"
)
_READS = re.compile(
    r"\b(?:Include|Merge|MergeWithBoundingBox|ShapeFromFile)\b\s*\(?\s*(\"(\d+)\"\s*\)?\s*;)?"
)
_STRING_OR_COMMENT = re.compile(r"\"([^\"]*)\"|'([^']*)'|//[^\n]*|/\*.*?\*/", re.DOTALL)
_SHAPE_SUFFIXES = (".step", ".stp", ".brep", ".iges", ".igs")
_MOST_FILES = 200


class Geometry:
    """A .geo file that only describes a shape. One that could run a program is refused."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        #: The script, and all that it reads.
        self.files: list[Path] = []
        self._scan(self.path)

    def constants(self) -> dict[str, float]:
        """Return the script's named numbers."""
        with gmsh_model():
            self._parse({})
            values = {name: gmsh.parser.getNumber(name) for name in gmsh.parser.getNames()}
        return {name: float(x[0]) for name, x in values.items() if len(x) == 1}

    def mesh(self, parameters: Mapping[str, float]) -> Mesh:
        """Mesh the shape, with these values in place of those of its ``DefineConstant``."""
        with gmsh_model():
            self._parse(parameters)
            for name, value in parameters.items():
                if list(gmsh.parser.getNumber(name)) != [value]:
                    raise ValueError(
                        f"{self.path.name} sets {name} itself; write DefineConstant[{name} = ...];"
                    )
            if not (volumes := gmsh.model.getEntities(3)):
                raise ValueError(f"{self.path.name} has no volume")
            if gmsh.model.occ.getEntities(3):
                volume = sum(
                    gmsh.model.occ.getMass(*each)
                    for each in set(volumes) & set(gmsh.model.occ.getEntities(3))
                )
                size = gmsh.option.getNumber("Mesh.MeshSizeMax") * gmsh.option.getNumber(
                    "Mesh.MeshSizeFactor"
                )
                if (cells := 4 * volume / size**3) > MAX_CELLS:
                    raise ValueError(
                        f"a mesh size of {size:g} needs about {cells:.2g} cells; the limit is "
                        f"{MAX_CELLS:,}"
                    )
            try:
                return generated_mesh()
            except Exception as error:
                raise ValueError(f"gmsh cannot mesh {self.path.name}: {error}") from None

    def _parse(self, parameters: Mapping[str, float]) -> None:
        gmsh.parser.clear()
        gmsh.onelab.clear()
        for name, value in parameters.items():
            gmsh.parser.setNumber(name, [float(value)])
        try:
            gmsh.merge(str(self.path))
        except Exception as error:
            raise ValueError(f"gmsh cannot read {self.path.name}: {error}") from None

    def _scan(self, path: Path) -> None:
        if path in self.files:
            return
        if not path.is_file():
            raise ValueError(f"{path} is missing")
        if len(self.files) >= _MOST_FILES:
            raise ValueError(f"{self.path.name} reads over {_MOST_FILES} files")
        self.files.append(path)
        # gmsh also runs a script of options that it finds beside a file.
        if (options := path.with_name(f"{path.name}.opt")).exists():
            self._scan(options)
        strings: list[str] = []

        def number(match: re.Match[str]) -> str:
            if match[0].startswith("/"):
                return " "
            strings.append(match[1] or match[2] or "")
            return f'"{len(strings) - 1}"'

        code = _STRING_OR_COMMENT.sub(number, path.read_bytes().decode("latin-1"))
        if found := _REFUSED.search(code):
            raise ValueError(
                f"{path.name} uses {found[0].split()[0]}, which could run a program or write "
                "a file; remove it"
            )
        for match in _READS.finditer(code):
            if not match[1]:
                raise ValueError(
                    f"{path.name} reads a file whose name is not written out in quotes"
                )
            other = (
                path.parent / strings[int(match[2])].encode("latin-1").decode(errors="replace")
            ).resolve()
            if match[0].startswith("Include") or other.suffix.lower() == ".geo":
                self._scan(other)
            elif other.suffix.lower() in _SHAPE_SUFFIXES and not Path(f"{other}.opt").exists():
                self.files.append(other)
            else:
                raise ValueError(
                    f"{path.name} may read only .geo, STEP, IGES and BREP files, without "
                    f".opt: {other.name}"
                )
