"""Random programs, and the comparison of every way to differentiate them."""
