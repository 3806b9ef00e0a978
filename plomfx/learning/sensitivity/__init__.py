"""Each input's share of an output's variance, whether or not the inputs are independent."""
