"""Benchmarks and long validations. Run one with ``python3 run.py python -m benchmarks.NAME``."""
