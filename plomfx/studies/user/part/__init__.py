"""The built-in model of a study file: linear elasticity of a user's part.

It needs DOLFINx, but for the plan of its ``maps``.
"""
