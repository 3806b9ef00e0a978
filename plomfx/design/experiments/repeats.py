"""Choosing among few designs, all of which have been tried, by repeating the close ones."""

import numpy as np

from plomfx.design.experiments.acquisition import Aim, log_improvement
from plomfx.design.experiments.region import Region, are_among
from plomfx.design.experiments.surfaces import TableSurfaces


def next_repeats(region: Region, count: int) -> np.ndarray:
    """Return the designs whose next result is most likely to change the choice, and by most.

    Until the table shows a way, they are those with the fewest rows.
    """
    rows = region.rows
    designs = rows.tried[region.space.admits(rows.tried)]
    designs = designs[are_among(designs, rows.designs[~rows.is_failed])]
    if len(designs) < 2:
        return designs[:0]
    counts = np.array([(rows.designs == x).all(axis=1).sum() for x in designs], float)
    leads, chances, scatter = np.zeros(len(designs)), np.zeros(len(designs)), 1.0
    if rows.shows_a_way:
        surfaces = TableSurfaces.fit(region, is_uneven=not rows.problem.has_only_averages)
        costs, errors, chances = Aim(surfaces, None, 0).beliefs(surfaces.parts(designs))
        best, second = np.lexsort([costs, -chances.clip(max=np.log(0.5))])[:2]
        leads, scatter = costs[best] - costs, (errors * np.sqrt(counts)).max()
        leads[best] = -abs(leads[second])
    picks = []
    for _ in range(count):
        errors = scatter / np.sqrt(counts)
        picks.append((chances + np.log(errors) + log_improvement(leads / errors)).argmax())
        counts[picks[-1]] += 1
    return designs[picks]
