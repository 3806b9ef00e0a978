"""Realizations of a matrix field on a user's mesh, for ParaView and for other solvers."""

import importlib.util
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import meshio
import numpy as np
import pandas as pd

from plomfx.fields import MatrixField, to_voigt
from plomfx.fields.kelvin import COMPONENTS
from plomfx.io import Mesh, check_replaceable, write_table, writing_into
from plomfx.io.mesh import CELL_TYPES, linear_kind
from plomfx.io.ownership import withdraw
from plomfx.report import Picture, Section, write_page
from plomfx.report.plots import LEARNED, REAL, panels
from plomfx.runs import Progress, realization_rng
from plomfx.runs.watching.dependencies import STORE_NAME

#: Abaqus and CalculiX list an anisotropic stiffness by columns, in this order of components.
_SOLVER_ORDER = ("11", "22", "33", "12", "13", "23")


def components(matrices: np.ndarray) -> dict[str, np.ndarray]:
    """Name the independent entries. Those of a Kelvin stiffness become tensor components."""
    size = matrices.shape[-1]
    pairs = [(i, j) for j in range(size) for i in range(j + 1)]
    if size != 6:
        return {f"K{i + 1}_{j + 1}": matrices[:, i, j] for i, j in pairs}
    voigt, names = to_voigt(matrices), [(_SOLVER_ORDER[i], _SOLVER_ORDER[j]) for i, j in pairs]
    return {f"C{a}{b}": voigt[:, COMPONENTS.index(a), COMPONENTS.index(b)] for a, b in names}


def write_realizations(
    field: MatrixField,
    mesh: Mesh,
    folder: str | Path,
    *,
    count: int = 1,
    seed: int = 0,
    regions: Sequence[str] = (),
    at_nodes: bool = False,
) -> None:
    """Write realization-K.vtu and realization-K.csv for each realization, and report.html.

    They replace all of an earlier field's files in the folder.
    """
    if any(Path(folder, name).exists() for name in (STORE_NAME, "result.json")):
        raise ValueError(f"{folder} holds a study; choose another folder")
    earlier = [
        path.name
        for path in Path(folder).glob("realization-*")
        if re.fullmatch(r"realization-\d+\.(csv|vtu)", path.name)
    ]
    check_replaceable(folder, [*earlier, "report.html"])
    cells = mesh.cells(*regions)
    points, sizes = mesh.centres_and_sizes(cells)
    labels, nodes = {"element": mesh.cell_labels[cells]}, mesh.nodes(cells)
    instances, chosen = mesh.cell_instances, cells
    if at_nodes:
        points, labels = mesh.points[nodes], {"node": mesh.node_labels[nodes]}
        instances, chosen = mesh.node_instances, nodes
    # Labels repeat from one instance of an Abaqus assembly to the next.
    places = {} if instances is None else {"instance": instances[chosen]}
    places |= labels | dict(zip("xyz", points.T, strict=True))
    notices = _resolution_notices(field, sizes)
    if mesh.omitted:
        others = "; ".join(mesh.omitted)
        notices.append(f"The field covers the mesh's cells only. The file also has {others}.")
    for notice in notices:
        warnings.warn(notice, stacklevel=2)
    withdraw(folder, [*earlier, "report.html"])
    blocks = [(kind, np.searchsorted(nodes, x)) for kind, x in mesh.take(cells)]
    with Progress(count, unit="realizations") as progress:
        for number in range(count):
            values = components(matrices := field.sample(points, realization_rng(seed, number)))
            table = pd.DataFrame(places | values)
            with writing_into(folder) as new:
                vtu = new / f"realization-{number + 1}.vtu"
                write_table(vtu.with_suffix(".csv"), [table], len(table))
                _write_vtu(vtu, mesh.points[nodes], blocks, labels | values, at_nodes)
                if number == 0:
                    mean = field.mean_at(points[:10_000])
                    shown = values | _young(matrices), components(mean) | _young(mean)
                    sections = _sections(vtu, *shown)
                    write_page(new / "report.html", "A random field on a mesh", sections, notices)
            progress.advance()


def _young(matrices: np.ndarray) -> dict[str, np.ndarray]:
    """Return Young's modulus along x, if the matrices are stiffnesses."""
    return {"E1": 1 / np.linalg.inv(matrices)[:, 0, 0]} if matrices.shape[-1] == 6 else {}


def _resolution_notices(field: MatrixField, sizes: np.ndarray) -> list[str]:
    ratio = np.median(sizes / field.germs.three_lengths().min(axis=0), axis=0).max()
    if ratio <= 1 or not field.fluctuation.germ_count:
        return []
    return [
        f"The cells are about {ratio:.2g} correlation lengths wide, so the mesh does not resolve "
        "the field. Check the units, or refine it."
    ]


def _write_vtu(
    path: Path,
    points: np.ndarray,
    blocks: list[tuple[str, np.ndarray]],
    values: dict[str, np.ndarray],
    at_nodes: bool,
) -> None:
    # meshio cannot hold quadratic wedges and pyramids, so only their corners are drawn.
    drawn = {x: linear_kind(x) if x.startswith(("wedge", "pyramid")) else x for x, _ in blocks}
    blocks = [(drawn[kind], x[:, : CELL_TYPES[drawn[kind]].nodes]) for kind, x in blocks]
    ends = np.cumsum([len(cells) for _, cells in blocks])[:-1]
    by_block = {name: np.split(x, ends) for name, x in values.items()}
    content = meshio.Mesh(points, blocks, *((values, None) if at_nodes else (None, by_block)))
    meshio.vtu.write(path, content, compression=None)


def _sections(
    vtu: Path, values: dict[str, np.ndarray], means: dict[str, np.ndarray]
) -> list[Section]:
    name = next(iter(values))
    picture: Picture | str = "A picture of the mesh needs PyVista: pip install pyvista."
    if importlib.util.find_spec("pyvista"):
        from plomfx.report import views

        picture = views.view(views.pyvista.read(vtu), name, f"{name} in realization 1.", title=name)
    figure, (panel,) = panels(1)
    panel.hist(values[name], 40, color=LEARNED)
    panel.axvline(means[name].mean(), color=REAL)
    panel.set(xlabel=name, yticks=[])
    figures = {
        "the given mean": pd.DataFrame(means).mean(),
        "mean over the mesh": pd.DataFrame(values).mean(),
        "standard deviation": pd.DataFrame(values).std(ddof=0),
    }
    histogram = Picture.of(figure, "Its values over the mesh, and the model's mean.")
    return [
        Section(
            "The first realization",
            [picture, histogram, pd.DataFrame(figures).map("{:.4g}".format)],
        )
    ]
