"""Further runs to check, where the peak is not always at one spot or in one load case."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from plomfx.studies.user import schema

_MOST = 2
#: A spot counts if it has the peak in this share of the worse half of the runs.
_OFTEN = 0.1


def runs_at_other_spots(
    outputs: Mapping[str, schema.Output],
    runs: pd.DataFrame,
    places: np.ndarray,
    chosen: Sequence[int],
) -> list[int]:
    """Return the worst realization at each spot that often governs, and that none ``chosen`` has.

    Args:
        places: For each of the runs and outputs, its ``Reading.place``.
    """
    found, numbers = list[int](), runs["realization"].to_numpy()
    if not np.isin(chosen, numbers).all():
        return found
    for (name, output), own in zip(outputs.items(), places.transpose(1, 0, 2), strict=True):
        if not output.is_peak or output.quantity == "displacement":
            continue
        values = runs[name].to_numpy() * (-1 if output.rule == "min" else 1)
        is_bad, reach = values >= np.median(values), np.linalg.norm(np.ptp(own[:, :3], axis=0)) / 2
        while len(found) < _MOST:
            gaps = own[:, None] - own[np.isin(numbers, [*chosen, *found])]
            is_near = (np.linalg.norm(gaps[..., :3], axis=2) <= reach) & (gaps[..., 3] == 0)
            is_other = is_bad & ~is_near.any(axis=1)
            if is_other.sum() < _OFTEN * is_bad.sum():
                break
            found.append(int(numbers[is_other][values[is_other].argmax()]))
    return found
