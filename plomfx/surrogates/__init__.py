"""Cheap models of outputs given inputs, fitted to a table of runs."""
