"""Tools for reading, checking, debugging and exporting derivatives.

Only the public names in `srcdiff` and the command line use them, and each loads on first use.
"""

__origin__ = "machinery"
