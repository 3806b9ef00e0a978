"""Identifying the random interphase of a nanocomposite (overview 6.2)."""

from plomfx.studies.interphase.measurements import read_measurements, synthetic_measurements
from plomfx.studies.interphase.model import Nanocomposite
from plomfx.studies.interphase.study import run_study

__all__ = ["Nanocomposite", "read_measurements", "run_study", "synthetic_measurements"]
