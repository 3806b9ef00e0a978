"""Soize's nine PLoM benchmarks, run from his data and set against his listings."""
