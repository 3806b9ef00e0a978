"""Each headline speed, beside its baseline in the same run."""
