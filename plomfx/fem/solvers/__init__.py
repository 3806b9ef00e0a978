"""The solvers of a physics' linear systems."""
