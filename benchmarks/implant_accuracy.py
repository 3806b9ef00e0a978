"""Twenty seeds of each method on the 1 × 100 × 100 mesh, judged by the brute-force map."""

import argparse
import dataclasses

import numpy as np
import pandas as pd

import plomfx
from benchmarks.implant_map import SIMULATOR, true_map
from plomfx.studies.implant import implant_problem
from plomfx.studies.implant.study import PAPER_EXPLORES

VON_MISES_LIMIT = 18.0
NAMES = {"sequential": "plomfx", "plom": "on the learned set", "paper": "the paper's method"}


def active_shear_limit(truth):
    """Lower the paper's limit in steps of 0.1 GPa until it cuts off the unconstrained optimum."""
    shear = truth.optimum(np.inf, VON_MISES_LIMIT)[1][1]
    return min(5.0, np.floor(10 * shear) / 10)


def judge(result, truth, limit):
    true = truth(result.design["a"], result.design["b"])
    estimates = [result.objective, *result.constraints]
    regret = true[0] / truth.optimum(limit, VON_MISES_LIMIT)[1][0] - 1
    feasible = bool(true[1] <= limit and true[2] <= VON_MISES_LIMIT)
    record = {
        **result.design,
        "solves": len(result.runs),
        "called feasible": result.feasible is True,
        "truly feasible": feasible,
        "regret %": 100 * regret,
        "right": result.feasible is True and feasible and abs(regret) <= 0.03,
        "error of objective %": 100 * abs(result.objective.value / true[0] - 1),
        "half-width %": max(100 * (x.high - x.low) / 2 / x.value for x in estimates),
    }
    for name, x, value in zip(result.problem.outputs, estimates, true, strict=True):
        record[f"covers {name}"] = bool(x.low <= value <= x.high)
    return record


def summary(table):
    """Return one method's column of the table in docs/validation.md."""
    covers, widths = table.filter(like="covers").sum(), table["half-width %"]
    return {
        "Truly feasible": table["truly feasible"].sum(),
        "Called feasible": table["called feasible"].sum(),
        "Called feasible wrongly": (table["called feasible"] & ~table["truly feasible"]).sum(),
        "Called feasible rightly, and within 3 % of the optimum": table["right"].sum(),
        "Intervals that cover: normal, shear, von Mises": ", ".join(map(str, covers)),
        "Regret: median, largest": "{:.1f} %, {:.1f} %".format(
            *table["regret %"].quantile([0.5, 1])
        ),
        "Median error of the reported objective": f"{table['error of objective %'].median():.1f} %",
        "Widest interval: median, largest": f"± {widths.median():.1f} %, ± {widths.max():.1f} %",
        "Median solves": f"{table['solves'].median():.0f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--shear-limit", type=float)
    parser.add_argument("--methods", nargs="+", choices=NAMES, default=list(NAMES))
    options = parser.parse_args()
    truth = true_map()
    limit = options.shear_limit or active_shear_limit(truth)
    for shear_limit in (np.inf, limit):
        design, values = truth.optimum(shear_limit, VON_MISES_LIMIT)
        print(f"Shear limit {shear_limit}: optimum {np.round(design, 4)}, {values.round(3)}")
    tables = {}
    for method in options.methods:
        is_paper = method == "paper"
        simulate = dataclasses.replace(SIMULATOR, random_angle=is_paper)
        records = []
        for seed in range(options.seeds):
            result = plomfx.optimize(
                implant_problem(limit, VON_MISES_LIMIT),
                simulate,
                random_state=seed,
                method=method,
                explore=PAPER_EXPLORES if is_paper else None,
                progress=False,
            )
            records.append(judge(result, truth, limit))
        tables[method] = pd.DataFrame(records)
        print(f"\n{method}\n{tables[method].round(4).to_string()}", flush=True)
    print(f"\nLargest standard error of the map: {truth.errors.max():.2%}\n")
    print(f"| of {options.seeds} seeds | {' | '.join(NAMES[x] for x in tables)} |")
    print("|---" * (1 + len(tables)) + "|")
    for name, cells in pd.DataFrame({x: summary(y) for x, y in tables.items()}).iterrows():
        print(f"| {name} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
