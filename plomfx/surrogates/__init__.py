"""Cheap models of outputs given inputs, fitted to a table of runs."""

from plomfx.surrogates.chaos import PolynomialChaos
from plomfx.surrogates.contest import SURROGATES
from plomfx.surrogates.gaussian_process import GaussianProcess
from plomfx.surrogates.kernel_conditional import (
    KernelConditional,
    check_bandwidth,
    silverman_bandwidth,
)
from plomfx.surrogates.lattice import grid_means
from plomfx.surrogates.learned_law import LearnedLaw
from plomfx.surrogates.observations import (
    Observations,
    Standardizer,
    evenly_spaced,
    held_out_rows,
    shuffled_groups,
)
from plomfx.surrogates.regression import Regression
from plomfx.surrogates.selection import SEPARATE_OUTPUTS, clearly_lower
from plomfx.surrogates.smoother import Smoother
from plomfx.surrogates.spread import Spread
from plomfx.surrogates.surrogate import ErrorDraws, Surrogate
from plomfx.surrogates.tables.atoms import Classes, find_atoms
from plomfx.surrogates.tables.extrapolation import Coverage
from plomfx.surrogates.tables.features import Features, plausible_fills
from plomfx.surrogates.tables.held_out_bandwidths import held_out_bandwidths
from plomfx.surrogates.tables.law import Law, Scatter
from plomfx.surrogates.tables.learned_kernel import LearnedClasses, LearnedKernel, LearnedScatter
from plomfx.surrogates.tables.local_scale import LocalScale
from plomfx.surrogates.tables.mixture import Mixture
from plomfx.surrogates.tables.neighbours import Neighbours
from plomfx.surrogates.tables.normal_sums import NormalSums
from plomfx.surrogates.tables.output_law import OutputLaw, Values
from plomfx.surrogates.tables.process import design_numbers
from plomfx.surrogates.tables.rows import TableRows
from plomfx.surrogates.tables.surface import ManyOutputs, Surface, many_models

__all__ = [
    "SEPARATE_OUTPUTS",
    "SURROGATES",
    "Classes",
    "Coverage",
    "ErrorDraws",
    "Features",
    "GaussianProcess",
    "KernelConditional",
    "Law",
    "LearnedClasses",
    "LearnedKernel",
    "LearnedLaw",
    "LearnedScatter",
    "LocalScale",
    "ManyOutputs",
    "Mixture",
    "Neighbours",
    "NormalSums",
    "Observations",
    "OutputLaw",
    "PolynomialChaos",
    "Regression",
    "Scatter",
    "Smoother",
    "Spread",
    "Standardizer",
    "Surface",
    "Surrogate",
    "TableRows",
    "Values",
    "check_bandwidth",
    "clearly_lower",
    "design_numbers",
    "evenly_spaced",
    "find_atoms",
    "grid_means",
    "held_out_bandwidths",
    "held_out_rows",
    "many_models",
    "plausible_fills",
    "shuffled_groups",
    "silverman_bandwidth",
]
