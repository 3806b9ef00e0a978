"""A coil spring, in mm, N, MPa and g."""

import math


def simulate(inputs, rng):
    """``inputs`` has the variables and the random inputs. Take other randomness from ``rng``."""
    wire = inputs["wire"] * rng.normal(1, 0.005)
    diameter, coils, force = inputs["diameter"], inputs["coils"], inputs["force"]
    index = diameter / wire
    curvature = (4 * index + 2) / (4 * index - 3)
    return {
        "mass": 7.85e-3 * math.pi**2 / 4 * wire**2 * diameter * (coils + 2),
        "stress": curvature * 8 * force * diameter / (math.pi * wire**3),
        "deflection": 8 * force * diameter**3 * coils / (inputs["modulus"] * wire**4),
    }
