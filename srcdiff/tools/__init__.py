"""Tools for reading, checking, debugging and exporting derivatives."""

__origin__ = "machinery"
