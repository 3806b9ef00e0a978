"""Whether a fitted model can be trusted."""
