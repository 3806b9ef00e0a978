"""How many real input files are read, and how many then agree with CalculiX.

    python -m benchmarks.decks FOLDER...

CalculiX gets each file's own lines for the nodes, elements, sets and surfaces, which nothing of
plomfx has parsed. Both solvers then hold one of the file's node sets, stiffen one of its element
sets, press on its surfaces and apply gravity, and each looks those names up for itself.
"""

import argparse
import hashlib
import re
import subprocess
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

from plomfx import fem
from plomfx.fem.elements import KINDS
from plomfx.io import Mesh, read_mesh
from plomfx.studies.user import schema
from plomfx.studies.user.part.model import FiniteElementModel

#: The largest difference at any node, relative to the largest displacement.
TOLERANCE = 1e-3
MOST_NODES = 20_000
GRAVITY = np.array([2.0, -3.0, 6.0]) / 7
_HAS_SOLIDS = re.compile(rb"^\s*\*element\s*,.*type\s*=\s*(d?c3d|sc[68])", re.I | re.M)


class NotCompared(Exception):
    """The file offers no problem that both solvers can be given."""


def mesh_lines(path: Path) -> str:
    """Return a file's own lines for its mesh, with the sets EVERYNODE and EVERYCELL added."""
    lines, keyword, groups = [], "", {"NODE": [], "ELEMENT": []}
    has_instance = False
    for line in path.read_text("latin-1").splitlines():
        packed = "".join(line.upper().split())
        if not packed or packed.startswith("**"):
            continue
        if packed.startswith("*"):
            keyword = packed[1:].split(",")[0]
        if keyword == "INCLUDE" or (has_instance and keyword in ("NODE", "INSTANCE")):
            raise NotCompared("it has includes, or an assembly that CalculiX cannot read")
        has_instance |= keyword == "INSTANCE"
        if packed.startswith("*") and keyword in groups:
            kind = "NSET" if keyword == "NODE" else "ELSET"
            if keyword == "ELEMENT" and not re.search("TYPE=D?C3D", packed):
                raise NotCompared("it has elements that are not solids")
            packed = re.sub(r"TYPE=D?(C3D\d+)[A-Z]*", r"TYPE=\1", packed.rstrip(","))
            line = packed if f"{kind}=" in packed else f"{packed},{kind}=UNNAMED"
            groups[keyword].append(re.search(f"{kind}=([^,]*)", line)[1])
        if keyword in ("NODE", "ELEMENT", "NSET", "ELSET", "SURFACE"):
            lines.append(line)
    lines += ["*NSET,NSET=EVERYNODE", *dict.fromkeys(groups["NODE"])]
    lines += ["*ELSET,ELSET=EVERYCELL", *dict.fromkeys(groups["ELEMENT"])]
    return "\n".join(lines)


def plain_names(sets: dict[str, np.ndarray]) -> list[str]:
    """CalculiX has no scopes, so it gets only names that have one meaning."""
    return [
        name
        for name, members in sets.items()
        if re.fullmatch(r"[\w-]+", name)
        and all(x is members for other, x in sets.items() if other.endswith(f".{name}"))
    ]


def solve_with_plomfx(path: Path, mesh: Mesh) -> tuple[dict, dict[int, np.ndarray]]:
    """Return the first study that holds the body, and the displacement of each node's label."""
    material = {"young": 1000.0, "poisson": 0.3, "density": 1.0}
    some = [x for x in plain_names(mesh.regions) if len(mesh.regions[x]) < len(mesh.cell_labels)]
    pressure = 0.1 * float(np.ptp(mesh.points, axis=0).max())
    tagged, surfaces = fem.TaggedMesh(mesh), []
    for name in plain_names(mesh.surfaces):
        if ("surface", name) not in mesh.faulty_sets and tagged.is_outer(f"surface.{name}"):
            surfaces.append(name)
    study = {
        "model": {"geometry": path.name, "order": KINDS[mesh.blocks[0][0]].degree},
        "materials": {"all": material} | {x: material | {"young": 5000.0} for x in some[:1]},
        "loads": [{"acceleration": GRAVITY.tolist()}]
        + [{"on": f"surface.{name}", "pressure": pressure} for name in surfaces],
        "outputs": {"sag": {"quantity": "displacement"}},
    }
    in_cells = mesh.nodes(mesh.cells())
    for name in plain_names(mesh.node_sets):
        if np.isin(in_cells, mesh.node_sets[name]).mean() > 0.7:
            continue
        study["supports"] = [{"on": f"nodes.{name}"}]
        model = FiniteElementModel(path, schema.StudyFile.model_validate(study), {})
        try:
            solved = model.solve({}, np.random.default_rng(0))
        except ValueError as error:
            if re.search("free to|belongs to a cell|not defined", str(error)):
                continue
            raise
        labels = mesh.node_labels[solved.body.mesh.source_nodes].tolist()
        return study, dict(zip(labels, solved.displacements[0], strict=True))
    raise NotCompared("none of its node sets holds the body and leaves part of it free")


