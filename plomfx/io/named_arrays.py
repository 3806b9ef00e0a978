"""Files of arrays by name, for NumPy and for MATLAB."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from plomfx.io.names import listed

#: The longest name of a MATLAB variable.
_LONGEST = 63


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], append: bool = False) -> None:
    """Write a .npz file. Unlike ``np.savez``, it takes any names, and it pickles no text."""
    with zipfile.ZipFile(path, "a" if append else "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values.astype(str) if values.dtype.kind == "O" else values)


def write_matlab(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write a .mat file, with an underscore for each sign that a variable's name cannot have."""
    from scipy.io import savemat

    words = (re.sub(r"\W", "_", name, flags=re.ASCII) for name in arrays)
    names = [(word if word[:1].isalpha() else f"x{word}")[:_LONGEST] for word in words]
    if alike := [given for given, name in zip(arrays, names, strict=True) if names.count(name) > 1]:
        raise ValueError(f"MATLAB cannot tell the names {listed(alike)} apart; use .npz")
    savemat(path, dict(zip(names, arrays.values(), strict=True)), appendmat=False, oned_as="column")
