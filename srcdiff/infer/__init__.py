"""The types and shapes of the results of library functions."""
