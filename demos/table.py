"""Learn from your own table, check the model, and predict.

    python demos/table.py [TABLE INPUT ...]

With no arguments it uses welds.csv, 200 synthetic runs of a spot weld.
"""

import sys
from pathlib import Path

import plomfx
from plomfx.io import read_table
from plomfx.report import write_learning_report

EXAMPLE = Path(__file__).with_name("welds.csv")


def main(path=EXAMPLE, *inputs, folder="results/table"):
    inputs = list(inputs or ["current", "time", "force"])
    data = read_table(path).numbers
    model = plomfx.PLoM(random_state=0).fit(data)

    given = model.given(data[inputs].quantile([0.25, 0.5, 0.75]))
    print(f"Mean:\n{given.mean()}\nFive times in a hundred it is below:\n{given.quantile(0.05)}")
    indices = model.sensitivity(inputs)
    print(indices.round(2))

    Path(folder).mkdir(parents=True, exist_ok=True)
    check = write_learning_report(
        model, Path(folder, "report.html"), inputs=inputs, indices=indices
    )
    print(check)
    return check, indices


if __name__ == "__main__":
    main(*sys.argv[1:])
