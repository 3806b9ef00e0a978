"""Whether a part's runs deform little enough for linear elasticity."""

from collections.abc import Mapping, Sequence
from typing import Any

from plomfx.design import Propagation, Result
from plomfx.design.limiting import runs_at

#: The array in which each run of a part records its largest rotation or strain.
DISTORTION = "(distortion)"
#: Beyond this, the terms that a linear strain leaves out pass 5 % of those that it keeps.
_SMALL = 0.1


def about_distortion(
    result: Result | Propagation, designs: Sequence[Mapping[str, Any]] = ()
) -> list[str]:
    """Return a notice if some run deforms too much: any run, or one at these designs."""
    if DISTORTION not in result.arrays:
        return []
    chosen = {label for design in designs for label in runs_at(result.runs, design).index}
    pairs = zip(result.runs.index, result.arrays.each(DISTORTION), strict=False)
    sizes = [x.item() for k, x in pairs if x is not None and (k in chosen or not designs)]
    if not (count := sum(round(x, 3) > _SMALL for x in sizes)):
        return []
    runs = f" in {count:,} of {len(sizes):,} runs" * (count < len(sizes))
    return [
        f"Linear elasticity does not hold{runs}: the part's rotations or strains reach "
        f"{max(sizes):.3g}, and it needs them below about {_SMALL:g}. Check that the moduli, the "
        "loads and the lengths are in one system of units; with mm and N, steel has "
        "young = 210e3. If they are, the part needs a nonlinear analysis."
    ]
