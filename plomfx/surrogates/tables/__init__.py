"""The law of outputs given inputs, from a table of experiments."""
