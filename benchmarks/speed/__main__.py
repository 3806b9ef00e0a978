"""Measure every row, or some, and rewrite the table and the plot of docs/benchmarks.md."""

import argparse
import json
from pathlib import Path

import numba
import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.speed import cores, learning, sampler, solves
from benchmarks.speed.rows import Row

ROOT = Path(__file__).parents[2]
PARTS = [
    solves.implant,
    solves.plate,
    solves.tetrahedra,
    sampler.sampler,
    learning.learning,
    learning.grid,
    cores.cores,
]
START, END = "<!-- speed table -->\n", "<!-- end of speed table -->"


def digits(seconds):
    return np.format_float_positional(seconds, 3, fractional=False, trim="-")


def write_table(rows):
    lines = [
        "| work | plomfx | baseline | its time | ratio | target |",
        "|---|---|---|---|---|---|",
    ]
    for x in rows:
        ratio = f"{x.ratio:,.{int(x.ratio < 10)}f}"
        lines.append(
            f"| {x.work} | {digits(x.ours)} | {x.baseline} | {digits(x.theirs)} | **{ratio}** | "
            f"{x.target:g} |"
        )
    page = ROOT / "docs" / "benchmarks.md"
    before, _, rest = page.read_text().partition(START)
    page.write_text(before + START + "\n" + "\n".join(lines) + "\n\n" + rest[rest.index(END) :])


def draw(rows):
    figure = Figure(figsize=(8.5, 0.8 + 0.3 * len(rows)), layout="constrained")
    panel, names = figure.subplots(), [x.work for x in rows]
    panel.barh(names, [x.ratio - 1 for x in rows], left=1, color="#e8892b", label="measured")
    panel.plot([x.target for x in rows], names, "k|", ms=13, label="target")
    panel.set(xscale="log", xlabel="times faster than the baseline")
    panel.invert_yaxis()
    panel.legend()
    figure.savefig(ROOT / "docs" / "pictures" / "speed.png", dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[part.__name__ for part in PARTS])
    only, folder, rows = parser.parse_args().only, ROOT / "results" / "benchmarks" / "speed", []
    folder.mkdir(parents=True, exist_ok=True)
    numba.set_num_threads(1)
    for part in PARTS:
        path = folder / f"{part.__name__}.json"
        if not only or part.__name__ in only:
            with threadpool_limits(1, "blas"):
                measured = list(part())
            print(
                *(
                    f"{x.work}: {x.ours:.3g} against {x.theirs:.3g}, {x.ratio:.1f} ×"
                    for x in measured
                ),
                sep="\n",
            )
            path.write_text(json.dumps([vars(x) for x in measured]))
        rows += [Row(**x) for x in json.loads(path.read_text())] if path.exists() else []
    write_table(rows)
    draw(rows)


if __name__ == "__main__":
    main()
