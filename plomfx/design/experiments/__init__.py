"""A table of experiments: its best design, and the experiments to make next."""