def solve_with_calculix(lines: str, study: dict) -> dict[int, np.ndarray]:
    cards = [lines]
    for number, (region, material) in enumerate(study["materials"].items()):
        cards += [
            f"*MATERIAL,NAME=M{number}\n*ELASTIC\n{material['young']},0.3\n*DENSITY\n1.",
            f"*SOLID SECTION,ELSET={region if number else 'EVERYCELL'},MATERIAL=M{number}",
        ]
    cards += [f"*BOUNDARY\n{study['supports'][0]['on'].partition('.')[2]},1,3\n*STEP\n*STATIC"]
    cards += ["*DLOAD\nEVERYCELL,GRAV,1.," + ",".join(f"{x:.12f}" for x in GRAVITY)]
    for load in study["loads"][1:]:
        cards += [f"*DSLOAD\n{load['on'].partition('.')[2]},P,{load['pressure']:.10e}"]
    cards += ["*NODE PRINT,NSET=EVERYNODE\nU\n*END STEP\n"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.inp").write_text("\n".join(cards), "latin-1")
        subprocess.run(["ccx", "-i", "job"], cwd=folder, capture_output=True, timeout=600)
        printed = Path(folder, "job.dat").read_text()
    rows = re.findall(r"^ *(\d+) +(\S+) +(\S+) +(\S+)$", printed, re.M)
    if not rows:
        raise NotCompared("CalculiX gives no solution")
    return {int(label): np.array(vector, dtype=float) for label, *vector in rows}


def difference(path: Path, mesh: Mesh) -> float:
    if mesh.omitted:
        raise NotCompared("a solve is refused, since the structure has more than its cells")
    if len(mesh.blocks) > 1 or not mesh.blocks[0][0].startswith(("tetra", "hexahedron")):
        raise NotCompared("its cells are not all tetrahedra, or all hexahedra")
    if len(mesh.points) > MOST_NODES:
        raise NotCompared(f"it has over {MOST_NODES:,} nodes")
    lines = mesh_lines(path)
    try:
        study, ours = solve_with_plomfx(path, mesh)
    except (ValueError, fem.ConvergenceError) as error:
        print(f"not solved  {path}: {error}")
        raise NotCompared("plomfx refuses the solve, or does not converge") from None
    theirs = solve_with_calculix(lines, study)
    expected = np.array([theirs[label] for label in ours])
    return np.abs(np.array(list(ours.values())) - expected).max() / np.abs(expected).max()


def fingerprint(mesh: Mesh) -> bytes:
    """Many files share a mesh and its sets, and differ only in their analysis."""
    arrays = [mesh.points, *(x for _, x in mesh.blocks)]
    arrays += [x for sets in (mesh.regions, mesh.surfaces, mesh.node_sets) for x in sets.values()]
    return hashlib.sha256(b"".join(x.tobytes() for x in arrays)).digest()


def main(folders: list[Path]) -> None:
    warnings.filterwarnings("ignore", "The ", UserWarning)
    files = sorted(x for folder in folders for x in folder.rglob("*") if x.suffix.lower() == ".inp")
    decks = [x for x in files if x.is_file() and _HAS_SOLIDS.search(x.read_bytes())]
    read, seen, differences, reasons = 0, set(), [], Counter()
    for path in decks:
        try:
            mesh = read_mesh(path)
        except ValueError as error:
            print(f"refused     {error}")
            continue
        read += 1
        try:
            if not mesh.omitted and (identity := fingerprint(mesh)) in seen:
                raise NotCompared("an earlier file has the same mesh and sets")
            seen |= set() if mesh.omitted else {identity}
            differences.append(difference(path, mesh))
        except NotCompared as reason:
            reasons[str(reason)] += 1
            continue
        if not differences[-1] <= TOLERANCE:
            print(f"differs     {path}: by {differences[-1]:.2g}")
    for reason, count in reasons.most_common():
        print(f"{count:5} not compared: {reason}")
    print(f"Read: {read} of {len(decks)} files with solids ({read / max(len(decks), 1):.1%}).")
    if differences:
        print(
            f"Agree with CalculiX to {TOLERANCE:g}: {sum(x <= TOLERANCE for x in differences)} of "
            f"{len(differences)}. The median difference is {np.median(differences):.1e}, and the "
            f"largest {max(differences):.1e}."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    main(parser.parse_args().folders)
