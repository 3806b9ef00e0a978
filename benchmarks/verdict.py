"""How often the verdict doubts a sound model, and how often it trusts one that was spoilt."""

import sys
import warnings
from itertools import product
from unittest import mock

import numpy as np
import pandas as pd

import plomfx
from benchmarks import datasets
from benchmarks.families import FAMILIES
from plomfx.learning import Conditional, DataNotice
from plomfx.learning.checks.draws import DRAWS, CheckedArray, check_draws, traits


def smooth(count, rng):
    return datasets.smooth_response(count, rng)[0]


def uneven(count, rng):
    return datasets.smooth_response(count, rng, uneven_noise=True)[0]


def decades(count, rng):
    exponent = rng.uniform(-9, -3, count)
    return pd.DataFrame({"k": 10**exponent, "y": (exponent + 6) ** 2 + rng.normal(5, 0.1, count)})


def levels(count, rng):
    """A plan with few levels, a factor and some gaps."""
    t, load, alloy = (
        rng.integers(2, 8, count),
        rng.uniform(1, 4, count),
        rng.integers(3, size=count),
    )
    y = load * (1 + alloy) / t * rng.lognormal(0, 0.1, count)
    load[rng.random(count) < 0.05] = np.nan
    return pd.DataFrame({"t": t, "load": load, "alloy": np.array(list("abc"))[alloy], "y": y})


def mixes(count, rng):
    """Each mix has an effect of its own, and is tested at four ages."""
    a, b, own = np.repeat(rng.standard_normal((3, count // 4)), 4, axis=1)
    age = np.tile([1, 3, 7, 28], count // 4)
    y = a + np.sin(b) + 0.3 * own + np.log(age) + rng.normal(0, 0.1, len(age))
    return pd.DataFrame({"a": a, "b": b, "age": age, "y": y})


def spoilt(scale, shift=0.0):
    """Scale all quantiles about the median, and move them by ``shift`` of the 90 % interval."""
    quantile = Conditional.quantile

    def wrong(self, probability):
        own, middle = quantile(self, probability), quantile(self, 0.5)
        return (
            middle + scale * (own - middle) + shift * (quantile(self, 0.95) - quantile(self, 0.05))
        )

    return mock.patch.object(Conditional, "quantile", wrong)


def generated(seeds):
    faults = {"half as wide": (0.5,), "four times as wide": (4,), "shifted": (1, 0.4)}
    for count in 60, 200:
        trusted = []
        for seed in range(seeds):
            for i, case in enumerate([smooth, uneven, decades, levels, mixes]):
                table = case(count, np.random.default_rng(seed))
                model, inputs = plomfx.PLoM(random_state=seed).fit(table), list(table)[:-1]
                checks = {"rows": model.validate(), "predictions": model.validate(inputs)}
                for check in (each for each in checks.values() if not each.trusted):
                    print(f"  {case.__name__}, seed {seed}: {check}")
                name = list(faults)[(seed + i) % len(faults)]
                with spoilt(*faults[name]):
                    checks[name] = model.validate(inputs)
                trusted.append({name: float(check.trusted) for name, check in checks.items()})
        counts = pd.DataFrame(trusted).agg(["sum", "count"]).astype(int)
        print(f"Trusted, with {count} rows:\n{counts}", flush=True)


def drawn_curves(seeds):
    """The simulator's own draws must pass the check of whole curves, and averaged ones fail it."""
    trusted = []
    for count, (family, inputs), seed in product((30, 100), FAMILIES.values(), range(seeds)):
        rng = np.random.default_rng(seed)
        design = rng.random((count, inputs))
        curves = family(design, rng)
        exact = family(design.repeat(DRAWS, axis=0), rng).reshape(count, DRAWS, -1)
        array, row = CheckedArray("y", np.arange(curves.shape[1]), True), {"runs": count}
        blends = (exact + np.roll(exact, 1, axis=0)) / 2
        for name, drawn in {"exact": exact, "blends of two designs": blends}.items():
            found = (traits(each, curves, True) for each in (curves, drawn))
            row[name] = check_draws(array, *found, count, 1).passed
        trusted.append(row)
    counts = pd.DataFrame(trusted).groupby("runs").agg(["sum", "count"])
    print(f"Drawn curves that are trusted:\n{counts}")


def real():
    for name, table in datasets.TABLES.items():
        model = plomfx.PLoM(random_state=0).fit(datasets.real(name))
        print(f"{name}\n  rows: {model.validate()}")
        print(f"  predictions: {model.validate(table.inputs, table.outputs)}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataNotice)
    generated(int(sys.argv[1]) if sys.argv[1:] else 3)
    drawn_curves(20)
    real()
