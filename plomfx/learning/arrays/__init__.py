"""Learning from runs whose outputs are curves and fields, which keep their names and shapes."""
