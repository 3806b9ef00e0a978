"""Time the default paths of this checkout against another checkout, or a git revision.

Both run warm, in this environment, and in turn. A ratio above 1 means that this one is slower.
"""

import argparse
import io
import subprocess
import tarfile
from pathlib import Path

import numpy as np

from benchmarks.kept import ROOT
from benchmarks.revisions.timing import paired_times
from benchmarks.revisions.workloads import WORKLOADS


def checkout_of(other):
    """Return a folder, or else export a revision under results/, where its caches then stay."""
    if Path(other, "plomfx").is_dir():
        return Path(other).resolve()
    git = ["git", "-C", ROOT]
    found = subprocess.run([*git, "rev-parse", "--verify", other], capture_output=True, text=True)
    if found.returncode:
        raise SystemExit(f"{other} is neither a checkout of plomfx nor a revision of this one")
    commit = found.stdout
    if not (folder := ROOT / "results" / "benchmarks" / f"revision-{commit[:12]}").exists():
        archive = subprocess.check_output([*git, "archive", commit, "plomfx"])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder.resolve()


def line(work, times):
    """Give the median of the rounds' ratios, and for the CPU their range."""
    ours, theirs = np.median(times[:, :, 0], axis=0)
    cpu, wall = (times[:, 0] / times[:, 1]).T
    cells = [work, f"{ours:.3g}", f"{theirs:.3g}", f"**{np.median(cpu):.2f}**"]
    cells += [f"{cpu.min():.2f} to {cpu.max():.2f}", f"{np.median(wall):.2f}", str(len(times))]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="a checkout's folder, or a git revision")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--seconds", type=float, default=8, help="the least time for each row")
    options = parser.parse_args()
    checkouts = ROOT.resolve(), checkout_of(options.other)
    print(f"| work | CPU-s | at {options.other} | ratio | its range | on the wall | rounds |")
    print("|---" * 7 + "|")
    for name in options.only:
        print(line(WORKLOADS[name][0], paired_times(checkouts, name, options.seconds)), flush=True)


if __name__ == "__main__":
    main()
