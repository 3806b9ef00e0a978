"""Elastic materials and random elasticity fields, in Kelvin notation."""

from plomfx.fields.elasticity import ElasticityField, StiffnessRealization
from plomfx.fields.kelvin import stress_components, von_mises
from plomfx.fields.materials import isotropic, transversely_isotropic

__all__ = [
    "ElasticityField",
    "StiffnessRealization",
    "isotropic",
    "stress_components",
    "transversely_isotropic",
    "von_mises",
]
