import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("plomfx", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("plomfx")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
