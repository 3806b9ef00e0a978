"""The planners, which decide the runs of a search."""
