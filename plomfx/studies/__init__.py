"""The published studies: geometry, data and wiring on top of the public names."""
