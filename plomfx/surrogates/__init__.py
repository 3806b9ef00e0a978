"""Cheap models of outputs given inputs, fitted to a table of runs."""

from plomfx.surrogates.chaos import PolynomialChaos
from plomfx.surrogates.contest import SURROGATES
from plomfx.surrogates.gaussian_process import GaussianProcess
from plomfx.surrogates.kernel_conditional import KernelConditional, silverman_bandwidth
from plomfx.surrogates.lattice import grid_means
from plomfx.surrogates.observations import (
    Observations,
    Standardizer,
    evenly_spaced,
    held_out_rows,
    shuffled_groups,
)
from plomfx.surrogates.regression import Regression
from plomfx.surrogates.selection import SEPARATE_OUTPUTS
from plomfx.surrogates.smoother import Smoother
from plomfx.surrogates.spread import Spread
from plomfx.surrogates.surrogate import ErrorDraws, Surrogate
from plomfx.surrogates.tables.extrapolation import Coverage
from plomfx.surrogates.tables.features import Features, plausible_fills
from plomfx.surrogates.tables.law import Law
from plomfx.surrogates.tables.output_law import KERNEL_METHOD, OutputLaw, Values
from plomfx.surrogates.tables.process import design_numbers
from plomfx.surrogates.tables.rows import TableRows
from plomfx.surrogates.tables.surface import Surface

__all__ = [
    "KERNEL_METHOD",
    "SEPARATE_OUTPUTS",
    "SURROGATES",
    "Coverage",
    "ErrorDraws",
    "Features",
    "GaussianProcess",
    "KernelConditional",
    "Law",
    "Observations",
    "OutputLaw",
    "PolynomialChaos",
    "Regression",
    "Smoother",
    "Spread",
    "Standardizer",
    "Surface",
    "Surrogate",
    "TableRows",
    "Values",
    "design_numbers",
    "evenly_spaced",
    "grid_means",
    "held_out_rows",
    "plausible_fills",
    "shuffled_groups",
    "silverman_bandwidth",
]
