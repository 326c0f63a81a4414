"""Functions defined in terms of simpler ones, which are differentiated like a user's code.

Most are registered for a library's function, and load as the adjoints do. The compiler and the
tape import three directly: `flat` for `array.flat`, `roots` for `implicit`, and `spectral`.
"""

__origin__ = "definition"
