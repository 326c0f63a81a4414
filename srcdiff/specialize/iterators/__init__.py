"""Python's iterators, as loops that are unrolled, run by index, or left to Python."""
