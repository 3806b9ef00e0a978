"""The default paths of this checkout, timed against those of another."""
