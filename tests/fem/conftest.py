import pytest


@pytest.fixture
def no_room_for_a_factor(monkeypatch):
    """Leave the iterative solvers no way out, so that a test is sure to be about them."""
    monkeypatch.setattr("plomfx.fem.solvers.choice.total_memory", lambda: 1e3)
