"""Functions defined in terms of simpler ones, which are differentiated like a user's code."""

__origin__ = "definition"
