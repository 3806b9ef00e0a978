"""The law of some columns of a table, at given values of others."""
