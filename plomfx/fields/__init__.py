"""Elastic materials, and random fields of numbers and of positive-definite matrices.

Stiffnesses are in Kelvin notation, in the order 11 22 33 23 13 12.
"""

from plomfx.fields.correlations import Matern
from plomfx.fields.frames import Cylindrical, Rotated, Spherical
from plomfx.fields.germs import GaussianField, GaussianRealization
from plomfx.fields.kelvin import from_voigt, rotate, stress_components, to_voigt, von_mises
from plomfx.fields.materials import (
    anisotropic,
    cubic,
    isotropic,
    monoclinic,
    orthotropic,
    tetragonal,
    transversely_isotropic,
    trigonal,
)
from plomfx.fields.matrices import ElasticityField, MatrixField, MatrixRealization
from plomfx.fields.scalars import ScalarField, ScalarRealization
from plomfx.fields.symmetry import SYMMETRIES, project

__all__ = [
    "SYMMETRIES",
    "Cylindrical",
    "ElasticityField",
    "GaussianField",
    "GaussianRealization",
    "Matern",
    "MatrixField",
    "MatrixRealization",
    "Rotated",
    "ScalarField",
    "ScalarRealization",
    "Spherical",
    "anisotropic",
    "cubic",
    "from_voigt",
    "isotropic",
    "monoclinic",
    "orthotropic",
    "project",
    "rotate",
    "stress_components",
    "tetragonal",
    "to_voigt",
    "transversely_isotropic",
    "trigonal",
    "von_mises",
]
