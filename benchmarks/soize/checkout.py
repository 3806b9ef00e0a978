"""A benchmark's data, stated inputs and results, read from a checkout of Soize's repository."""

import itertools
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy.io import loadmat

REPOSITORY = "ChristianSoize/PLoM_Python_V1_2024"
NUMBER = r"[-+]?\d+\.?\d*(?:e[-+]\d+)?"
#: The columns that each benchmark declares positive, and so learns as logarithms.
POSITIVE = {2: ["q3", "w3"], 4: ["w1", "w2"], 7: ["w1", "w2"]}


@dataclass(frozen=True)
class Benchmark:
    number: int
    folder: Path

    @classmethod
    def find(cls, number):
        checkout = os.environ.get("PLOMFX_SOIZE")
        pattern = f"Benchmark{number}_*/Results/listing.txt"
        for listing in Path(checkout).expanduser().glob(pattern) if checkout else []:
            return cls(number, listing.parents[1])
        problem = f"{checkout} has no Benchmark{number}_*" if checkout else "it is not set"
        raise SystemExit(
            f"PLOMFX_SOIZE must name a checkout of {REPOSITORY} from GitHub, but {problem}. "
            "His code and data are under the GPL, and are not part of plomfx."
        )

    @cached_property
    def listing(self):
        """Its text, with single spaces."""
        text = (self.folder / "Results" / "listing.txt").read_text(errors="replace")
        return re.sub(" +", " ", text)

    def listed(self, name):
        """Return every value that the listing prints as ``name = value``, in order."""
        found = re.findall(rf"(?<!\w){re.escape(name)}[ =]*= *({NUMBER})", self.listing)
        if not found:
            raise ValueError(f"the listing of benchmark {self.number} has no {name!r}")
        return [float(x) for x in found]

    def last(self, name):
        return self.listed(name)[-1]

    def table(self, heading):
        """Return the lines of numbers that first follow a line with this heading, as lists."""
        lines = filter(None, map(str.split, self.listing.split(heading)[1].splitlines()[1:]))
        blocks = itertools.groupby(lines, lambda line: all(re.fullmatch(NUMBER, x) for x in line))
        return next([list(map(float, x)) for x in block] for is_table, block in blocks if is_table)

    def matrices(self, stem):
        """Return the arrays of one of its MATLAB files by name, with a row for each sample."""
        path = self.folder / f"{stem}.mat"
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                return {name: x[()] for name, x in file.items()}
        return {name: x.T for name, x in loadmat(path).items() if not name.startswith("__")}

    def frame(self, values):
        """Name the columns q1, q2, ..., w1, ... as he numbers them, and take his logarithms."""
        names = [f"{x}{k + 1}" for x in "qw" for k in range(int(self.listed(f"n_{x}")[0]))]
        frame, positive = pd.DataFrame(values, columns=names), POSITIVE.get(self.number, [])
        frame[positive] = np.log(frame[positive])
        return frame

    @cached_property
    def data(self):
        """The training set as it enters his scaling."""
        arrays = self.matrices("FileMatRxxData")
        if "MatRqq_data" in arrays:
            return self.frame(np.hstack([arrays["MatRqq_data"], arrays["MatRww_data"]]))
        if "MatRxx_data" in arrays:
            return self.frame(arrays["MatRxx_data"])
        return self.frame(_both_directions(arrays["MatRxx_temp_DATA"][:1000]))

    def settings(self):
        """Return the parameters of ``plomfx.PLoM`` that the benchmark's stated inputs amount to."""
        return {
            "method": "paper",
            "scaling": "range" if self.last("ind_scaling") else "none",
            "pca_tolerance": self.last("error_PCA"),
            "jump": self.last("comp_ref"),
            "damping": self.last("f0_ref"),
            "burn_in": int(self.last("M0transient")),
            "random_state": 0,
        }


def _both_directions(records):
    """Benchmark 2 uses each record twice: as it is, and with its states swapped and mirrored."""
    before, after, others = records[:, 1:4], records[:, 5:8], records[:, 9:11]
    duration, mirror = np.log(records[:, [4]] - records[:, [0]]), [-1, -1, 1]
    forward = np.hstack([after, duration, others, before])
    return np.vstack([forward, np.hstack([before * mirror, duration, -others, after * mirror])])
