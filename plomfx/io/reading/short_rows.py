"""Rows with fewer cells than the table has columns."""

import numpy as np

from plomfx.io.names import listed
from plomfx.io.reading.cells import Row, is_number
from plomfx.io.reading.header import rough
from plomfx.io.reading.shape import Shape, filled, padded


def completed(
    body: list[Row], shape: Shape, names: list[str], notes: list[str]
) -> list[tuple[str, ...]]:
    """Return each row with a cell for each column, or refuse one that may have lost a cell.

    A row may lack numbers at its end only in a file that leaves out all empty last cells.
    """
    uneven = [row for row in body if len(row[1]) != shape.width]
    if not uneven:
        return [cells for _, cells in body]
    named = max(k for k in range(shape.width) if names[k] or k in shape.numeric or not k) + 1
    short = [row for row in uneven if len(row[1]) < named]
    is_habit = len(short) > 1 and all(cells[-1].strip() for _, cells in body)
    ranges = _ranges(body, shape) if is_habit else {}
    for line, cells in uneven:
        fault = f"row {line} has {len(cells)} cells, but the table has {shape.width} columns"
        if filled(cells[shape.width :]):
            raise ValueError(f"{fault}; put a cell that holds the separator in quotes")
        lacks_numbers = len(cells) <= max(shape.numeric, default=0) and shape.split(cells)[0]
        if (shape.is_spaced and len(cells) < named) or (
            lacks_numbers and (not is_habit or _is_shifted(cells, ranges))
        ):
            raise ValueError(f"{fault}, and any may be the empty one; write n/a in its place")
    if short:
        lines = listed([line for line, _ in short])
        notes.append(f"The last cells of rows that are too short count as empty: {lines}.")
    return [padded(cells, shape.width) for _, cells in body]


def _ranges(body: list[Row], shape: Shape) -> dict[int, tuple[float, float]]:
    """Return the least and the greatest number of each column, in some of the whole rows."""
    whole = [cells for _, cells in body if len(cells) > max(shape.numeric, default=0)]
    whole = whole[:: max(1, len(whole) // 200)]
    columns = {k: [rough(row[k]) for row in whole if is_number(row[k])] for k in shape.numeric}
    return {k: (min(values), max(values)) for k, values in columns.items() if values}


def _is_shifted(cells: tuple[str, ...], ranges: dict[int, tuple[float, float]]) -> bool:
    """Whether a row's last number lies far from its own column, and nearer to a later one."""
    own, value = len(cells) - 1, rough(cells[-1])
    if own not in ranges:
        return False
    distances = {k: abs(value - np.clip(value, *ends)) for k, ends in ranges.items() if k >= own}
    return bool(distances[own] > max(np.ptp(ranges[own]), min(distances.values())))
