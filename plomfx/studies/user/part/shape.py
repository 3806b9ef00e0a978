"""A study's geometry or fixed mesh, as the mesh that is solved for some inputs."""

from pathlib import Path

from plomfx import fem
from plomfx.io import Mesh, mesh_files, read_mesh
from plomfx.studies.user.part.setting import Setting


class Shape:
    """It keeps its latest mesh. The check's goes to the workers, which so need no gmsh."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: None for a fixed mesh.
        self.geometry = fem.Geometry(path) if path.suffix.lower() == ".geo" else None
        self.files = self.geometry.files if self.geometry else mesh_files(path)
        self.constants = self.geometry.constants() if self.geometry else {}
        self._meshed: tuple[dict[str, float], Mesh] | None = None

    def key(self, setting: Setting) -> dict[str, float]:
        """Return the values that the mesh and its sets depend on."""
        return {x: setting.inputs[x] for x in sorted(self.constants) if x in setting.inputs}

    def mesh(self, setting: Setting) -> Mesh:
        key = self.key(setting)
        if self._meshed is None or self._meshed[0] != key:
            mesh = self.geometry.mesh(key) if self.geometry else read_mesh(self.path)
            self._meshed = key, fem.mesh_of_order(mesh, setting.model.order, setting.model.ranks)
        return self._meshed[1]
