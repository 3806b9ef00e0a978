"""Which inputs matter: their shares of each output's variance, from the runs that exist."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from plomfx.learning import UNEXPLAINED, variance_shares
from plomfx.report.page import Picture, Section
from plomfx.report.plots import label, panels
from plomfx.report.scatter import varying

HEADING = "Which inputs matter"
#: The time grows with the runs, the outputs and the square of the inputs.
_MOST_RUNS, _MOST_OUTPUTS, _MOST_INPUTS = 400, 6, 20
#: The fewest runs that tell anything, and how many more each input needs.
_LEAST_RUNS, _RUNS_PER_INPUT = 15, 5
#: With fewer runs, the intervals miss more often than they should.
_ENOUGH_RUNS = 50


def influence_sections(
    runs: pd.DataFrame,
    inputs: Sequence[str],
    outputs: Sequence[str],
    rest: str,
    seed: int,
    label: str = "",
) -> list[Section]:
    """Return the Shapley effects of the inputs, or nothing where there is nothing to share.

    Args:
        runs: Runs that succeeded.
        rest: What else is random, such as "random material", or "" if nothing is.
        label: A sentence on which runs they are.
    """
    inputs = [name for name in inputs if name in runs and runs[name].nunique() > 1]
    outputs = varying(runs, [name for name in outputs if name not in inputs])[:_MOST_OUTPUTS]
    if not outputs or not inputs or len(inputs) + bool(rest) < 2:
        return []
    if len(inputs) > _MOST_INPUTS:
        advice = "plomfx sensitivity can rank them from runs.csv."
        return [Section(HEADING, [f"There are more than {_MOST_INPUTS} inputs. {advice}"])]
    whole = runs[np.isfinite(runs[outputs].astype(float)).all(axis=1)].dropna(subset=inputs)
    if len(whole) < (least := _LEAST_RUNS + _RUNS_PER_INPUT * len(inputs)):
        return [Section(HEADING, [f"{len(whole)} runs are too few to tell. It takes {least}."])]
    rng = np.random.default_rng(seed)
    used = whole.iloc[np.sort(rng.permutation(len(whole))[:_MOST_RUNS])]
    shares = variance_shares(used, inputs, outputs, rng)
    shares = shares.rename(index={UNEXPLAINED: rest or "not resolved"}, level="input")
    count = f"{len(used)} of the {len(whole):,}" if len(used) < len(whole) else len(used)
    caption = (
        f"Each input's share of an output's variance, with its 95 % interval, from {count} runs. "
        "They are Shapley effects: they sum to 100 %, and inputs that act or vary together split "
        "what they share. The last bar is what a fit to the named inputs leaves, so "
        + ("it includes that fit's error." if rest else "it is that fit's error.")
    )
    if len(used) < _ENOUGH_RUNS:
        label += f" With only {len(used)} runs, these shares and their intervals are rough."
    if shares.attrs["notices"]:
        caption += " So an input may owe its share to another one that it is correlated with."
    findings = " ".join([label, *(_finding(name, shares.loc[name]) for name in outputs)]).strip()
    return [Section(HEADING, [findings, Picture.of(_bars(shares), caption), _table(shares)])]


def _finding(output: str, shares: pd.DataFrame) -> str:
    """Name the leading source, or those that the intervals do not tell apart."""
    ranked = shares.sort_values("shapley", ascending=False)
    leaders = ranked.index[ranked["shapley_high"] >= ranked["shapley_low"].iloc[0]]
    if len(leaders) == 1:
        return f"For {output}, {leaders[0]} matters most."
    if len(leaders) == len(ranked):
        return f"For {output}, these runs do not tell which matters most."
    return f"For {output}, {', '.join(leaders[:-1])} and {leaders[-1]} lead, in no certain order."


def _table(shares: pd.DataFrame) -> pd.DataFrame:
    percents = 100 * shares[["shapley", "shapley_low", "shapley_high"]]
    cells = percents.apply(lambda x: "{:.0f} [{:.0f}, {:.0f}] %".format(*x), axis=1)
    return pd.DataFrame({name: cells[name] for name in shares.index.unique("output")})


def _bars(shares: pd.DataFrame) -> Figure:
    names = shares.index.unique("output")
    figure, axes = panels(len(names), 1 + 0.28 * len(shares) / len(names))
    for panel, name in zip(axes, names, strict=True):
        rows = shares.loc[name]
        share, places = rows["shapley"], range(len(rows))
        errors = [share - rows["shapley_low"], rows["shapley_high"] - share]
        colours = ["#4c78a8"] * (len(rows) - 1) + ["#aab2bf"]
        panel.barh(places, share, 0.65, xerr=errors, color=colours, error_kw={"linewidth": 0.9})
        panel.set_yticks(places, [*map(label, rows.index)])
        panel.set(title=label(name), xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
        panel.set_xticks([0, 0.5, 1])
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    return figure
