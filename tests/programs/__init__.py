"""Whole programs, written with no regard to the compiler. Each has `loss` and `inputs(rng)`."""
