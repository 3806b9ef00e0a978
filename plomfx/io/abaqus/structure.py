"""How a solve on the cells alone would differ from the analysis that the file describes."""

from collections.abc import Iterator

import numpy as np

from plomfx.io.abaqus.cards import Card
from plomfx.io.abaqus.keywords import CHANGING_THE_STRUCTURE, NOTICED, SECTIONS
from plomfx.io.abaqus.model import Group, Model
from plomfx.io.abaqus.scope import NO_NUMBERS, Scope
from plomfx.io.cells import distinct_cells
from plomfx.io.mesh import LOCKING

#: The types that gmsh gives to the members of its physical surfaces and curves.
_MARKERS = ("CPS", "M3D9", "T3D")


def differences(scopes: list[Scope], model: Model) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return a mesh's ``omitted`` and its ``notices``."""
    firsts: dict[str, Card] = {}
    for card in (card for scope in scopes for card in scope.cards):
        firsts.setdefault(card.keyword, card)
    omitted = [str(card) for card in firsts.values() if card.keyword in CHANGING_THE_STRUCTURE]
    notices = [
        f"The {card} is left out: {NOTICED[card.keyword]}."
        for card in firsts.values()
        if card.keyword in NOTICED
    ]
    # The last entry stands for a node that is not there.
    on_cells = np.zeros(len(model.nodes) + 1, dtype=bool)
    for group in model.cell_groups:
        on_cells[group.nodes] = True
    has_section = _with_sections(scopes, model)
    for group in model.groups[len(model.cell_groups) :]:
        kind, what = group.type, f"{group.type.name} elements at {group.card.where}"
        if kind.name.startswith("DCOUP"):
            continue
        if not kind.dimension or has_section[group.rows].any() or not on_cells[group.nodes].all():
            omitted.append(what)
        elif not kind.name.startswith(_MARKERS):
            notices.append(f"The {what} have no section, so they only mark places on the solid.")
    omitted += _joining_couplings(scopes, model, on_cells)
    omitted += (each for group in model.cell_groups for each in _overlaid(group, model))
    solids = {x.type: None for scope in scopes for x in scope.elements if x.type.dimension == 3}
    for kind in solids:
        if kind.name.startswith("F"):
            omitted.append(f"fluid elements of type {kind.name}")
        elif not kind.is_plain:
            notices.append(_formulation_notice(kind.name, kind.nodes, kind.nodes == kind.corners))
    return tuple(omitted), tuple(notices)


def _formulation_notice(name: str, nodes: int | None, is_linear: bool) -> str:
    effect = (
        f"{LOCKING}, so displacements and stresses can be far too small. A study file without "
        "order = 1 solves them as quadratic cells, and in Python plomfx.fem.mesh_of_order does."
        if is_linear
        else "These can be stiffer, above all on a coarse mesh."
    )
    return f"The file's {name} elements are solved as plain, fully integrated C3D{nodes}. {effect}"


def _with_sections(scopes: list[Scope], model: Model) -> np.ndarray:
    """Return whether each element has a section. Any may, if a section's set is not known."""
    has_section = np.zeros(len(model.elements), dtype=bool)
    for scope in scopes if len(model.elements) > model.cell_count else ():
        for card in (card for card in scope.cards if card.keyword in SECTIONS):
            name = next((x for key, x in card.options.items() if "ELSET".startswith(key)), "")
            if found := scope.find_set("ELSET", name):
                rows = model.elements.get_indexer(found.members())
                has_section[rows[rows >= 0]] = True
            else:
                has_section[:] = True
    return has_section


def _joining_couplings(scopes: list[Scope], model: Model, on_cells: np.ndarray) -> Iterator[str]:
    """A distributing coupling stiffens nothing while its reference node is joined to no more."""
    references = [x.nodes.ravel() for x in model.groups if x.type.name.startswith("DCOUP")]
    for scope in scopes:
        for card in (card for card in scope.cards if card.keyword == "COUPLING"):
            names = [x for key, x in card.options.items() if "REFNODE".startswith(key)]
            with card.named_in_errors():
                references.append(model.nodes.get_indexer(scope.resolve("NSET", names)))
    nodes, counts = np.unique(np.concatenate([NO_NUMBERS, *references]), return_counts=True)
    if len(joined := nodes[(nodes >= 0) & (on_cells[nodes] | (counts > 1))]):
        yield f"a coupling that joins parts through node {model.label(model.nodes[joined[0]])}"


def _overlaid(group: Group, model: Model) -> Iterator[str]:
    """Name two cells with the same corners, which the solvers would both count."""
    numbers = distinct_cells(group.nodes[:, : group.type.corners])[1]
    # The cells up to the first copy are numbered by their rows.
    for copy in np.flatnonzero(numbers != np.arange(len(numbers)))[:1]:
        first, second = (model.label(model.elements[group.rows[x]]) for x in (numbers[copy], copy))
        yield f"elements that lie on each other, such as {first} and {second}"
