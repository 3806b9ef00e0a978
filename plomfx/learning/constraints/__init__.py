"""Learning under constraints (overview 7.3)."""
