"""The overview's figures 9 to 11 and its table 2, from a study's own results."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from plomfx.estimate import CONFIDENCE, Estimate, estimate_mean
from plomfx.fields import kelvin
from plomfx.report import Picture, Section
from plomfx.report.plots import LEARNED, LIMIT, REAL, panels
from plomfx.studies.plate.learning import LearnedPlates, square_deviation
from plomfx.studies.plate.model import CASES, PUBLISHED, Plate
from plomfx.studies.specimens import ENTRIES
from plomfx.surrogates import silverman_bandwidth

_BINS, _RESAMPLES = 1000, 200


def published_figures(result: LearnedPlates, plate: Plate) -> list[Section]:
    """The paper's own values stand beside ours if the lengths and the targets are a case of its."""
    paper, given = None, result.targets
    for case, (lengths, targets) in CASES.items():
        if np.allclose(
            np.hstack([lengths, targets.mean.ravel(), targets.dispersion]),
            np.hstack([np.resize(plate.correlation_lengths, 3), *given.mean, given.dispersion]),
        ):
            paper = PUBLISHED[case]
    return [_convergence(result.convergence), _fluctuations(result, paper), _residual(result)]


def _convergence(history: pd.DataFrame) -> Section:
    figure, (panel,) = panels(1, 3.4)
    errors = history["error"]
    for _, solve in errors.groupby(history["corrections"]):
        panel.plot(solve, color="0.6", linewidth=1)
    for rows, points in errors.groupby(history["rows"]):
        panel.plot(points, "o", markersize=2 + rows**0.2, label=f"{rows:,}")
    for i in np.flatnonzero(np.diff(history["corrections"])):
        panel.axvline(i + 1.5, color=REAL, linestyle=":", linewidth=1)
    panel.set(xlabel="iteration i", ylabel="err(i)", yscale="log")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(title="learned rows", loc="outside right upper")
    caption = (
        "The error of the iteration on the Lagrange multipliers, as in the overview's figure 9. At "
        "each dotted line the targets are corrected for dropped fields and for fresh solves."
    )
    text = (
        "err(i) is the root sum square of the relative errors of the mean and of the squared "
        f"dispersion, each over its first value. It falls from {errors.iloc[0]:.2f} to "
        f"{errors.iloc[-1]:.2g}. The paper repeats the whole iteration with 1,000 to 10,000 "
        "learned rows; here the rows grow as it converges."
    )
    return Section("Convergence", [Picture.of(figure, caption), text])


def _fluctuations(result: LearnedPlates, paper: tuple[float, ...] | None) -> Section:
    figure, (panel,) = panels(1, 3.4)
    sets = {"the runs": (result.runs, REAL, 1), "posterior": (result.learned, LEARNED, 2.5)}
    modes, ends = [], []
    for name, (table, colour, width) in sets.items():
        stiffness = table[ENTRIES].to_numpy()
        squares = square_deviation(stiffness, stiffness.mean(axis=0))
        x, densities = _densities(squares)
        panel.plot(x, densities[0], color=colour, linewidth=width, label=name)
        peaks = np.sqrt(x[densities.argmax(axis=1)].clip(0))
        modes.append(Estimate(peaks[0], *np.quantile(peaks, 0.5 + np.r_[-0.5, 0.5] * CONFIDENCE)))
        ends.append(np.quantile(squares, 0.7 if table is result.runs else 0.999))
    target = result.targets.dispersion
    panel.axvline(target**2, color=LIMIT, linestyle="--", label="target mean")
    mean = kelvin.unpack(result.runs[ENTRIES].mean().to_numpy())
    norms = [f"{np.linalg.norm(x):.1f}" for x in (mean, result.mean, result.targets.mean)]
    rows = {
        "‖mean‖ of the runs, GPa": (norms[0], ""),
        "‖mean‖ of the posterior, GPa": (norms[1], norms[2]),
        "most likely √Δ₂ of the runs": (f"{modes[0]:.3f}", ""),
        "most likely √Δ₂ of the posterior": (f"{modes[1]:.3f}", ""),
        "E{R²}": (f"{result.square_residual:.3f}", "1"),
    }
    table = pd.DataFrame(rows, ["this study", "target"]).T
    if paper:
        table.insert(1, "paper", [f"{x:g}" for x in paper])
        for mode, (name, (_, colour, _)) in zip(paper[2:4], sets.items(), strict=True):
            panel.axvline(mode**2, color=colour, linestyle=":", label=f"paper's mode, {name}")
            ends.append(1.1 * mode**2)
    panel.set(xlabel="Δ₂", ylabel="density", xlim=(0, max(ends)), ylim=0)
    panel.legend()
    caption = "The density of Δ₂ = ‖C − mean‖² / ‖mean‖², as in the overview's figure 10."
    text = (
        "The dispersion is the root mean square of √Δ₂, and that is what has the target "
        f"{target:g}. The overview's table 2 gives the most likely √Δ₂ instead, which depends much "
        "on how the density is smoothed: here by a Gaussian kernel of Silverman's width."
    )
    return Section("The scatter", [Picture.of(figure, caption), text, table])


def _residual(result: LearnedPlates) -> Section:
    figure, (panel,) = panels(1, 3.4)
    prior, posterior = result.prior_residuals, result.learned["residual"].to_numpy()
    curves = {"unconstrained": (prior, REAL, 1), "posterior": (posterior, LEARNED, 2.5)}
    for name, (values, colour, width) in curves.items():
        x, densities = _densities(values)
        panel.plot(x, densities[0], color=colour, linewidth=width, label=name)
    end = max(np.quantile(prior, 0.999), np.quantile(posterior, 0.999))
    panel.set(xlabel="R", ylabel="density", xlim=(0, 1.1 * end), ylim=0)
    panel.legend()
    caption = "The density of the normalized residual R, as in the overview's figure 11."
    text = (
        f"The mean of R is {estimate_mean(posterior):.3f} for the posterior, and "
        f"{estimate_mean(prior):.3f} for unconstrained learned samples. The runs themselves solve "
        "their equations, so they have no residual to draw."
    )
    return Section("The residual", [Picture.of(figure, caption), text])


def _densities(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid, and on it the kernel density of some values and then of their resamples."""
    width = silverman_bandwidth(len(values), 1) * values.std()
    ends = values.min() - 4 * width, values.max() + 4 * width
    counts, edges = np.histogram(values, _BINS, ends)
    copies = np.random.default_rng(0).multinomial(len(values), counts / len(values), _RESAMPLES)
    spacing = edges[1] - edges[0]
    smooth = ndimage.gaussian_filter1d(np.vstack([counts, copies]) / len(values), width / spacing)
    return edges[1:] - spacing / 2, smooth / spacing
