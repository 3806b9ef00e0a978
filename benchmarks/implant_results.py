"""The rows of the results in docs/implant.md: the command itself, each time in a new folder."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

OPTIONS = {
    "default": [],
    "plom": ["--method", "plom"],
    "large": ["--budget", "1800"],
    "quick": ["--quick"],
}
VERDICTS = {True: "feasible", False: "infeasible", None: "not established"}


def row(options):
    with tempfile.TemporaryDirectory() as folder:
        before = os.times()
        command = [sys.executable, "-m", "plomfx", "implant", *options, "-o", folder]
        subprocess.run(command, stdout=sys.stderr, check=True)
        *_, user, system, wall = np.subtract(os.times(), before)
        result = json.loads(Path(folder, "result.json").read_text())
    cells = [
        f"`{' '.join(options)}`" if options else "default",
        str(result["solves"]),
        *(f"{x:.3f}" for x in result["design"].values()),
        *(
            "{value:.2f} [{low:.2f}, {high:.2f}]".format(**x)
            for x in [result["objective"], *result["constraints"]]
        ),
        VERDICTS[result["feasible"]],
        f"{user + system:.0f}, {wall:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=OPTIONS, default=list(OPTIONS))
    print(*[row(OPTIONS[name]) for name in parser.parse_args().only], sep="\n")
