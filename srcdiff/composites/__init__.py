"""Functions defined in terms of simpler ones, which are differentiated like a user's code.

Most are registered for a library's function, and load as the adjoints do. The compiler and the
tape import some directly, such as `flat` for `array.flat`, `spectral` and `columns`.
"""

__origin__ = "definition"
